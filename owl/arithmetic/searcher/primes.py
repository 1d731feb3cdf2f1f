"""The primes that sieve the candidates of trial factoring. The depth of a sieve is the bound on its primes."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.primes import sieve

LEAST_DEPTH = 64
_FIRST_PRIME = 13  # the choice of classes already excludes multiples of smaller primes


@lru_cache(maxsize=8)
def sieving_primes(exponent: int, depth: int) -> NDArray[np.uint64]:
    """Return the primes from 13 up to the depth, except p and the factors of M.

    p divides no candidate. Leaving out the factors of M ensures that the sieve never removes a divisor of M."""
    primes = _primes(depth)
    factors = [q for q in primes[primes % (2 * exponent) == 1].tolist() if pow(2, exponent, q) == 1]
    return primes[~np.isin(primes, [exponent, *factors])]


@lru_cache(maxsize=8)
def surviving_share(exponent: int, depth: int) -> float:
    """Return the share of candidates that survive the sieve.

    By Buchstab's function, it is right to within 1% for candidates above depth^3."""
    return float(np.prod(1 - 1 / sieving_primes(exponent, depth)))


def deepest(min_candidate: int) -> int:
    """Return the greatest depth, a power of two, for which `surviving_share` holds, but at least LEAST_DEPTH."""
    return max(LEAST_DEPTH, 1 << (min_candidate.bit_length() - 1) // 3)


@lru_cache(maxsize=2)
def _primes(depth: int) -> NDArray[np.uint64]:
    return np.flatnonzero(sieve(_FIRST_PRIME - 1, depth)).astype(np.uint64) + np.uint64(_FIRST_PRIME)
