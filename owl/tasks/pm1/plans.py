"""The plans for stage 2, each a method with its parameters, and the time and memory that they take."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from owl.arithmetic.spectrum_bank import SHORT_LENGTHS, Costs, Filter, Offer
from owl.tasks.pm1 import strides
from owl.tasks.pm1.probability import Floats

Method = Literal["pairing", "polynomial"]

COMMON_SLOTS = 3  # PRODUCT, STEP_RATIO and STEP of sweep.py
PAIRING_ROWS = 4096  # primes are paired within groups of so many values of k
MIN_BATCH = 8  # the product tree needs a ring with some slots to spare

# The shifts t of `pairs.py`. No two differences between them are equal, so primes rarely compete for a partner, and far
# more of them are paired than with consecutive shifts.
_SHIFTS = (0, 1, -2, 5, -8, 15, -20, 31, 42, -48, -67, 76)
_POWERING = 60  # the products for a few short powers of x
_BATCH_LAUNCHES = 20  # a batch of a polynomial has about so many launches of products that do not fill the lanes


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
        """Estimate the cost of the primes in (low, high], in squarings by the task's engine."""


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
        costs = self.offer.costs
        setup = (self.depth * (self.stride / 2 + _POWERING) + 2 * self.babies + _POWERING) * costs.product(moves=2)
        return np.asarray(setup + terms * costs.product(moves=1) + steps * 2 * costs.product(moves=2))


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
    def lanes(self) -> int:
        """The number of products that are done at once. Each but the first needs a STEP of its own."""
        return min(self.offer.lanes, self.degree)

    @property
    def slots(self) -> int:
        return COMMON_SLOTS + self.lanes + self.degree + self.ring

    @property
    def filter(self) -> Filter:
        return Filter(self.degree, self.ring, self.number_type)

    def squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        n, points, costs = self.degree, np.subtract(high, low) / self.stride + 1, self.offer.costs
        each, powers = costs.each(self.lanes), (3 if self.lanes == 1 else 5) * _POWERING + 3 * self.lanes
        leaves = self.stride / 4 * costs.product() + 3 * n * costs.product(moves=2)
        scaling_and_first_g = 2 * n * costs.product(moves=1) + 5 * n * each + powers * costs.product()
        setup = leaves + _tree_cost(n, self.ring, costs, self.lanes) + scaling_and_first_g
        batches = np.ceil(points / self.batch) * (costs.convolution(self.ring) + _BATCH_LAUNCHES * costs.launches)
        return np.asarray(setup + batches + points * (3 * each + (each if self.lanes > 1 else costs.product())))


@lru_cache(maxsize=2**14)
def _tree_cost(degree: int, ring: int, costs: Costs, lanes: int) -> float:
    """Estimate the squarings for the product tree of a polynomial of this degree."""
    if degree == 1:
        return 0.0
    length = next((length for length in SHORT_LENGTHS if 2 * degree < length < ring), ring)
    halves = sum(_tree_cost(half, ring, costs, lanes) for half in (degree // 2, degree - degree // 2))
    return halves + costs.convolution(length) + (degree + 1) * costs.each(min(lanes, degree + 1))
