"""Chooses the depth of a searcher's sieve, and which of its primes sieve in which way."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.searcher import Strips
from owl.arithmetic.searcher.primes import LEAST_DEPTH, Sieve, deepest
from owl.gpu.tf.variants import TfVariant

TEAM_HITS = 64  # a prime that hits a tile so often is shared by a team of 32 threads
MAX_PLAIN_DEPTH = 2**21  # a deeper sieve has a bitmap in global memory, as presieve.cl explains
TILES_A_HIT = 4  # the bitmap is for the primes that hit less than one tile in so many
PRIME_BYTES, ROOT_BYTES = 8, 4  # for each prime


@dataclass(frozen=True)
class SievePlan:
    """A sieve, with the counts of its primes that the kernels take. Each is rounded up to a multiple of four."""

    sieve: Sieve
    shared: int  # the primes that go to teams
    repeating: int  # those that may hit a tile twice
    in_tile: int  # those that sieve the tiles, and not the bitmap
    count: int

    @property
    def has_bitmap(self) -> bool:
        return self.in_tile < self.count

    @property
    def table_bytes(self) -> int:
        """The memory for the primes and the roots of one strip. With a bitmap, the next launch has its own roots."""
        return (PRIME_BYTES + ROOT_BYTES * (2 if self.has_bitmap else 1)) * self.count

    def windows(self, length: int) -> int:
        """Return the windows of a strip's bitmap. Each is so long that every prime hits it."""
        return max(1, length // self.sieve.depth)


def plan_sieve(variant: TfVariant, strips: Strips, room: int) -> SievePlan:
    """Return the deepest plan that suits the variant and the strips, and fits in `room` bytes."""
    # Past the exponent, it would need a list of primes of its own, and a long one takes a second to make.
    below_exponent = 1 << min(strips).bit_length() - 1
    depth = min(variant.depth, deepest(strips), max(MAX_PLAIN_DEPTH, below_exponent))
    while True:
        sieve = Sieve.of(strips, depth)
        in_tile = TILES_A_HIT * variant.tile if depth > MAX_PLAIN_DEPTH else depth
        limits = np.array([variant.tile // TEAM_HITS, variant.tile, in_tile, depth], sieve.primes.dtype)
        plan = SievePlan(sieve, *(n + -n % 4 for n in np.searchsorted(sieve.primes, limits, "right").tolist()))
        bitmaps_bytes = 2 * depth if plan.has_bitmap else 0  # each of the two must hold eight windows
        if depth <= LEAST_DEPTH or plan.table_bytes + bitmaps_bytes <= room:
            return plan
        depth //= 2


@lru_cache(maxsize=8)
def prime_table(sieve: Sieve) -> NDArray[np.uint32]:
    """Return the pair (-l, 2^32 / l) for each prime l. The last is repeated, to make the length a multiple of four."""
    primes = np.pad(sieve.primes.astype(np.uint32), (0, -len(sieve.primes) % 4), "edge")
    return np.column_stack([-primes, np.uint32(2**32 - 1) // primes])
