"""Chooses which primes share a term of stage 2, as kD - j and kD + j.

The numbers are laid out in two tables, plus[k, i] = kD + j[i] and minus[k, i] = kD - j[i], for the offsets j[i] below
D/2. For each shift t that the plan stores, the term of k and |tD + j[i]| covers plus[k + t, i] and minus[k - t, i]."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic import primes
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import PAIRING_ROWS, Pairing
from owl.tasks.pm1.sweep import Span

# Each round pairs the primes that have at most this many possible partners left. Most rounds use 1, because a prime
# with a single partner loses nothing by taking it (Karp and Sipser's rule).
_ROUNDS = (*[1] * 10, *[2, 1, 1] * 3, 3, 1, 1, 255)

Table = NDArray[np.bool_]


def babies(plan: Pairing) -> list[int]:
    """Return the values of j whose baby steps x^(j^2) are stored, in ascending order."""
    offsets = strides.offsets(plan.stride)
    return sorted(abs(t * plan.stride + j) for t, count in plan.shifts for j in offsets[:count])


def pair_up(plan: Pairing, span: Span) -> Iterator[tuple[int, list[int]]]:
    """Yield each k with the values of j to take with it. Together they cover every prime of the span that does not
    divide D."""
    stride, half, offsets = plan.stride, plan.stride // 2, np.array(strides.offsets(plan.stride))
    all_ks = span.ks(stride)
    for first in all_ks[::PAIRING_ROWS]:
        ks = range(first, min(first + PAIRING_ROWS, all_ks.stop))
        below = first * stride - half - 1
        is_wanted = primes.sieve(below, below + len(ks) * stride)
        is_wanted[: max(span.low - below, 0)] = is_wanted[span.high - below :] = False
        rows = is_wanted.reshape(len(ks), stride)

        places, js = [], []
        for t, centres in _match(rows[:, half + offsets].copy(), rows[:, half - offsets].copy(), plan.shifts):
            row, column = centres.nonzero()
            places.append(row + abs(t))
            js.append(abs(t * stride + offsets[column]))
        order = np.argsort(place := np.concatenate(places), kind="stable")
        in_order, ends = np.concatenate(js)[order], np.searchsorted(place[order], range(len(ks) + 1))
        for k, (start, stop) in zip(ks, pairwise(ends), strict=True):
            yield k, in_order[start:stop].tolist()


def _match(plus: Table, minus: Table, shifts: list[tuple[int, int]]) -> list[tuple[int, Table]]:
    """Return for each shift t a table of the terms to take, for the rows from |t| on.

    The primes that get a partner are cleared in `plus` and `minus`."""
    rows = len(plus)
    spans = {
        t: (np.s_[abs(t) + t : rows - abs(t) + t, :n], np.s_[abs(t) - t : rows - abs(t) - t, :n]) for t, n in shifts
    }
    spans = {t: both for t, both in spans.items() if 2 * abs(t) < rows}
    taken = {t: np.zeros_like(plus[upper]) for t, (upper, _) in spans.items()}
    for max_partners in _ROUNDS:
        plus_partners, minus_partners = np.zeros((2, *plus.shape), np.uint8)
        for upper, lower in spans.values():
            plus_partners[upper] += minus[lower]
            minus_partners[lower] += plus[upper]
        for t, (upper, lower) in spans.items():
            pairs = (
                plus[upper] & minus[lower] & (np.minimum(plus_partners[upper], minus_partners[lower]) <= max_partners)
            )
            plus[upper] ^= pairs
            minus[lower] ^= pairs
            taken[t] |= pairs
    taken[0] |= plus | minus  # the primes left without a partner
    return list(taken.items())
