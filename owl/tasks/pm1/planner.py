"""The choice among the plans of stage 2 that fit the memory."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from owl.arithmetic.binary import MIB
from owl.arithmetic.spectrum_bank import BankFactory, Offer
from owl.errors import OutOfMemoryError, OwlError
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import COMMON_SLOTS, MIN_BATCH, PAIRING_SPARES, Method, Pairing, Plan, Polynomial
from owl.tasks.pm1.probability import Floats

FRUGALITY = 1.01  # a plan so much slower is better, if it takes less memory

_PAIRING_STRIDES = (6, 12, 18, 24, 30, 42, 60, 90, 120, 150, 210, 330, 420, 630, 840, 1050, 1260, 1680, 2310)
_PAIRING_DEPTHS = (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12)
_LAST_STRIDE = 20790  # its degree is too high for any ring


class Planner:
    """The plans that fit the memory, of one method or of both."""

    def __init__(
        self, exponent: int, banks: BankFactory, method: Method | None, above: int = 0, most_bytes: float = math.inf
    ) -> None:
        """Raises OutOfMemoryError if there is none. `most_bytes` does not rule out the least plan."""
        self._words = banks.offer(exponent).words
        plans: list[Plan] = []
        if method != "polynomial":
            plans += _pairings(banks.offer(exponent, 0, above), most_bytes)
        if method != "pairing":
            plans += _polynomials(exponent, banks, above)
        if not plans:
            raise OwlError(
                f"the transform for {exponent} has no polynomial stage 2: leave out -stage2, or try -fft fp64"
            )
        self.least = least = min(plans, key=lambda plan: plan.slots)
        self._plans = [p for p in plans if p.slots <= p.offer.most_slots and p.bytes <= max(most_bytes, least.bytes)]
        if not self._plans:
            raise OutOfMemoryError(
                f"P-1 stage 2 of {exponent}{f' by {method}' if method else ''} needs at least "
                f"{math.ceil(least.bytes / MIB)} MiB of the device's memory, for {least.slots} buffers, and "
                f"{least.offer.most_slots} fit: raise -maxAlloc, or give B2 = B1 for stage 1 alone"
            )

    def squarings(self, plan: Plan, low: ArrayLike, high: ArrayLike) -> Floats:
        """At stage 1's transform length."""
        return plan.squarings(low, high) * (plan.offer.words / self._words if self._words else 1.0)

    def least_squarings(self, low: ArrayLike, high: ArrayLike) -> Floats:
        least = np.asarray(math.inf)
        for plan in self._plans:
            least = np.minimum(least, self.squarings(plan, low, high))
        return least

    def best(self, low: int, high: int) -> Plan:
        priced = {plan: float(self.squarings(plan, low, high)) for plan in self._plans}
        fair = FRUGALITY * min(priced.values())
        return min((plan for plan in priced if priced[plan] <= fair), key=lambda plan: (plan.bytes, priced[plan]))


def _pairings(offer: Offer, most_bytes: float) -> Iterator[Pairing]:
    room = int(min(offer.most_slots, (most_bytes - offer.fixed_bytes) / offer.slot_bytes))
    room -= COMMON_SLOTS + PAIRING_SPARES
    for stride in _PAIRING_STRIDES:
        least = strides.half_totient(stride)
        for wanted in _PAIRING_DEPTHS:
            babies = min(int(wanted * least), room)
            giants = max(1, min(babies // 48, 2520 // stride, 8))
            yield Pairing(offer, stride, max(min(babies, room - giants), least), giants)
            if babies == room:
                break


def _polynomials(exponent: int, banks: BankFactory, above: int) -> Iterator[Polynomial]:
    rings = banks.rings(exponent)
    for stride in _record_strides():
        degree = strides.half_totient(stride)
        if fitting := [ring for ring in rings if ring >= 2 * degree + MIN_BATCH]:
            offer = banks.offer(exponent, degree, above)
            yield from (Polynomial(offer, stride, ring) for ring in fitting)


@cache
def _record_strides() -> list[int]:
    """Those whose degree is below that of every longer one."""
    records = [_LAST_STRIDE]
    for stride in [*range(_LAST_STRIDE, 120, -30), *range(120, 6, -6)]:
        if strides.half_totient(stride) < strides.half_totient(records[-1]):
            records.append(stride)
    return records[::-1]
