"""Chooses B1 and B2: the given ones, or else those that save the most time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from owl.errors import OwlError
from owl.gimps.assignments import Pm1Assignment, usual_tf_bits
from owl.tasks.pm1 import costs
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.plans import Method
from owl.tasks.pm1.probability import chance

MAX_B1, MAX_B2 = 10**8, 10**14  # stage 1's whole exponent is built at once, which at MAX_B1 takes seconds
MIN_RATIO = 30  # the lowest B2 / B1 chosen when only B1 is given; it is gpuowl's default
MIN_TEST_COST = 100_000  # in squarings: starting, proving and reporting even a tiny test costs this much

_FALLBACK_TESTS_SAVED = (1.0, 2.0, 4.0, 8.0, 16.0)  # the first at which P-1 pays is used
_LEADING_DIGITS = (10, 12, 14, 16, 18, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90)


@dataclass(frozen=True)
class Pm1Options:
    """The user's settings for P-1. An assignment's own bounds take precedence."""

    b1: int | None = None
    b2: int | None = None
    ratio: float | None = None  # B2 / B1, where B2 is not given
    method: Method | None = None
    optional: bool = False  # whether P-1 is left out if it costs more than it saves


@dataclass(frozen=True)
class Bounds:
    b1: int
    b2: int  # a value up to b1 means stage 1 only


def check_limits(b1: int | None, b2: float | None) -> None:
    """Raise OwlError if a bound is out of range."""
    if b1 is not None and not 1 <= b1 <= MAX_B1:
        raise OwlError(f"B1 must be from 1 to {MAX_B1}")
    if b2 is not None and not b2 <= MAX_B2:
        raise OwlError(f"B2 must be at most {MAX_B2}")


def tf_bits(assignment: Pm1Assignment) -> float:
    """Return how far M has been trial factored. If the line does not say, assume GIMPS's usual depth for the
    exponent."""
    return usual_tf_bits(assignment.exponent) if assignment.tf_bits is None else assignment.tf_bits


def choose(
    assignment: Pm1Assignment, options: Pm1Options, planner: Callable[[], Planner], begun_b1: int = 0
) -> Bounds | None:
    """Return the bounds to use, or None if P-1 is optional, no bound is given, and it would not pay.

    `begun_b1` is that of a saved stage 1. `planner` is called only if a stage 2 has to be priced."""
    b1 = options.b1 if assignment.b1 is None else assignment.b1
    b2 = options.b2 if assignment.b2 is None else assignment.b2
    if b1 is not None and b2 is None and options.ratio is not None:
        b2 = round(min(b1 * options.ratio, MAX_B2 + 1))
    check_limits(b1, b2)
    if b1 is not None:
        return Bounds(b1, _matching_b2(b1, planner()) if b2 is None else b2)

    def best_for(work: Pm1Assignment) -> tuple[float, Bounds]:
        has_stage_2 = b2 > _LEADING_DIGITS[0] if b2 is not None else options.ratio is None or options.ratio > 1
        plans = planner() if has_stage_2 else None
        return _best_bounds(two_digits(work.exponent), tf_bits(work), work.tests_saved, b2, options.ratio, plans)

    saving, best = best_for(assignment)
    if saving < 0 and b2 is None:
        if options.optional:
            return None
        # No bounds pay, and the smallest loss would be to do almost nothing. Use the usual ones for the exponent.
        for tests_saved in _FALLBACK_TESTS_SAVED:
            saving, best = best_for(replace(assignment, tf_bits=None, tests_saved=tests_saved))
            if saving >= 0:
                break
    # The optimum is flat, so keep a somewhat lower B1 that was begun with other memory or on another card.
    return Bounds(begun_b1, best.b2) if best.b1 / 2 <= begun_b1 < best.b1 else best


@lru_cache(maxsize=32)
def _matching_b2(b1: int, planner: Planner) -> int:
    """Return the B2 at which stage 2 takes as long as stage 1. The best bounds always share the time about equally."""
    b2 = _round_numbers(b1 + 1, MAX_B2)
    affordable = b2[planner.min_squarings(b1, b2) <= costs.BITS_PER_B1 * b1]
    return int(affordable.max(initial=MIN_RATIO * b1))


def two_digits(number: float) -> int:
    """Return the number rounded to two digits, so that similar lines share one plan."""
    return max(1, int(float(f"{number:.2g}")))


@lru_cache(maxsize=32)  # it can take longer than a small P-1
def _best_bounds(
    p: int, bits: float, tests_saved: float, given_b2: int | None, ratio: float | None, planner: Planner | None
) -> tuple[float, Bounds]:
    """Return the highest expected saving, in squarings, and the bounds that give it."""
    factor_value = min(tests_saved * max(p, MIN_TEST_COST), MAX_B2)
    # Each row of these arrays has one B1, and each column one choice of B2.
    b1 = _round_numbers(1, min(max(factor_value / 10, _LEADING_DIGITS[0]), MAX_B1))[:, None]
    if given_b2 is not None:
        b2 = np.full_like(b1, given_b2)
    elif ratio is not None:
        b2 = np.minimum(b1 * float(ratio), MAX_B2).astype(np.int64)
    else:
        b2 = np.maximum(_round_numbers(1, MAX_B2), 2 * b1)

    stage_2 = np.zeros(b2.shape)
    if planner:
        stage_2 = np.where(b2 > b1, planner.min_squarings(b1, np.maximum(b1, b2)), 0)
    chances = np.array([chance(p, bits, low[0], [low[0], *highs]) for low, highs in zip(b1, b2, strict=True)])
    savings = factor_value * chances[:, 1:] - costs.BITS_PER_B1 * b1 - (1 - chances[:, :1]) * stage_2
    row, column = np.unravel_index(savings.argmax(), savings.shape)
    return float(savings.max()), Bounds(int(b1[row, 0]), int(b2[row, column]))


def _round_numbers(low: float, high: float) -> NDArray[np.int64]:
    """Return the round numbers from low to high that are tried as bounds."""
    numbers = (digits * 10**power for power in range(len(str(MAX_B2))) for digits in _LEADING_DIGITS)
    return np.array([number for number in numbers if low <= number <= high], np.int64)
