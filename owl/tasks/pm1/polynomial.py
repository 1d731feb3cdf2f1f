"""Stage 2 by a polynomial: Montgomery and Kruppa's method, scaled so that it needs no inverse.

Take the n values 0 < j < D/2 coprime to D, and let c = x^j and r = x^(D/2). The reciprocal polynomial

    F(X) = the product over j of (c (X + 1/X) - 1 - c^2)

vanishes mod f at Z = x^(kD) if x^(kD + j) or x^(kD - j) is 1 mod f for any j. So one value covers D integers.
Let h[i] = F[i] r^(n^2 - i^2) and g[m] = r^(m^2). As 2ki = (k + i)^2 - k^2 - i^2,

    y[k] = the sum over |i| <= n of h[i] g[k + i] = r^((k - n)^2) * the product over j of (Z - c)(Z c - 1).

That is F(Z) times a power of r, and it comes from running the fixed filter h along the stream g."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from owl.arithmetic.spectrum_bank import Slot, SpectrumBank
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import COMMON_SLOTS, MIN_BATCH, Polynomial
from owl.tasks.pm1.sweep import PRODUCT, Span, Sweep


class PolynomialSweep(Sweep):
    """The ring holds g[m] at m mod its length. y[k] takes the place of g[k - n], which no later y needs."""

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
            self._heed_stop()
            self._stream_to(self._m + 1)
        for m in range(first - n, 0):
            self._stream_to(-m)
            self.bank.copy(self._at(m), self._at(-m))

    def steps(self) -> Iterator[int]:
        for first in self._ks[:: self._batch]:
            self._last = ks = range(first, min(first + self._batch, self._ks.stop))
            self._stream_to(ks[-1] + self._n)
            self.bank.filter(self._ring, self._h, first, len(ks))
            part, *others = (self._at(k - self._n) for k in ks)
            if others:
                self.bank.multiply(part, part, others)
            self.bank.multiply(PRODUCT, PRODUCT, [part])
            yield ks[-1] * self._stride + self._stride // 2

    def witnesses(self) -> tuple[Slot, Slot]:
        """The last y, and the same as a product. It takes in all of h and the newest g, in which any slip stays."""
        bank, n, k = self.bank, self._n, self._last[-1]
        y = self._at(k - n)
        spares = [slot for i in range(MIN_BATCH) if (slot := self._at(self._last.start - n + i)) != y]
        x, expected, z, zc, one, c, x2 = spares[:7]
        self._write_x(x)
        bank.write(one, 1)
        self._power(z, k * self._stride)
        self._power(expected, self._stride // 2 * (k - n) ** 2)
        for _ in self._walk(c, x2):
            bank.multiply(zc, z, [c])
            bank.multiply(expected, expected, [(z, c), (zc, one)])
        return y, expected

    def _build(self) -> None:
        """h = F, by a product tree that grows from the start of the ring."""
        bank = self.bank
        one, minus_one, c, x2, c2 = self._ring[-5:]
        bank.write(one, 1)
        bank.write(minus_one, -1)
        walk = self._walk(c, x2)

        def product(leaves: int, at: Slot, into: range | None = None) -> range:
            """Of the next so many leaves. The slots from `at` on are free."""
            into = into or range(at, at + leaves + 1)
            if leaves == 1:
                self._heed_stop()
                next(walk)
                bank.multiply(c2, c, [c])
                bank.multiply(into[0], one, [(minus_one, c2)])
                bank.copy(into[1], c)
            else:
                f = product(leaves // 2, at)
                bank.multiply_polynomials(into, f, product(leaves - leaves // 2, f.stop))
            return into

        product(self._n, self._ring.start, self._h)

    def _scale(self) -> None:
        """n^2 - i^2 is the sum of the odd numbers from 2i + 1 to 2n - 1."""
        bank, odd_powers = self.bank, self._ring[: self._n]
        r2, factor = self._ring[-1], odd_powers[-1]
        self._power(odd_powers[0], self._stride // 2)
        self._power(r2, self._stride)
        for lower, higher in pairwise(odd_powers):
            bank.multiply(higher, lower, [r2])
        for i in reversed(range(self._n)):
            self._heed_stop()
            if odd_powers[i] != factor:
                bank.multiply(factor, factor, [odd_powers[i]])
            bank.multiply(self._h[i], self._h[i], [factor])

    def _walk(self, c: Slot, x2: Slot) -> Iterator[None]:
        """c = x^j for each j in turn."""
        self._power(c, 1)
        self._power(x2, 2)
        yield
        for last, j in pairwise(strides.offsets(self._stride)):
            self.bank.multiply(c, c, [x2] * ((j - last) // 2))
            yield

    def _stream_to(self, last: int) -> None:
        while self._m < last:
            self._next_square(self._at(self._m + 1), self._at(self._m))
            self._m += 1

    def _at(self, m: int) -> Slot:
        return self._ring[m % len(self._ring)]
