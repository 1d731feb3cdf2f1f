"""Searches goals that take under a second: all their levels at once, many exponents together, with no checkpoint."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from owl.arithmetic.searcher import FEWER_CLASSES, FEWEST_CLASSES, LEAST_EXPONENT, SearcherFactory, classes, strips_of
from owl.tasks.events import Report
from owl.tasks.tf.checked import divisors_in, open_searcher
from owl.tasks.tf.goals import Goal
from owl.tasks.tf.split import prime_factors

SHORT_SECONDS = 1.0
LEAST_SPEED = 2**22  # values of k in a second. Any device does so many, and need not be timed for them
MAX_FOR_FEW_CLASSES = 2**35  # values of k. Beyond, each of 96 classes is long enough to pay for its roots


def goals_at_once(goal: Goal, factory: SearcherFactory, most: int) -> int:
    """Return how many goals of this size are short together, up to `most`. That is 0 if it is not short itself."""
    if goal.exponent < LEAST_EXPONENT:
        return int(SHORT_SECONDS > 0)
    size = max(goal.size, 1)
    speed = LEAST_SPEED if most * size <= LEAST_SPEED or not SHORT_SECONDS else factory.search_speed(goal.bit_hi)
    return min(most, math.floor(SHORT_SECONDS * max(speed, LEAST_SPEED) / size))


def short_start(goals: Sequence[Goal], factory: SearcherFactory) -> Goal | None:
    """Return the first of these neighbouring goals as one, as many as are short together, or None if none is."""
    for last in reversed(goals):
        joined = replace(goals[0], bit_hi=last.bit_hi, span=range(goals[0].span.start, last.span.stop))
        if goals_at_once(replace(joined, bit_hi=goals[-1].bit_hi), factory, 1):  # so that only one width is timed
            return joined
    return None


def search_together(goals: Sequence[Goal], factory: SearcherFactory, report: Report) -> list[tuple[int, int]]:
    """Return each exponent with each candidate of its goal that divides its M. The goals end at the same level."""
    modulus = FEWEST_CLASSES if max(goal.size for goal in goals) <= MAX_FOR_FEW_CLASSES else FEWER_CLASSES
    strips: dict[int, Sequence[range]] = {}
    found = []
    for goal in goals:
        if goal.exponent < LEAST_EXPONENT:
            found += [(goal.exponent, factor) for factor in _factors_on_host(goal)]
        else:
            strips |= strips_of(goal.exponent, classes(goal.exponent, goal.span, modulus))
    if not strips:
        return found
    with closing(open_searcher(strips, factory, report)) as recovery:
        return found + divisors_in(strips, recovery)


def _factors_on_host(goal: Goal) -> tuple[int, ...]:
    """Return the goal's prime factors of an M so small that the host can factor it completely."""
    exponent = goal.exponent
    factors = prime_factors(2**exponent - 1, exponent) - {2**exponent - 1}
    return tuple(sorted(factor for factor in factors if factor // (2 * exponent) in goal.span))
