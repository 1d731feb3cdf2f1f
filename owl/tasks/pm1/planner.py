"""Chooses the plan for stage 2 among those that fit the device's memory."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from owl.arithmetic.binary import MIB
from owl.arithmetic.spectrum_bank import BankFactory, Offer
from owl.errors import OutOfMemoryError, OwlError
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import COMMON_SLOTS, MIN_BATCH, Method, Pairing, Plan, Polynomial
from owl.tasks.pm1.probability import Floats

TIME_TOLERANCE = 1.01  # a plan up to this much slower than the fastest is preferred if it takes less memory

_PAIRING_STRIDES = (6, 12, 18, 24, 30, 42, 60, 90, 120, 150, 210, 330, 420, 630, 840, 1050, 1260, 1680, 2310)
_PAIRING_DEPTHS = (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12)
_LAST_STRIDE = 20790  # its degree is too high for any ring


class Planner:
    """Holds the plans that fit, of the given method or of both, and compares their costs.

    Planners that hold the same plans are equal, so that what was worked out for one exponent serves its neighbours."""

    def __init__(
        self, exponent: int, banks: BankFactory, method: Method | None, above: int = 0, max_bytes: float = math.inf
    ) -> None:
        """List the plans. Raises OutOfMemoryError if none fits.

        `above` is as for an EngineFactory. `max_bytes` is a further limit on memory, from which the smallest plan is
        exempt."""
        plans: list[Plan] = []
        if method != "polynomial":
            plans += _pairings(banks.offer(exponent, 0, above), max_bytes)
        if method != "pairing":
            plans += _polynomials(exponent, banks, above)
        if not plans:
            raise OwlError(
                f"the transform for {exponent} has no polynomial stage 2: leave out -stage2, or try -fft fp64"
            )
        self.smallest = smallest = min(plans, key=lambda plan: plan.slots)
        self.plans = [p for p in plans if p.slots <= p.offer.most_slots and p.bytes <= max(max_bytes, smallest.bytes)]
        if not self.plans:
            raise OutOfMemoryError(
                f"P-1 stage 2 of {exponent}{f' by {method}' if method else ''} needs at least "
                f"{math.ceil(smallest.bytes / MIB)} MiB of the device's memory, for {smallest.slots} buffers, and "
                f"{smallest.offer.most_slots} fit: raise -maxAlloc, or give B2 = B1 for stage 1 alone"
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Planner) and self.plans == other.plans

    def __hash__(self) -> int:
        return len(self.plans)

    def min_squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        """Return the cost of the fastest plan for each range."""
        return functools.reduce(np.minimum, (plan.squarings(low, high) for plan in self.plans))

    def best(self, low: int, high: int) -> Plan:
        """Return the smallest of the plans that are nearly the fastest for the primes in (low, high]."""
        return _best(self, low, high)


@functools.lru_cache(maxsize=4)  # neighbouring exponents mostly ask the same
def _best(planner: Planner, low: int, high: int) -> Plan:
    priced = [(float(plan.squarings(low, high)), plan) for plan in planner.plans]
    limit = TIME_TOLERANCE * min(price for price, _ in priced)
    return min((each for each in priced if each[0] <= limit), key=lambda each: (each[1].bytes, each[0]))[1]


def _pairings(offer: Offer, max_bytes: float) -> Iterator[Pairing]:
    """Yield pairing plans for each stride, with more and more baby steps up to what fits."""
    room = int(min(offer.most_slots, (max_bytes - offer.fixed_bytes) / offer.slot_bytes))
    room -= COMMON_SLOTS
    for stride in _PAIRING_STRIDES:
        offsets = strides.half_totient(stride)
        for depth in _PAIRING_DEPTHS:
            babies = min(int(depth * offsets), room)
            giants = max(1, min(babies // 48, 2520 // stride, 8))
            yield Pairing(offer, stride, max(min(babies, room - giants), offsets), giants)
            if babies == room:
                break


def _polynomials(exponent: int, banks: BankFactory, above: int) -> Iterator[Polynomial]:
    """Yield a polynomial plan for each efficient stride and each ring that is long enough for it, in each number type
    that is offered."""
    rings = banks.rings(exponent)
    for stride in _efficient_strides():
        degree = strides.half_totient(stride)
        least = 2 * degree + MIN_BATCH
        if any(ring >= least for ring in rings):
            offer = banks.offer(exponent, degree, above)
            yield from (Polynomial(offer, stride, ring) for ring in rings if ring >= least)
            if other := offer.other_type:
                yield from (Polynomial(other.offer, stride, ring, other.name) for ring in other.rings if ring >= least)
            if degree > offer.most_slots:  # it needs three times as many, which no number type fits
                return


@functools.cache
def _efficient_strides() -> list[int]:
    """Return the strides that have a lower degree than every longer one."""
    efficient = [_LAST_STRIDE]
    for stride in [*range(_LAST_STRIDE, 120, -30), *range(120, 6, -6)]:
        if strides.half_totient(stride) < strides.half_totient(efficient[-1]):
            efficient.append(stride)
    return efficient[::-1]
