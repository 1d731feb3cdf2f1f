"""The line that says how a task ended."""

from gmpy2 import mpz

from owl.gimps.results import CertResult, LlResult, Pm1Result, PrpResult, Result, TfResult
from owl.tasks.checking.schedule import IterationLimit


def verdict(result: Result) -> str:
    p = result.exponent
    match result:
        case PrpResult():
            residue = "" if result.res2048 is None else f", {result.res2048 % 2**64:016x}"
            mark, meaning = ("PP", "a probable prime") if result.is_prime else ("CC", "composite")
            number = " / ".join([f"(2^{p} - 1)", *map(str, result.factors)]) if result.factors else f"2^{p} - 1"
            return f"{mark} {p} / {p}{residue}: {number} is {meaning}"
        case LlResult():
            mark, meaning = ("PP", "prime") if result.is_prime else ("CC", "composite")
            return f"{mark} {p} / {p}, {result.res64:016x}: 2^{p} - 1 is {meaning} by the Lucas-Lehmer test"
        case CertResult():
            return f"{p} Cert of {result.squarings} squarings is done"
        case Pm1Result():
            bounds = f"B1={result.b1}" + (f", B2={result.b2}" if result.b2 else "")
            bounds += f", and stage 2 from {result.b2_start} to {result.b2_end}" if result.b2_start else ""
            return f"{p} has {_factors(result.factors)} by P-1 with {bounds}"
        case TfResult():
            part = "" if result.range_complete else "in the part searched "
            return f"{p} has {_factors(result.factors)} {part}from 2^{result.bit_lo} to 2^{result.bit_hi}"


def pause(exponent: int, paused: IterationLimit) -> str:
    return f"{exponent} paused by -iters at iteration {paused.k}, res64 {paused.res64:016x}"


def _factors(factors: tuple[int, ...]) -> str:
    listed = ", ".join(mpz(factor).digits() for factor in factors)
    return f"the factor{'s' if factors[1:] else ''} {listed}" if factors else "no new factor"
