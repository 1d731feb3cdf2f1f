"""Stage 2 by Montgomery and Kruppa's polynomial method, scaled so that it needs no modular inverse.

Take the n values 0 < j < D/2 coprime to D, and let c = x^j and r = x^(D/2). The reciprocal polynomial

    F(X) = the product over j of (c (X + 1/X) - 1 - c^2)

vanishes mod f at Z = x^(kD) if x^(kD + j) or x^(kD - j) is 1 mod f for any j. So one value covers D integers.
Let h[i] = F[i] r^(n^2 - i^2) and g[m] = r^(m^2). As 2ki = (k + i)^2 - k^2 - i^2,

    y[k] = the sum over |i| <= n of h[i] g[k + i] = r^((k - n)^2) * the product over j of (Z - c)(Z c - 1).

That is F(Z) times a power of r, and it comes from running the fixed filter h along the sequence g."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from owl.arithmetic.spectrum_bank import Slot, SpectrumBank
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import Polynomial
from owl.tasks.pm1.sweep import PRODUCT, STEP, STEP_RATIO, Span, Sweep


class PolynomialSweep(Sweep):
    """The bank holds the common slots, a STEP for each further lane, the filter h, and a ring of slots with g[m] at m
    mod its length.

    y[k] overwrites g[k - n], which no later y needs."""

    def __init__(self, bank: SpectrumBank, plan: Polynomial, span: Span, check_stop: Callable[[], None]) -> None:
        self._n, self._batch = plan.degree, plan.batch
        self._lanes = plan.lanes
        self._steps = [*range(STEP, STEP + plan.lanes)]  # g[m] / g[m - lanes], for the next values of m
        self._h = range(STEP + plan.lanes, STEP + plan.lanes + plan.degree + 1)
        self._ring = range(self._h.stop, self._h.stop + plan.ring)
        self._ks = span.ks(plan.stride)
        super().__init__(bank, plan.stride, span, check_stop)

    def _set_up(self) -> None:
        self._build()
        self._scale()
        first, n = self._ks.start, self._n
        self._begin_g(max(first - n, 0))
        while self._m < first + n - 1:
            self._check_stop()
            self._extend_g_to(min(self._m + self._batch, first + n - 1))
        for m in range(first - n, 0):
            self._extend_g_to(-m)
            self.bank.copy(self._at(m), self._at(-m))

    def steps(self) -> Iterator[int]:
        for first in self._ks[:: self._batch]:
            ks = range(first, min(first + self._batch, self._ks.stop))
            self._extend_g_to(ks[-1] + self._n)
            self.bank.filter(self._ring, self._h, first, len(ks))
            self._multiply_in([self._at(k - self._n) for k in ks])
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
        bank, factors, ratio = self.bank, self._ring[: self._n], self._ring[-1]
        self._power(factors[0], self._stride // 2)
        self._power(ratio, self._stride)
        self._fill_geometric(factors, ratio)  # the odd powers of r
        self._check_stop()
        bank.multiply_each(factors[-2::-1], factors[:0:-1], factors[-2::-1])
        self._check_stop()
        bank.multiply_each(self._h[:-1], self._h[:-1], factors)

    def _step_through_offsets(self, c: Slot, x2: Slot) -> Iterator[None]:
        """Set c = x^j for each offset j in turn, and yield after each. `x2` is a spare slot, for x^2."""
        self._power(c, 1)
        self._power(x2, 2)
        yield
        for last, j in pairwise(strides.offsets(self._stride)):
            self.bank.multiply(c, c, [x2] * ((j - last) // 2))
            yield

    def _begin_g(self, m: int) -> None:
        """Compute a value of g for each lane, from g[m] on, and the steps to the next ones."""
        lanes, scale = self._lanes, self._stride // 2
        self._begin_squares(self._at(m), scale, m)
        for later in range(m + 1, m + lanes):
            self._next_square(self._at(later), self._at(later - 1))
        self._m = m + lanes - 1  # of the newest g
        if lanes > 1:
            self._power(STEP, scale * lanes * (2 * m + lanes))
            self._power(STEP_RATIO, scale * 2 * lanes)
            self._fill_geometric(self._steps, STEP_RATIO)
            self._power(STEP_RATIO, scale * 2 * lanes * lanes)

    def _extend_g_to(self, last: int) -> None:
        """Compute g[m] up to m = last. The slot of each new value first holds the step that leads to it, so that the
        products form two long chains in each lane."""
        lanes, steps, multiply_each = self._lanes, self._steps, self.bank.multiply_each
        new = [self._at(m) for m in range(self._m + 1, last + 1)]
        early, late = new[:lanes], new[lanes:]
        multiply_each(early, [self._at(self._m + 1 - lanes + i) for i in range(len(early))], steps[: len(early)])
        steps = [*steps, *late, *steps[: len(early)]]
        multiply_each(steps[lanes:], steps[:-lanes], [STEP_RATIO] * len(new))
        multiply_each(late, new[:-lanes], late)
        self._steps, self._m = steps[-lanes:], self._m + len(new)

    def _multiply_in(self, terms: list[Slot]) -> None:
        """Multiply PRODUCT by the terms, which are then lost. Lanes multiply them in pairs first."""
        while self._lanes > 1 and (pairs := len(terms) // 2):
            self.bank.multiply_each(terms[:pairs], terms[:pairs], terms[-pairs:])
            terms = terms[:-pairs]
        self.bank.multiply(PRODUCT, PRODUCT, terms)

    def _fill_geometric(self, slots: Sequence[Slot], ratio: Slot) -> None:
        """Set each slot after the first to the one before it, times `ratio`."""
        self.bank.multiply_each(slots[1:], slots[:-1], [ratio] * (len(slots) - 1))

    def _at(self, m: int) -> Slot:
        """Return the slot of g[m]."""
        return self._ring[m % len(self._ring)]
