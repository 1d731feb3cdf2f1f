"""Checks the findings of a trial-factoring search on the host, in about a millisecond.

A missed factor leaves no trace, so the host checks the counts and recomputes a sample of the powers."""

import math
from collections.abc import Sequence
from functools import lru_cache

import gmpy2
from gmpy2 import mpz

from owl.arithmetic.searcher import FACTOR_MARKS, Findings, candidate
from owl.arithmetic.searcher.primes import sieving_primes, surviving_share

DEVIATIONS = 8  # standard deviations; a correct count strays further less than once in 10^14 searches
SHARE_TOLERANCE = 0.01  # the error of `surviving_share`
CHECKED_DEPTH = 2**16  # hits are tested for prime factors up to this


def audit(exponent: int, strips: Sequence[range], findings: Findings | None) -> list[int] | None:
    """Return the candidates that divide M, in ascending order, or None if the search has gone wrong."""
    if findings is None or not _counts_are_likely(exponent, strips, findings):
        return None
    powers = {mpz(candidate(exponent, k)): power for k, power in findings.hits}
    residues = {q: gmpy2.powmod(2, 1 - exponent, q) for q in powers}
    if len(powers) < len(findings.hits) or not all(_agrees(powers[q], residues[q], q) for q in powers):
        return None
    if gmpy2.gcd(math.prod(powers), _product_of_primes(exponent, min(findings.depth, CHECKED_DEPTH))) > 1:
        return None  # the sieve has missed a composite, so it may have removed other candidates instead
    return sorted(int(q) for q in powers if residues[q] == 2)


def _counts_are_likely(exponent: int, strips: Sequence[range], findings: Findings) -> bool:
    """Return True if every candidate was sieved, and the numbers of survivors and hits are as expected."""
    survivors = findings.sieved * surviving_share(exponent, findings.depth)
    return (
        findings.sieved == sum(map(len, strips))
        and _is_near(findings.tested, survivors, SHARE_TOLERANCE * survivors)
        and _is_near(len(findings.hits), findings.tested * (findings.most_mark + 1) / 2**32)
    )


def _is_near(count: int, mean: float, slack: float = 0.0) -> bool:
    """Return True if the count is plausible for a Poisson distribution, whose upper tail is the longer one."""
    margin = slack + DEVIATIONS * math.sqrt(mean)
    return mean - margin <= count <= mean + margin + DEVIATIONS**2 / 2


def _agrees(power: int, residue: mpz, q: mpz) -> bool:
    """Return True if the device's power is the host's residue plus a small multiple of q, mod 2^32."""
    return bool((power - residue) * gmpy2.invert(q, 2**32) % 2**32 < FACTOR_MARKS)


@lru_cache(maxsize=8)
def _product_of_primes(exponent: int, depth: int) -> mpz:
    return math.prod(map(mpz, sieving_primes(exponent, depth).tolist()))
