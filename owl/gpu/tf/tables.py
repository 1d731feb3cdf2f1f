"""Computes on the host the values that all candidates of an exponent share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.searcher import CLASSES
from owl.arithmetic.searcher.primes import sieving_primes


class Ladder(NamedTuple):
    """The steps that lead to 2^(1 - p) mod q; see the struct of this name in kernels/tf/search.cl."""

    start: int
    squarings: int
    doublings: int


def ladder(exponent: int, limbs: int) -> Ladder:
    """Return the ladder for an exponent.

    With R = 2^r, Montgomery's squaring takes R / 2^e to R / 2^2e, and a doubling then to R / 2^(2e - 1). This works
    back from the last e, whose square is 2^(1 - p), to an e in (r, 2r], whose power the kernels make directly."""
    r = 32 * limbs
    e, squarings, doublings = (exponent + r - 1) // 2, 0, 0
    while e > 2 * r:
        e, squarings, doublings = (e + 1) // 2, squarings + 1, doublings >> 1 | e % 2 << 31
    return Ladder(2 * r - e, squarings, doublings)


def step(exponent: int) -> int:
    """Return the difference between two neighbouring candidates of a class."""
    return 2 * exponent * CLASSES


@lru_cache(maxsize=8)
def prime_tables(exponent: int, depth: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return two tables over the sieving primes l: the pairs (-l, 2^32 / l), and 1 / step mod l.

    The inverse is step^(l - 2). The last prime is repeated, to make the length a multiple of four."""
    primes = sieving_primes(exponent, depth)
    primes = np.pad(primes, (0, -len(primes) % 4), "edge")
    inverses, power = np.ones_like(primes), np.uint64(step(exponent)) % primes
    for bit in range(depth.bit_length()):
        inverses = np.where((primes - 2) >> bit & 1, inverses * power % primes, inverses)
        power = power * power % primes
    return np.column_stack([2**32 - primes, 2**32 // primes]).astype(np.uint32), inverses.astype(np.uint32)
