"""The primes that sieve the candidates of trial factoring. The depth of a sieve is the bound on its primes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.primes import segments
from owl.arithmetic.searcher import Strips, bits_of

LEAST_DEPTH = 64
_FIRST_PRIME = 7  # every choice of classes already excludes multiples of smaller primes


@dataclass(frozen=True)
class Sieve:
    """The primes from 7 up to a depth, except an exponent p and the factors of its M.

    p divides no candidate. Leaving out the factors of M ensures that the sieve never removes a divisor of M."""

    depth: int
    exponent: int = 0  # 0 if every exponent is above the depth, so that no prime is left out

    @classmethod
    def of(cls, strips: Strips, depth: int) -> "Sieve":
        """Return the sieve of that depth, which `deepest` must allow for the strips."""
        return cls(depth, min(strips) if min(strips) <= depth else 0)

    @property
    def primes(self) -> NDArray[np.uint64]:
        return _primes(self)

    def surviving_share(self, modulus: int) -> float:
        """Return the share of the candidates in classes of that modulus that survive.

        By Buchstab's function, it is right to within 1% for candidates above depth^3."""
        return _share(self) / math.prod(1 - 1 / prime for prime in (7, 11) if modulus % prime == 0)


def deepest(strips: Strips) -> int:
    """Return the greatest depth, a power of two, for which `surviving_share` holds, but at least LEAST_DEPTH.

    Several exponents share one list of primes, so that ends below them all."""
    bits = (bits_of(strips) - 1) // 3
    return max(LEAST_DEPTH, 1 << (min(bits, min(strips).bit_length() - 1) if len(strips) > 1 else bits))


@lru_cache(maxsize=16)
def _primes(of: Sieve) -> NDArray[np.uint64]:
    if not (p := of.exponent):
        return np.concatenate([*segments(_FIRST_PRIME - 1, of.depth)]).astype(np.uint64)
    primes = Sieve(of.depth).primes
    factors = [q for q in primes[primes % (2 * p) == 1].tolist() if pow(2, p, q) == 1]
    return primes[~np.isin(primes, [p, *factors])]


@lru_cache(maxsize=16)
def _share(of: Sieve) -> float:
    return float(np.prod(1 - 1 / of.primes))
