"""The plans for stage 2, each a method with its parameters, and the time and memory that they take."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from owl.arithmetic.spectrum_bank import SHORT_LENGTHS, Filter, Offer
from owl.tasks.pm1 import costs, strides
from owl.tasks.pm1.probability import Floats

Method = Literal["pairing", "polynomial"]

COMMON_SLOTS = 3  # PRODUCT, STEP and STEP_RATIO of sweep.py
PAIRING_ROWS = 4096  # primes are paired within groups of so many values of k
MIN_BATCH = 8  # the product tree needs a ring with some slots to spare

# The shifts t of `pairs.py`. No two differences between them are equal, so primes rarely compete for a partner, and far
# more of them are paired than with consecutive shifts.
_SHIFTS = (0, 1, -2, 5, -8, 15, -20, 31, 42, -48, -67, 76)
_POWERING = 100  # the cost in squarings of a few short powers of x


@dataclass(frozen=True)
class Plan(ABC):
    """One way to run stage 2."""

    offer: Offer
    stride: int  # D: the primes are taken as kD + j and kD - j

    method: ClassVar[Method]

    @property
    @abstractmethod
    def slots(self) -> int:
        """The number of slots that the bank needs."""

    @property
    def filter(self) -> Filter | None:
        """The convolution that the bank must be able to do, if any."""
        return None

    @property
    def bytes(self) -> int:
        """The device memory that the plan takes."""
        return self.offer.fixed_bytes + self.slots * self.offer.slot_bytes

    @abstractmethod
    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        """Estimate the cost of the primes in (low, high], in squarings at the bank's FFT length."""


@dataclass(frozen=True)
class Pairing(Plan):
    """A plan for `pairing.py`."""

    babies: int  # how many baby steps are stored
    giants: int  # how many giant steps go into one call

    method = "pairing"

    @property
    def slots(self) -> int:
        return COMMON_SLOTS + self.giants + self.babies

    @property
    def depth(self) -> float:
        """The number of possible partners of each prime."""
        return self.babies / strides.half_totient(self.stride)

    @property
    def shifts(self) -> list[tuple[int, int]]:
        """Each shift t, with the number of offsets j for which the baby step of |tD + j| is stored."""
        each = strides.half_totient(self.stride)
        return [(t, min(each, left)) for t, left in zip(_SHIFTS, range(self.babies, 0, -each), strict=False)]

    def terms_per_prime(self, log_size: ArrayLike, rows: ArrayLike) -> Floats:
        """Estimate the terms for each prime near e^log_size, by a formula fitted to the results of `pair_up`.

        `rows` is the number of values of k. Near the first and the last, a prime has fewer partners."""
        density = np.minimum(np.divide(self.stride / 2 / strides.half_totient(self.stride), log_size), 1)
        reach = 2 * sum(abs(t) * count for t, count in self.shifts) / self.babies
        others = density * (self.depth - 1) / (1 + reach / np.minimum(rows, PAIRING_ROWS))
        single = (1 - density) / (1 + others + others**3 / 4)
        return np.asarray((1 + single) / 2)

    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        span = np.subtract(high, low)
        log_size = np.log(np.add(low, 0.4 * span) + 2)  # about where primes have their mean density
        steps = span / self.stride + 1
        terms = span / log_size * self.terms_per_prime(log_size, steps)
        setup = self.depth * (self.stride / 2 * costs.PRODUCT + _POWERING) + 2 * self.babies * costs.FACTOR + _POWERING
        return np.asarray(setup + terms * costs.DIFFERENCE + steps * (2 * costs.PRODUCT + costs.CALL / self.giants))


@dataclass(frozen=True)
class Polynomial(Plan):
    """A plan for `polynomial.py`."""

    ring: int  # the length of the cyclic convolution
    number_type: str = ""  # as in a Filter

    method = "polynomial"

    @property
    def degree(self) -> int:
        return strides.half_totient(self.stride)

    @property
    def batch(self) -> int:
        """The number of values of k that one convolution covers."""
        return self.ring - 2 * self.degree

    @property
    def slots(self) -> int:
        return COMMON_SLOTS + self.degree + 1 + self.ring

    @property
    def filter(self) -> Filter:
        return Filter(self.degree, self.ring, self.number_type)

    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        n, points = self.degree, np.subtract(high, low) / self.stride + 1
        leaves = self.stride / 4 * costs.FACTOR + n * (2 * costs.PRODUCT + costs.DIFFERENCE)
        setup = leaves + _tree_cost(n, self.ring) + 7 * n * costs.PRODUCT + 3 * _POWERING
        batches = np.ceil(points / self.batch) * (costs.convolution(self.ring, 0) + costs.CALL)
        return np.asarray(setup + batches + points * (2 * costs.PRODUCT + costs.OUTPUT + costs.FACTOR))


@cache
def _tree_cost(degree: int, ring: int) -> float:
    """Estimate the squarings for the product tree of a polynomial of this degree."""
    if degree == 1:
        return 0.0
    length = next((length for length in SHORT_LENGTHS if 2 * degree < length < ring), ring)
    return (
        costs.convolution(length, degree + 1) + _tree_cost(degree // 2, ring) + _tree_cost(degree - degree // 2, ring)
    )
