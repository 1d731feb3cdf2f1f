"""Checks the findings of a trial-factoring search on the host, in about a millisecond.

A missed factor leaves no trace, so the host checks the counts and recomputes a sample of the powers."""

import math
from collections.abc import Sequence
from functools import lru_cache

import gmpy2
import numpy as np
from gmpy2 import mpz

from owl.arithmetic.searcher import FACTOR_MARKS, Findings, Strips, candidate, modulus_of, size_of
from owl.arithmetic.searcher.primes import Sieve

DEVIATIONS = 8  # standard deviations; a correct count strays further less than once in 10^14 searches
SHARE_TOLERANCE = 0.01  # the error of `surviving_share`
CHECKED_DEPTH = 2**16  # hits are tested for prime factors up to this
SAMPLED_PRIMES = 4096  # and for so many of the sieve's larger primes, spread evenly over their lengths


def audit(strips: Strips, findings: Findings | None) -> list[tuple[int, int]] | None:
    """Return each exponent with each candidate that divides its M, in ascending order, or None after an error."""
    if findings is None or not _counts_are_likely(strips, findings):
        return None
    powers = {(p, mpz(candidate(p, k))): power for p, k, power in findings.hits}
    residues = {(p, q): gmpy2.powmod(2, 1 + findings.sign * p, q) for p, q in powers}
    if len(powers) < len(findings.hits) or not all(_agrees(powers[p, q], residues[p, q], q) for p, q in powers):
        return None
    checked_primes = _product_of_checked_primes(Sieve.of(strips, findings.depth))
    if gmpy2.gcd(_product([q for _, q in powers]), checked_primes) > 1:
        return None  # the sieve has missed a composite, so it may have removed other candidates instead
    divisors = sorted((p, int(q)) for (p, q), residue in residues.items() if residue == 2)
    samples = (findings.tested - len(divisors)) * (findings.most_mark + 1) / 2**32  # every divisor is a hit besides
    return divisors if samples >= 0 and _is_near(len(powers) - len(divisors), samples) else None


def _counts_are_likely(strips: Strips, findings: Findings) -> bool:
    """Return True if every candidate was sieved, and the number of survivors is as expected."""
    survivors = findings.sieved * Sieve.of(strips, findings.depth).surviving_share(modulus_of(strips))
    return findings.sieved == size_of(strips) and _is_near(findings.tested, survivors, SHARE_TOLERANCE * survivors)


def _is_near(count: int, mean: float, slack: float = 0.0) -> bool:
    """Return True if the count is plausible for a Poisson distribution, whose upper tail is the longer one."""
    margin = slack + DEVIATIONS * math.sqrt(mean)
    return mean - margin <= count <= mean + margin + DEVIATIONS**2 / 2


def _agrees(power: int, residue: mpz, q: mpz) -> bool:
    """Return True if the device's power is the host's residue plus a small multiple of q, mod 2^32."""
    return bool((power - residue) * gmpy2.invert(q, 2**32) % 2**32 < FACTOR_MARKS)


@lru_cache(maxsize=8)
def _product_of_checked_primes(sieve: Sieve) -> mpz:
    primes = sieve.primes
    small = int(np.searchsorted(primes, np.uint64(CHECKED_DEPTH)))
    sampled = np.unique(np.geomspace(small, len(primes), SAMPLED_PRIMES).astype(int))[:-1]
    return _product([*primes[:small].tolist(), *primes[sampled].tolist()])


def _product(numbers: Sequence[int | mpz]) -> mpz:
    """Return the product. Multiplying halves keeps the time nearly linear."""
    if len(numbers) <= 64:
        return math.prod(numbers, start=mpz(1))
    return _product(numbers[::2]) * _product(numbers[1::2])
