"""The progress of P-1, as it is saved in a checkpoint. Only a state that has passed its checks is saved."""

from dataclasses import dataclass, replace
from pathlib import Path

from gmpy2 import mpz

from owl.storage.checkpoints import Checkpoints
from owl.tasks.pm1.bounds import MAX_B1, MAX_B2

Range = tuple[int, int]  # (low, high) means the primes q with low < q <= high


@dataclass(frozen=True)
class State:
    """How far both stages have come. The names of its fields are part of the checkpoint's format."""

    b1: int
    bits_left: int  # of stage 1's exponent E(b1). With none left, x = 3^E(b1)
    x: mpz
    # While a finished stage 1 is being extended to b1: its bound and its x.
    base_b1: int = 0
    base: mpz | None = None
    # Once stage 2 has begun: the range that it is extending, and x - 1 times the terms of all ranges.
    low: int = 0
    high: int = 0
    product: mpz | None = None
    words: int = 0  # stage 1's FFT length
    errors: int = 0
    other_ranges: tuple[Range, ...] = ()  # also in the product; a work line with B2_start can leave gaps between

    @property
    def ranges(self) -> list[Range]:
        """All that stage 2 has covered, in ascending order. Ranges that touch are merged."""
        merged: list[Range] = []
        for low, high in sorted([(self.low, self.high), *self.other_ranges]):
            if merged and low <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(high, merged[-1][1])
            elif low < high:
                merged.append((low, high))
        return merged

    def range_at(self, bound: int) -> Range:
        """Return the covered range with low <= bound <= high, or else the empty range (bound, bound)."""
        return next(((low, high) for low, high in self.ranges if low <= bound <= high), (bound, bound))

    def for_stage_2(self, bound: int) -> "State":
        """Return the state from which stage 2 covers the primes above `bound`, skipping those already covered."""
        low, high = self.range_at(bound)
        others = tuple(other for other in self.ranges if other != (low, high))
        product = self.x - 1 if self.product is None else self.product
        return replace(self, low=low, high=high, product=product, other_ranges=others)

    def end_of_gap(self, b2: int) -> int:
        """Return the start of the next covered range above `high`, or b2 if that is lower."""
        return min([b2, *(low for low, _ in self.other_ranges if low > self.high)])

    def is_possible(self) -> bool:
        """Return True if P-1 could have saved these values. E(b1) has fewer than 1.5 b1 bits, plus those of 2p."""
        in_stage_1 = self.base_b1 < self.b1 <= MAX_B1 and self.bits_left <= 2 * self.b1 + 64
        ranges = (self.low, self.high), *self.other_ranges
        are_ranges = all(len(ends) == 2 and ends[0] <= ends[1] <= MAX_B2 for ends in ranges)
        in_stage_2 = are_ranges and (not self.ranges if self.product is None else not self.bits_left)
        return in_stage_1 and in_stage_2 and self.x != 0 and (self.base is None) == (self.base_b1 == 0)


def savefiles(folder: Path, exponent: int) -> Checkpoints[State]:
    """Return the series of files `<p>-<n>.pm1`."""
    return Checkpoints(folder, exponent, "pm1", State, State.is_possible)
