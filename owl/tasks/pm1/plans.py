"""The ways to run stage 2, and what each takes of time and memory."""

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

COMMON_SLOTS = 3  # the product, and two to step with
PAIRING_SPARES = 2
PAIRING_ROWS = 4096  # values of k whose primes are paired among themselves
MIN_BATCH = 8  # the slots of a batch are also the polynomial's spare ones

# No two differences of these are equal. So primes share few partners, and far more pair than with neighbouring shifts.
_SHIFTS = (0, 1, -2, 5, -8, 15, -20, 31, 42, -48, -67, 76)
_POWERING = 100  # a few short powers of x


@dataclass(frozen=True)
class Plan(ABC):
    offer: Offer
    stride: int  # D: the primes are taken as kD + j and kD - j

    method: ClassVar[Method]

    @property
    @abstractmethod
    def slots(self) -> int: ...

    @property
    def filter(self) -> Filter | None:
        return None

    @property
    def bytes(self) -> int:
        return self.offer.fixed_bytes + self.slots * self.offer.slot_bytes

    @abstractmethod
    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        """The cost of (low, high], at the pool's own transform length."""


@dataclass(frozen=True)
class Pairing(Plan):
    babies: int  # the values of j that are stored
    giants: int  # the values of k that are taken at once

    method = "pairing"

    @property
    def slots(self) -> int:
        return COMMON_SLOTS + PAIRING_SPARES + self.giants + self.babies

    @property
    def depth(self) -> float:
        """How many numbers each prime could be paired with."""
        return self.babies / strides.half_totient(self.stride)

    @property
    def shifts(self) -> list[tuple[int, int]]:
        """Each t, and for how many of the offsets j the value |tD + j| is stored."""
        each = strides.half_totient(self.stride)
        return [(t, min(each, left)) for t, left in zip(_SHIFTS, range(self.babies, 0, -each), strict=False)]

    def terms_per_prime(self, log_size: ArrayLike, rows: ArrayLike) -> Floats:
        """A fit to what the pairing gives. Near the ends of so many rows, a prime has fewer partners."""
        density = np.minimum(np.divide(self.stride / 2 / strides.half_totient(self.stride), log_size), 1)
        reach = 2 * sum(abs(t) * count for t, count in self.shifts) / self.babies
        others = density * (self.depth - 1) / (1 + reach / np.minimum(rows, PAIRING_ROWS))
        single = (1 - density) / (1 + others + others**3 / 4)
        return np.asarray((1 + single) / 2)

    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        span = np.subtract(high, low)
        log_size = np.log(np.add(low, 0.4 * span) + 2)  # about where primes are of their mean density
        steps = span / self.stride + 1
        terms = span / log_size * self.terms_per_prime(log_size, steps)
        setup = self.depth * (self.stride / 2 * costs.PRODUCT + _POWERING) + 2 * self.babies * costs.FACTOR + _POWERING
        return np.asarray(setup + terms * costs.DIFFERENCE + steps * (2 * costs.PRODUCT + costs.CALL / self.giants))


@dataclass(frozen=True)
class Polynomial(Plan):
    ring: int

    method = "polynomial"

    @property
    def degree(self) -> int:
        return strides.half_totient(self.stride)

    @property
    def batch(self) -> int:
        """The values of k that one convolution gives."""
        return self.ring - 2 * self.degree

    @property
    def slots(self) -> int:
        return COMMON_SLOTS + self.degree + 1 + self.ring

    @property
    def filter(self) -> Filter:
        return Filter(self.degree, self.ring)

    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        n, points = self.degree, np.subtract(high, low) / self.stride + 1
        walk = self.stride / 4 * costs.FACTOR + n * (2 * costs.PRODUCT + costs.DIFFERENCE)  # over the j: leaves, checks
        setup = 3 * walk + _tree(n, self.ring) + 7 * n * costs.PRODUCT + 3 * _POWERING
        batches = np.ceil(points / self.batch) * (costs.convolution(self.ring, 0) + costs.CALL)
        return np.asarray(setup + batches + points * (2 * costs.PRODUCT + costs.OUTPUT + costs.FACTOR))


@cache
def _tree(degree: int, ring: int) -> float:
    if degree == 1:
        return 0.0
    length = next((length for length in SHORT_LENGTHS if 2 * degree < length < ring), ring)
    return costs.convolution(length, degree + 1) + _tree(degree // 2, ring) + _tree(degree - degree // 2, ring)
