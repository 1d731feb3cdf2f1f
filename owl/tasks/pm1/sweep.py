"""The base class of stage 2's two methods, pairing and polynomial.

Both write a prime q as kD + j or kD - j, where D is the stride, and step through k. They multiply up terms that are
multiples of a factor f whenever x^q is 1 mod f. Neither needs a modular inverse, which would cost more than a GCD."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gmpy2 import mpz

from owl.arithmetic.spectrum_bank import Slot, SpectrumBank
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import COMMON_SLOTS

# The slots that both methods use: the product of the terms, and two that step from one power x^(m^2) to the next.
PRODUCT, STEP_RATIO, STEP = range(COMMON_SLOTS)


@dataclass(frozen=True)
class Span:
    """The work of a sweep: the primes in (low, high], and the x of a stage 1 to B1."""

    x: mpz
    b1: int
    low: int
    high: int

    def ks(self, stride: int) -> range:
        """Return the range of k in which each number of the span has its nearest kD."""
        return range((self.low + 1 + stride // 2) // stride, (self.high + stride // 2) // stride + 1)


class Sweep(ABC):
    """Sets up a bank, and then multiplies the terms into its slot PRODUCT, which starts as x.

    A power of x does not change the GCD."""

    def __init__(self, bank: SpectrumBank, stride: int, span: Span, check_stop: Callable[[], None]) -> None:
        self.bank, self._stride, self._span, self._check_stop = bank, stride, span, check_stop
        # A prime that divides D has no form kD + j. To cover those above B1, x is first raised to their product.
        # If that power is 1 mod f, every term is a multiple of f.
        self._stride_primes = math.prod(q for q in strides.prime_divisors(stride) if q > span.b1)
        bank.write(PRODUCT, span.x)
        self._set_up()

    @abstractmethod
    def _set_up(self) -> None:
        """Fill the slots that the steps need."""

    @abstractmethod
    def steps(self) -> Iterator[int]:
        """Do one step at a time, and yield the bound up to which all primes are covered. It may lie outside the
        span."""

    def _power(self, slot: Slot, exponent: int) -> None:
        """slot = x^exponent. This serves only the set-up, while PRODUCT holds x."""
        if not exponent:
            self.bank.write(slot, 1)
            return
        self.bank.copy(slot, PRODUCT)
        for digit in f"{self._stride_primes * exponent:b}"[1:]:
            self.bank.multiply(slot, slot, [slot, PRODUCT] if digit == "1" else [slot])

    def _begin_squares(self, slot: Slot, scale: int, m: int, gap: int = 1) -> None:
        """slot = x^(scale m^2). Each `_next_square` then adds `gap` to m, by second differences."""
        self._power(slot, scale * m * m)
        self._power(STEP, scale * gap * (2 * m + gap))
        self._power(STEP_RATIO, scale * 2 * gap * gap)

    def _next_square(self, slot: Slot, last: Slot) -> None:
        """Write the next power to `slot`, given the previous one in `last`."""
        self.bank.multiply(slot, last, [STEP])
        self.bank.multiply(STEP, STEP, [STEP_RATIO])
