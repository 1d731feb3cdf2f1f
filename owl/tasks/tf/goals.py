"""An assignment as goals, each of which ends in a result; and how far a goal has come."""

from dataclasses import dataclass, replace
from pathlib import Path

from owl.arithmetic.searcher import candidate, level
from owl.gimps.assignments import TfAssignment
from owl.storage.checkpoints import Checkpoints

LIVE_CLASSES = 960


@dataclass(frozen=True)
class Place:
    """All k before it have been tried, in the order of levels, classes and k."""

    bits: int
    classes: int = 0  # that are done at this level
    within: int = 0  # the k that are done in the next class
    factors: tuple[int, ...] = ()  # all primes found on the way, known ones too
    errors: int = 0
    pace: float = 0.0  # seconds for each class of late, or 0

    def next_level(self) -> "Place":
        return replace(self, bits=self.bits + 1, classes=0, within=0, pace=0.0)


@dataclass(frozen=True)
class Goal:
    exponent: int
    bit_lo: int
    bit_hi: int
    span: range  # of k
    is_whole: bool  # or else the span is the user's

    @property
    def first_bits(self) -> int:
        return candidate(self.exponent, self.span.start).bit_length()

    def part(self, bits: int) -> range:
        whole = level(self.exponent, bits)
        return range(max(whole.start, self.span.start), min(whole.stop, self.span.stop))

    def checkpoints(self, folder: Path) -> Checkpoints[Place]:
        """A series of its own, so that a quick look at other k costs a long search nothing."""
        name = self.bit_hi if self.is_whole else f"k{self.span.start}-{self.span.stop - 1}"
        return Checkpoints(folder, self.exponent, f"tf{name}", Place, self._has_place)

    def _has_place(self, place: Place) -> bool:
        are_factors = all(factor > 1 and pow(2, self.exponent, factor) == 1 for factor in place.factors)
        return are_factors and self.first_bits <= place.bits <= self.bit_hi + 1 and place.classes < LIVE_CLASSES


def goals(assignment: TfAssignment) -> list[Goal]:
    """One for each level. Those that lie below the least candidate go with the next, or else with each other."""
    exponent, low, high = assignment.exponent, assignment.bit_lo, assignment.bit_hi
    if assignment.k_span:
        return [Goal(exponent, low, high, range(assignment.k_span[0], assignment.k_span[1] + 1), is_whole=False)]
    first = min(max(low + 1, candidate(exponent, 1).bit_length()), high)
    return [
        Goal(exponent, low if bits == first else bits - 1, bits, level(exponent, bits), is_whole=True)
        for bits in range(first, high + 1)
    ]


def ghz_days(exponent: int, bit_lo: int, bit_hi: int) -> float:
    """PrimeNet's credit, whose rate for each candidate depends on the level."""
    rates = {
        bits: 0.01116 if bits <= 62 else 0.017832 if bits <= 64 else 0.016968 for bits in range(bit_lo + 1, bit_hi + 1)
    }
    return sum(rate * 2.0 ** (bits - 48) for bits, rate in rates.items()) * 1680 / exponent
