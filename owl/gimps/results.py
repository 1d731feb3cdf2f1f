"""The result of each kind of work, and its JSON for PrimeNet."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from gmpy2 import mpz

from owl import __version__
from owl.gimps.assignments import PrpAssignment
from owl.gimps.primes import prime_in

PROGRAM = "owl"

Fields = dict[str, Any]


@dataclass(frozen=True)
class ProofInfo:
    power: int
    md5: str  # of the whole file, in lower case


@dataclass(frozen=True)
class PrpResult:
    exponent: int
    is_prime: bool
    res2048: int | None  # the low 2048 bits of the residue; None for exponent 2, which has no residue
    words: int = 0  # of the transform, if there was one
    errors: int = 0
    factors: tuple[int, ...] = ()  # known ones; `is_prime` then refers to the cofactor
    proof: ProofInfo | None = None
    residue_type: int | None = None  # as in PrpAssignment
    shift: int = 0  # that of the last residue, which is what Prime95 reports

    @classmethod
    def of(cls, test: PrpAssignment, residue: mpz, is_prime: bool, words: int, errors: int) -> "PrpResult":
        """Return the result of the test, so far without a proof."""
        return cls(
            test.exponent, is_prime, int(residue % 2**2048), words, errors, test.factors, None, test.residue_type
        )


@dataclass(frozen=True)
class LlResult:
    exponent: int
    is_prime: bool
    res64: int
    words: int = 0
    errors: int = 0  # that a complete check caught, and that were repaired
    shift: int = 0  # that of the last residue
    jacobi_errors: int = 0


@dataclass(frozen=True)
class CertResult:
    exponent: int
    sha3: str  # as PrimeNet wants it: 64 hex digits of the digest reversed
    squarings: int
    words: int = 0
    errors: int = 0


@dataclass(frozen=True)
class Pm1Result:
    exponent: int
    b1: int
    b2: int | None  # stage 2 has covered every prime from B1 to here; None if there is no such range
    factors: tuple[int, ...]  # new ones only
    words: int = 0
    errors: int = 0
    known_factors: tuple[int, ...] = ()
    # A range that stage 2 has covered above a gap. It is kept out of `b2`, which PrimeNet takes to start at B1.
    b2_start: int | None = None
    b2_end: int | None = None


@dataclass(frozen=True)
class TfResult:
    exponent: int
    bit_lo: int
    bit_hi: int
    range_complete: bool
    factors: tuple[int, ...]  # new ones only


Result = PrpResult | LlResult | CertResult | Pm1Result | TfResult


def fields_of(result: Result, *, aid: str | None, user: str | None, computer: str | None) -> Fields:
    """Return the fields of the result's JSON object, stamped with the present time."""
    fields = _own_fields(result) | {
        "program": {"name": PROGRAM, "version": __version__},
        "timestamp": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}",
        "user": user,
        "computer": computer,
        "aid": aid,
    }
    return {name: value for name, value in fields.items() if value is not None}


def to_line(fields: Fields) -> str:
    return json.dumps(fields, separators=(",", ":"))


def with_id(fields: Fields, aid: str | None) -> Fields:
    """Return the result under that assignment ID, or under none."""
    return {name: value for name, value in (fields | {"aid": aid}).items() if value is not None}


def is_by_owl(fields: Fields) -> bool:
    return isinstance(program := fields.get("program"), dict) and program.get("name") == PROGRAM


def is_same_outcome(one: Fields, other: Fields) -> bool:
    """Return True if two results have the same outcome, ignoring who found them, when, and the errors on the way."""
    incidental = {"program", "timestamp", "user", "computer", "aid", "fft-length", "shift-count", "errors"}
    return all(one.get(name) == other.get(name) for name in (one.keys() | other.keys()) - incidental)


def found_factors(fields: Fields) -> list[str]:
    """Return the new factors that a result reports, in decimal."""
    return [*map(str, found)] if isinstance(found := fields.get("factors"), list) else []


def known_factors(fields: Fields) -> tuple[int, ...]:
    return tuple(sorted(int(mpz(factor)) for factor in fields.get("known-factors", ())))


def outcome(fields: Fields) -> str:
    """Return a result in a few words. The fields may be any program's."""
    status = str(fields.get("status"))
    meaning = {"P": "prime", "C": "composite", "F": "factor", "NF": "no factor"}.get(status, "done")
    words = [
        prime.value if (prime := prime_in(fields)) else meaning,
        *found_factors(fields),
        *(f"{name}={fields[name]}" for name in ("res64", "b1", "b2", "bitlo", "bithi") if name in fields),
    ]
    return " ".join(words)


def _own_fields(result: Result) -> Fields:
    """Return the fields particular to the kind of work, with None for those that do not apply."""
    match result:
        case PrpResult():
            residue = None if result.res2048 is None else f"{result.res2048:0512x}"
            proof = result.proof
            return _head(result, "PRP-3", "P" if result.is_prime else "C") | {
                "res64": residue and residue[-16:],
                "residue-type": result.residue_type or (5 if result.factors else 1),
                "known-factors": _decimal(result.factors),
                "res2048": residue,
                "fft-length": result.words or None,
                "shift-count": result.shift,
                "errors": {"gerbicz": result.errors},
                "proof": proof and {"version": 2, "power": proof.power, "hashsize": 64, "md5": proof.md5},
            }
        case LlResult():
            errors = {"repaired": result.errors, "jacobi": result.jacobi_errors}
            return _head(result, "LL", "P" if result.is_prime else "C") | {
                "res64": f"{result.res64:016x}",
                "fft-length": result.words or None,
                "shift-count": result.shift,
                # These four bits are Prime95's count of failed Jacobi checks, which makes a result suspect. That check
                # misses half of all errors. One that a complete check has repaired leaves no doubt, and is not counted.
                "error-code": f"{min(result.jacobi_errors, 15) << 4:08X}",
                "errors": {name: count for name, count in errors.items() if count} or None,
            }
        case CertResult():
            return _head(result, "Cert", None) | {
                "sha3-hash": result.sha3,
                "squarings": result.squarings,
                "fft-length": result.words or None,
                "shift-count": 0,
                "error-code": "00000000",  # work that failed its check has been repeated
                "errors": {"gerbicz": result.errors} if result.errors else None,
            }
        case Pm1Result():
            return _head(result, "P-1", "F" if result.factors else "NF") | {
                "b1": result.b1,
                "b2": result.b2,
                "b2-start": result.b2_start,
                "b2-end": result.b2_end,
                "factors": _decimal(result.factors),
                "known-factors": _decimal(result.known_factors),
                "fft-length": result.words or None,
                "errors": {"gerbicz": result.errors} if result.errors else None,
            }
        case TfResult():
            return _head(result, "TF", "F" if result.factors else "NF") | {
                "bitlo": result.bit_lo,
                "bithi": result.bit_hi,
                "rangecomplete": result.range_complete,
                "factors": _decimal(result.factors),
            }


def _head(result: Result, worktype: str, status: str | None) -> Fields:
    return {"status": status, "exponent": result.exponent, "worktype": worktype}


def _decimal(factors: tuple[int, ...]) -> list[str] | None:
    return [mpz(factor).digits() for factor in sorted(factors)] or None  # str() refuses very long numbers
