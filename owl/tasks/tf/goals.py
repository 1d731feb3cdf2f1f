"""Splits a trial-factoring assignment into goals, each of which gives one result, and records how far a goal has
come."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from owl.arithmetic.searcher import candidate, level
from owl.gimps.assignments import TfAssignment
from owl.gimps.results import TfResult
from owl.storage.checkpoints import Checkpoints

LIVE_CLASSES = 960  # the classes of k mod 4620 that can hold a factor


@dataclass(frozen=True)
class Position:
    """How far a search has come, in the order of levels, classes and k.

    The names of its fields are part of the checkpoint's format."""

    bits: int  # the level under way
    classes: int = 0  # how many are done at this level
    within: int = 0  # how many k are done in the next class
    factors: tuple[int, ...] = ()  # all prime factors found so far, including known ones
    errors: int = 0
    pace: float = 0.0  # the latest seconds for a class, or 0

    def next_level(self) -> "Position":
        """Return the start of the next level."""
        return replace(self, bits=self.bits + 1, classes=0, within=0, pace=0.0)


@dataclass(frozen=True)
class Goal:
    """The work for one result: one or more bit levels, or a span of k."""

    exponent: int
    bit_lo: int
    bit_hi: int
    span: range  # of k
    is_whole: bool  # True for whole bit levels, False for a span given with -k

    @classmethod
    def of_levels(cls, exponent: int, bit_lo: int, bit_hi: int) -> "Goal":
        return cls(
            exponent, bit_lo, bit_hi, range(level(exponent, bit_lo + 1).start, level(exponent, bit_hi).stop), True
        )

    @property
    def size(self) -> int:
        """The number of its k, which may be too large for `len`."""
        return self.span.stop - self.span.start

    @property
    def first_bits(self) -> int:
        """The level of the first candidate."""
        return candidate(self.exponent, self.span.start).bit_length()

    def part(self, bits: int) -> range:
        """Return the goal's k that lie in this level."""
        whole = level(self.exponent, bits)
        return range(max(whole.start, self.span.start), min(whole.stop, self.span.stop))

    def checkpoints(self, folder: Path) -> Checkpoints[Position]:
        """Return the goal's series of checkpoints.

        Each goal has its own, so that a short search of other k does not replace the checkpoints of a long one."""
        name = self.bit_hi if self.is_whole else f"k{self.span.start}-{self.span.stop - 1}"
        return Checkpoints(folder, self.exponent, f"tf{name}", Position, self._is_possible)

    def _is_possible(self, position: Position) -> bool:
        """Return True if a saved position lies within this goal, and its factors divide M."""
        are_factors = all(factor > 1 and pow(2, self.exponent, factor) == 1 for factor in position.factors)
        return are_factors and self.first_bits <= position.bits <= self.bit_hi + 1 and position.classes < LIVE_CLASSES


def goals(assignment: TfAssignment) -> list[Goal]:
    """Return one goal for each level of the assignment, or a single one for a span of k.

    Levels below the smallest candidate, 2p + 1, are merged into the first goal."""
    exponent, low, high = assignment.exponent, assignment.bit_lo, assignment.bit_hi
    if assignment.k_span:
        return [Goal(exponent, low, high, range(assignment.k_span[0], assignment.k_span[1] + 1), is_whole=False)]
    first = min(max(low + 1, candidate(exponent, 1).bit_length()), high)
    return [Goal.of_levels(exponent, low if bits == first else bits - 1, bits) for bits in range(first, high + 1)]


def expected_factors(result: TfResult) -> float:
    """Return the mean number of factors in the result's levels, or 0 if it has only a part of them.

    M has about db / b factors between b and b + db bits, from 2p up to its own square root."""
    low = max(result.bit_lo, math.log2(2 * result.exponent))
    return math.log(max(min(result.bit_hi, result.exponent / 2) / low, 1)) if result.range_complete else 0.0


def ghz_days(exponent: int, bit_lo: int, bit_hi: int) -> float:
    """Return PrimeNet's credit for these levels, in GHz-days."""
    rates = {
        bits: 0.01116 if bits <= 62 else 0.017832 if bits <= 64 else 0.016968 for bits in range(bit_lo + 1, bit_hi + 1)
    }
    return sum(rate * 2.0 ** (bits - 48) for bits, rate in rates.items()) * 1680 / exponent
