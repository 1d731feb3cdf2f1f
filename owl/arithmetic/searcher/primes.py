"""The primes that sieve the candidates."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.primes import sieve

LEAST_DEPTH = 64
FIRST = 13  # the classes see to those below


@lru_cache(maxsize=8)
def sieving_primes(exponent: int, depth: int) -> NDArray[np.uint64]:
    """All up to the depth but p, which divides no candidate, and the factors of M: so no divisor of M is sieved out."""
    primes = _primes(depth)
    factors = [q for q in primes[primes % (2 * exponent) == 1].tolist() if pow(2, exponent, q) == 1]
    return primes[~np.isin(primes, [exponent, *factors])]


@lru_cache(maxsize=8)
def surviving_share(exponent: int, depth: int) -> float:
    """Within 1% of the truth for candidates above depth^3, as Buchstab's function shows."""
    return float(np.prod(1 - 1 / sieving_primes(exponent, depth)))


def deepest(least_candidate: int) -> int:
    """A power of two for which `surviving_share` holds, or the least depth, which is below any candidate too."""
    return max(LEAST_DEPTH, 1 << (least_candidate.bit_length() - 1) // 3)


@lru_cache(maxsize=2)
def _primes(depth: int) -> NDArray[np.uint64]:
    return np.flatnonzero(sieve(FIRST - 1, depth)).astype(np.uint64) + np.uint64(FIRST)
