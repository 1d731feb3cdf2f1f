"""A range of exponents as a flag asks for it, and the parts of it that are left to do.

A part is a pair (first, stop): the primes from `first` up to `stop`, which is left out. Both are prime."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import gmpy2
import numpy as np
from numpy.typing import NDArray

from owl.arithmetic.engine import MAX_EXPONENT
from owl.errors import OwlError
from owl.gimps.assignments import MAX_TF_EXPONENT, Batch, Pm1Batch, TfAssignment, TfBatch
from owl.settings import Settings

Part = tuple[int, int]
Floats = NDArray[np.float64]

_HOST_K = 2**26  # the values of k that a card covers while the host deals with one exponent
_POINTS = 32  # of an integral over a part


@dataclass(frozen=True)
class ExponentRange:
    """Trial factoring by `bits`, or else P-1, of every prime exponent from `low` to `high`, both included."""

    low: int
    high: int
    bits: tuple[int, int] | None = None
    bounds: tuple[tuple[str, float], ...] = ()  # the flags that give P-1's bounds, with their values

    @classmethod
    def asked_by(cls, settings: Settings) -> "ExponentRange | None":
        """Return the range that a flag asks for, if any. Raises OwlError if it cannot be run."""
        if not (ends := settings.exponent_range):
            return None
        flags = {} if settings.bits else {"B1": settings.b1, "B2": settings.b2, "rB2": settings.b2_ratio}
        asked = cls(*ends, settings.bits, tuple((flag, value) for flag, value in flags.items() if value is not None))
        if asked.high > (limit := MAX_TF_EXPONENT if asked.bits else MAX_EXPONENT):
            raise OwlError(f"the range must end at {limit} or below")
        if asked.whole[0] > asked.high:
            raise OwlError(f"there is no prime exponent from {asked.low} to {asked.high}")
        if asked.bits:
            TfAssignment(asked.whole[0], None, *asked.bits)  # the least exponent has the greatest k
        return asked

    @property
    def whole(self) -> Part:
        return _next_prime(self.low - 1), _next_prime(self.high)

    @property
    def kind(self) -> str:
        return "TF" if self.bits else "P-1"

    @property
    def work(self) -> str:
        """What is done to each exponent, as in `TF 1-64`."""
        return "TF {}-{}".format(*self.bits) if self.bits else "P-1"

    @property
    def name(self) -> str:
        """The name of its record, and of the folder for its savefiles."""
        details = self.bits or [f"{flag}={value}" for flag, value in self.bounds]
        return "-".join(map(str, ["tf" if self.bits else "pm1", self.low, self.high, *details]))

    def batch(self, exponents: tuple[int, ...]) -> Batch:
        folder = Path(self.name)
        return TfBatch(exponents, folder, self.bits) if self.bits else Pm1Batch(exponents, folder)

    def cost(self, exponents: Floats) -> Floats:
        """Return the time that each exponent takes, in any unit."""
        if self.bits:
            return (2.0 ** self.bits[1] - 2.0 ** self.bits[0]) / (2 * exponents) + _HOST_K
        return exponents if "B1" in dict(self.bounds) else exponents**2


def primes_in(part: Part) -> Iterator[int]:
    prime, stop = part
    while prime < stop:
        yield prime
        prime = _next_prime(prime)


def without(parts: list[Part], batch: Batch) -> list[Part]:
    """Return what is left of the parts once the batch, whose exponents are neighbours, is taken out."""
    start, end = batch.exponent, _next_prime(batch.exponents[-1])
    pieces = (piece for first, stop in parts for piece in ((first, min(stop, start)), (max(first, end), stop)))
    return [(first, stop) for first, stop in pieces if first < stop]


def holds(parts: list[Part], exponent: int) -> bool:
    return any(first <= exponent < stop for first, stop in parts)


def sum_over(parts: list[Part], value: Callable[[Floats], Floats] = np.ones_like) -> float:
    """Return about the sum of a value over the primes in the parts, by the prime number theorem. By default that is
    their number."""
    total = 0.0
    for first, stop in parts:
        x = np.geomspace(first, stop, _POINTS)
        y = value(x)
        total += max(float(y[0]), float((y[1:] / np.log(x[1:])) @ np.diff(x)))
    return total


def _next_prime(number: int) -> int:
    return int(gmpy2.next_prime(number))
