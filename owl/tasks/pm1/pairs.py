"""Which primes go together as kD - j and kD + j.

Lay the numbers out in two tables, plus[k, i] = kD + j[i] and minus[k, i] = kD - j[i], for the offsets j[i] below D/2.
Then the term of k and |tD + j[i]| serves plus[k + t, i] and minus[k - t, i], for each shift t that the plan stores."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from owl.arithmetic import primes
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import PAIRING_ROWS, Pairing
from owl.tasks.pm1.sweep import Span

# Karp and Sipser's rule: a prime with only one partner left loses nothing by taking it. So a round pairs the primes
# that have at most so many, and most rounds have 1.
_ROUNDS = (*[1] * 10, *[2, 1, 1] * 3, 3, 1, 1, 255)

Table = NDArray[np.bool_]


def babies(plan: Pairing) -> list[int]:
    """The values of j that are stored, rising."""
    offsets = strides.offsets(plan.stride)
    return sorted(abs(t * plan.stride + j) for t, count in plan.shifts for j in offsets[:count])


def pair_up(plan: Pairing, span: Span) -> Iterator[tuple[int, list[int]]]:
    """Each k in turn with its values of j, which cover every prime of the span that does not divide D."""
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
    """For each shift t, which terms to take in the rows from |t| on. It clears the primes that it has paired."""
    rows = len(plus)
    spans = {
        t: (np.s_[abs(t) + t : rows - abs(t) + t, :n], np.s_[abs(t) - t : rows - abs(t) - t, :n]) for t, n in shifts
    }
    spans = {t: both for t, both in spans.items() if 2 * abs(t) < rows}
    taken = {t: np.zeros_like(plus[upper]) for t, (upper, _) in spans.items()}
    for most in _ROUNDS:
        plus_partners, minus_partners = np.zeros((2, *plus.shape), np.uint8)
        for upper, lower in spans.values():
            plus_partners[upper] += minus[lower]
            minus_partners[lower] += plus[upper]
        for t, (upper, lower) in spans.items():
            pairs = plus[upper] & minus[lower] & (np.minimum(plus_partners[upper], minus_partners[lower]) <= most)
            plus[upper] ^= pairs
            minus[lower] ^= pairs
            taken[t] |= pairs
    taken[0] |= plus | minus  # those left single
    return list(taken.items())
