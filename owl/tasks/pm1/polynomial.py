"""Stage 2 by Montgomery and Kruppa's polynomial method, scaled so that it needs no modular inverse.

Take the n values 0 < j < D/2 coprime to D, and let c = x^j and r = x^(D/2). The reciprocal polynomial

    F(X) = the product over j of (c (X + 1/X) - 1 - c^2)

vanishes mod f at Z = x^(kD) if x^(kD + j) or x^(kD - j) is 1 mod f for any j. So one value covers D integers.
Let h[i] = F[i] r^(n^2 - i^2) and g[m] = r^(m^2). As 2ki = (k + i)^2 - k^2 - i^2,

    y[k] = the sum over |i| <= n of h[i] g[k + i] = r^((k - n)^2) * the product over j of (Z - c)(Z c - 1).

That is F(Z) times a power of r, and it comes from running the fixed filter h along the sequence g."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from owl.arithmetic.spectrum_bank import Slot, SpectrumBank
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import COMMON_SLOTS, Polynomial
from owl.tasks.pm1.sweep import PRODUCT, Span, Sweep


class PolynomialSweep(Sweep):
    """The bank holds the common slots, the filter h, and a ring of slots with g[m] at m mod its length.

    y[k] overwrites g[k - n], which no later y needs."""

    def __init__(self, bank: SpectrumBank, plan: Polynomial, span: Span, check_stop: Callable[[], None]) -> None:
        self._n, self._batch = plan.degree, plan.batch
        self._h = range(COMMON_SLOTS, COMMON_SLOTS + plan.degree + 1)
        self._ring = range(self._h.stop, self._h.stop + plan.ring)
        self._ks = span.ks(plan.stride)
        super().__init__(bank, plan.stride, span, check_stop)

    def _set_up(self) -> None:
        self._build()
        self._scale()
        first, n = self._ks.start, self._n
        self._m = max(first - n, 0)  # of the newest g
        self._begin_squares(self._at(self._m), self._stride // 2, self._m)
        while self._m < first + n - 1:
            self._check_stop()
            self._extend_g_to(self._m + 1)
        for m in range(first - n, 0):
            self._extend_g_to(-m)
            self.bank.copy(self._at(m), self._at(-m))

    def steps(self) -> Iterator[int]:
        for first in self._ks[:: self._batch]:
            ks = range(first, min(first + self._batch, self._ks.stop))
            self._extend_g_to(ks[-1] + self._n)
            self.bank.filter(self._ring, self._h, first, len(ks))
            self.bank.multiply(PRODUCT, PRODUCT, [self._at(k - self._n) for k in ks])
            yield ks[-1] * self._stride + self._stride // 2

    def _build(self) -> None:
        """Set h = F, by a product tree that uses the ring as work space."""
        bank = self.bank
        one, minus_one, c, x2, c2 = self._ring[-5:]
        bank.write(one, 1)
        bank.write(minus_one, -1)
        offsets = self._step_through_offsets(c, x2)

        def product(leaves: int, at: Slot, into: range | None = None) -> range:
            """Multiply the next so many factors of F, and return the slots of the result. The slots from `at` on are
            free."""
            into = into or range(at, at + leaves + 1)
            if leaves == 1:
                self._check_stop()
                next(offsets)
                bank.multiply(c2, c, [c])
                bank.multiply(into[0], one, [(minus_one, c2)])
                bank.copy(into[1], c)
            else:
                f = product(leaves // 2, at)
                bank.multiply_polynomials(into, f, product(leaves - leaves // 2, f.stop))
            return into

        product(self._n, self._ring.start, self._h)

    def _scale(self) -> None:
        """Multiply each h[i] by r^(n^2 - i^2). That exponent is the sum of the odd numbers from 2i + 1 to 2n - 1."""
        bank, odd_powers = self.bank, self._ring[: self._n]
        r2, factor = self._ring[-1], odd_powers[-1]
        self._power(odd_powers[0], self._stride // 2)
        self._power(r2, self._stride)
        for lower, higher in pairwise(odd_powers):
            bank.multiply(higher, lower, [r2])
        for i in reversed(range(self._n)):
            self._check_stop()
            if odd_powers[i] != factor:
                bank.multiply(factor, factor, [odd_powers[i]])
            bank.multiply(self._h[i], self._h[i], [factor])

    def _step_through_offsets(self, c: Slot, x2: Slot) -> Iterator[None]:
        """Set c = x^j for each offset j in turn, and yield after each. `x2` is a spare slot, for x^2."""
        self._power(c, 1)
        self._power(x2, 2)
        yield
        for last, j in pairwise(strides.offsets(self._stride)):
            self.bank.multiply(c, c, [x2] * ((j - last) // 2))
            yield

    def _extend_g_to(self, last: int) -> None:
        """Compute g[m] up to m = last."""
        while self._m < last:
            self._next_square(self._at(self._m + 1), self._at(self._m))
            self._m += 1

    def _at(self, m: int) -> Slot:
        """Return the slot of g[m]."""
        return self._ring[m % len(self._ring)]
