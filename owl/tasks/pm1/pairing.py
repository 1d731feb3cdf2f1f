"""Stage 2 by prime pairing, which runs in a few buffers.

x^((kD)^2) - x^(j^2) is a power of x times x^((kD - j)(kD + j)) - 1, so one term can serve two primes. The babies
x^(j^2) are stored, and the giants x^((kD)^2) are made as k goes on."""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise

from owl.arithmetic.spectrum_bank import Factor, Slot, SpectrumBank
from owl.tasks.pm1.pairs import babies, pair_up
from owl.tasks.pm1.plans import COMMON_SLOTS, PAIRING_SPARES, Pairing
from owl.tasks.pm1.sweep import GROWTH, PRODUCT, Span, Sweep

_SPARES = range(COMMON_SLOTS, COMMON_SLOTS + PAIRING_SPARES)
_PART = _SPARES[0]
_PART_TERMS = 2000
_LONGEST_WALK = 50  # past it, the next baby comes sooner by powering


class PairingSweep(Sweep):
    def __init__(self, bank: SpectrumBank, plan: Pairing, span: Span, check_stop: Callable[[], None]) -> None:
        self._plan = plan
        self._giants = range(_SPARES.stop, _SPARES.stop + plan.giants)
        self._babies = {j: slot for slot, j in enumerate(babies(plan), self._giants.stop)}
        self._k = span.ks(plan.stride).start  # of the newest giant
        self._terms_in_part = 0
        super().__init__(bank, plan.stride, span, check_stop)

    def _set_up(self) -> None:
        self._begin_squares(self._babies[1], scale=1, m=1, gap=2)
        for (last_j, last), (j, slot) in pairwise(self._babies.items()):
            self._heed_stop()
            if j - last_j > _LONGEST_WALK:
                self._begin_squares(slot, scale=1, m=j, gap=2)
            else:
                for source in [last, *[slot] * ((j - last_j) // 2 - 1)]:
                    self._next_square(slot, source)
        self._begin_squares(self._giant(self._k), self._stride**2, self._k)

    def steps(self) -> Iterator[int]:
        stride, last_j, last_k = self._stride, max(self._babies), self._span.ks(self._stride)[-1]
        rows = pair_up(self._plan, self._span)
        terms: list[Factor] = [(self._giant(self._k), self._babies[1])]  # some term must stand for the primes of D
        while batch := list(islice(rows, len(self._giants))):
            for k, js in batch:
                giant = self._giant(k)
                if k > self._k:
                    self._next_square(giant, self._giant(self._k))
                    self._k = k
                terms += [(giant, self._babies[j]) for j in js]
            if terms:
                self.bank.multiply(_PART, _PART if self._terms_in_part else GROWTH, terms)
                self._terms_in_part += len(terms)
            if self._terms_in_part >= _PART_TERMS:
                self._end_part()
            terms = []
            yield self._span.high if self._k == last_k else (self._k + 1) * stride - max(last_j, stride // 2) - 1

    def witnesses(self) -> tuple[Slot, Slot]:
        """The newest giant times all babies. A slip in any step stays in the giants from then on."""
        self._end_part()
        found, expected = _SPARES
        self._write_x(found)
        self._power(expected, (self._k * self._stride) ** 2 + sum(j * j for j in self._babies))
        self.bank.multiply(found, self._giant(self._k), list(self._babies.values()))
        return found, expected

    def _end_part(self) -> None:
        if self._terms_in_part:
            self.bank.multiply(PRODUCT, PRODUCT, [_PART])
        self._terms_in_part = 0

    def _giant(self, k: int) -> Slot:
        return self._giants[k % len(self._giants)]
