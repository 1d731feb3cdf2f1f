"""What the two methods of stage 2 share.

Both write a prime as kD + j or kD - j, and go through the k, multiplying into a product terms that are multiples of a
factor f whenever x to such a power is 1 mod f. Neither needs an inverse, which would cost more than a GCD."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gmpy2 import mpz

from owl.arithmetic.spectrum_bank import Slot, SpectrumBank
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import COMMON_SLOTS

PRODUCT, STEP, GROWTH = range(COMMON_SLOTS)


@dataclass(frozen=True)
class Span:
    """The primes in (low, high], for the x of a stage 1 to B1."""

    x: mpz
    b1: int
    low: int
    high: int

    def ks(self, stride: int) -> range:
        """The nearest k of each."""
        return range((self.low + 1 + stride // 2) // stride, (self.high + stride // 2) // stride + 1)


class Sweep(ABC):
    """Sets up a pool, and then multiplies the terms into its slot PRODUCT. An error in a running product loses all
    terms before it, so they go in by short parts, each multiplied up apart."""

    def __init__(self, bank: SpectrumBank, stride: int, span: Span, check_stop: Callable[[], None]) -> None:
        self.bank, self._stride, self._span, self._heed_stop = bank, stride, span, check_stop
        # No kD + j is a prime of D. So x stands for its power by those, and if that is 1 mod f, every term is 0.
        self._lift = math.prod(q for q in strides.divisors(stride) if q > span.b1)
        self._write_x(PRODUCT)
        self._set_up()
        self.restart_product()

    @abstractmethod
    def _set_up(self) -> None: ...

    @abstractmethod
    def steps(self) -> Iterator[int]:
        """After each step, the bound up to which all primes are covered. It may lie outside the span."""

    @abstractmethod
    def witnesses(self) -> tuple[Slot, Slot]:
        """After a step: two slots that are equal if all that later steps build on is still right, one of them made
        from the host's x alone. They are spare until the next step, and PRODUCT has every term so far."""

    def restart_product(self) -> None:
        self.bank.copy(PRODUCT, GROWTH)  # a power of x, which is as good as 1 to a GCD

    def _write_x(self, slot: Slot) -> None:
        self._x = slot
        self.bank.write(slot, self._span.x)

    def _power(self, slot: Slot, exponent: int) -> None:
        """slot = x^exponent, from where x was last written."""
        if not exponent:
            self.bank.write(slot, 1)
            return
        self.bank.copy(slot, self._x)
        for digit in f"{self._lift * exponent:b}"[1:]:
            self.bank.multiply(slot, slot, [slot, self._x] if digit == "1" else [slot])

    def _begin_squares(self, slot: Slot, scale: int, m: int, gap: int = 1) -> None:
        """slot = x^(scale m^2). Each `_next_square` then adds `gap` to m, by second differences."""
        self._power(slot, scale * m * m)
        self._power(STEP, scale * gap * (2 * m + gap))
        self._power(GROWTH, scale * 2 * gap * gap)

    def _next_square(self, slot: Slot, last: Slot) -> None:
        self.bank.multiply(slot, last, [STEP])
        self.bank.multiply(STEP, STEP, [GROWTH])
