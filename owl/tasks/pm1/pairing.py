"""Stage 2 by prime pairing, which needs only a few buffers.

The term x^((kD)^2) - x^(j^2) is a power of x times x^((kD - j)(kD + j)) - 1, so it can cover two primes. The baby steps
x^(j^2) are stored, and the giant steps x^((kD)^2) are computed as k rises."""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise

from owl.arithmetic.spectrum_bank import Factor, Slot, SpectrumBank
from owl.tasks.pm1.pairs import babies, pair_up
from owl.tasks.pm1.plans import COMMON_SLOTS, Pairing
from owl.tasks.pm1.sweep import PRODUCT, Span, Sweep

_MAX_GAP = 50  # across a longer gap in j, powering is quicker than stepping


class PairingSweep(Sweep):
    """The bank holds the common slots, a ring of giant steps, and the baby steps."""

    def __init__(self, bank: SpectrumBank, plan: Pairing, span: Span, check_stop: Callable[[], None]) -> None:
        self._plan = plan
        self._giants = range(COMMON_SLOTS, COMMON_SLOTS + plan.giants)
        self._babies = {j: slot for slot, j in enumerate(babies(plan), self._giants.stop)}
        self._k = span.ks(plan.stride).start  # of the newest giant
        super().__init__(bank, plan.stride, span, check_stop)

    def _set_up(self) -> None:
        self._begin_squares(self._babies[1], scale=1, m=1, gap=2)
        for (last_j, last), (j, slot) in pairwise(self._babies.items()):
            self._check_stop()
            if j - last_j > _MAX_GAP:
                self._begin_squares(slot, scale=1, m=j, gap=2)
            else:
                for source in [last, *[slot] * ((j - last_j) // 2 - 1)]:
                    self._next_square(slot, source)
        self._begin_squares(self._giant(self._k), self._stride**2, self._k)

    def steps(self) -> Iterator[int]:
        stride, last_j, last_k = self._stride, max(self._babies), self._span.ks(self._stride)[-1]
        rows = pair_up(self._plan, self._span)
        terms: list[Factor] = [(self._giant(self._k), self._babies[1])]  # so that a term covers the primes of D
        while batch := list(islice(rows, len(self._giants))):
            for k, js in batch:
                giant = self._giant(k)
                if k > self._k:
                    self._next_square(giant, self._giant(self._k))
                    self._k = k
                terms += [(giant, self._babies[j]) for j in js]
            if terms:
                self.bank.multiply(PRODUCT, PRODUCT, terms)
            terms = []
            yield self._span.high if self._k == last_k else (self._k + 1) * stride - max(last_j, stride // 2) - 1

    def _giant(self, k: int) -> Slot:
        """Return the slot of the giant step for k."""
        return self._giants[k % len(self._giants)]
