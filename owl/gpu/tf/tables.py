"""What is the same for every candidate, worked out on the host."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.searcher import CLASSES
from owl.arithmetic.searcher.primes import sieving_primes


class Ladder(NamedTuple):
    """As in kernels/tf/search.cl."""

    start: int
    squarings: int
    doublings: int


def ladder(exponent: int, limbs: int) -> Ladder:
    """With R = 2^r, Montgomery's squaring takes R / 2^e to R / 2^2e, and a doubling then to R / 2^(2e - 1). So this
    goes back from the last e, for which the square is 2^(1 - p), to one in (r, 2r]: those the kernels make directly."""
    r = 32 * limbs
    e, squarings, doublings = (exponent + r - 1) // 2, 0, 0
    while e > 2 * r:
        e, squarings, doublings = (e + 1) // 2, squarings + 1, doublings >> 1 | e % 2 << 31
    return Ladder(2 * r - e, squarings, doublings)


def step(exponent: int) -> int:
    """From one candidate of a class to the next."""
    return 2 * exponent * CLASSES


@lru_cache(maxsize=8)
def prime_tables(exponent: int, depth: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """For each sieving prime l, -l beside 2^32 / l; and 1 / step mod l, which is step^(l - 2). The last prime is
    repeated to make a multiple of four."""
    primes = sieving_primes(exponent, depth)
    primes = np.pad(primes, (0, -len(primes) % 4), "edge")
    inverses, power = np.ones_like(primes), np.uint64(step(exponent)) % primes
    for bit in range(depth.bit_length()):
        inverses = np.where((primes - 2) >> bit & 1, inverses * power % primes, inverses)
        power = power * power % primes
    return np.column_stack([2**32 - primes, 2**32 // primes]).astype(np.uint32), inverses.astype(np.uint32)
