"""Stage 1 computes x = 3^E(B1), where E(B1) = 2p lcm(1, ..., B1).

A finished x is extended to a higher bound B1' by raising it to the power E(B1') / E(B1)."""

import math
from dataclasses import dataclass, replace
from functools import cache

import gmpy2
from gmpy2 import mpz

from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import Recovery
from owl.tasks.events import Stage1Began
from owl.tasks.pm1 import costs
from owl.tasks.pm1.long_power import LongPower
from owl.tasks.pm1.powering import Powering
from owl.tasks.pm1.state import State

_PRODUCT_COST = 3  # in squarings. With a product in each block and one check, the best block is sqrt(this * bits)


def lcm_up_to(bound: int) -> mpz:
    """Return lcm(1, ..., bound)."""
    return math.prod((gmpy2.primorial(gmpy2.iroot(bound, n)[0]) for n in range(1, bound.bit_length())), start=mpz(1))


def best_start(saved: State | None, b1: int) -> State | None:
    """Return the state from which a stage 1 to at least b1 is finished soonest.

    That is the saved state, the finished stage 1 that it was extending, or None to start again."""
    if saved and saved.b1 == b1 and not saved.base_b1:  # the estimates are too rough to compare a run just begun
        return saved
    starts = [saved, None]
    if saved and saved.base is not None:
        starts.append(State(saved.base_b1, 0, saved.base, words=saved.words, errors=saved.errors))
    return min(starts, key=lambda start: squarings_left(start, b1))


def squarings_left(state: State | None, b1: int) -> float:
    """Estimate the squarings needed to finish this state, and to extend it to b1 if that is higher."""
    if state is None:
        return costs.BITS_PER_B1 * b1
    extension = costs.BITS_PER_B1 * max(b1 - state.b1, 0) * costs.EXTENSION_BIT
    return state.bits_left * (costs.EXTENSION_BIT if state.base_b1 else 1) + extension


@dataclass
class Stage1:
    """Runs stage 1 on an open engine, with its checks and saves."""

    recovery: Recovery[Powering]
    checkpointer: Checkpointer[State]
    iteration_time: float
    b2: int | None  # only for the log

    def run(self, state: State | None, b1: int) -> State:
        """Return the finished stage 1. A state under way is finished first, and then extended to b1 if that is
        higher."""
        p, lcm = self.recovery.exponent, cache(lcm_up_to)

        def exponent(b1: int, base_b1: int) -> mpz:
            return gmpy2.divexact(lcm(b1), lcm(base_b1)) if base_b1 else 2 * p * lcm(b1)

        state = state or State(b1, exponent(b1, 0).bit_length(), mpz(1))
        self.recovery.earlier_errors = state.errors
        if state.bits_left:
            state = self._finish(state, exponent(state.b1, state.base_b1))
        if state.b1 < b1:
            quotient = exponent(b1, state.b1)
            state = self._finish(State(b1, quotient.bit_length(), mpz(1), state.b1, state.x), quotient)
        return state

    def _finish(self, state: State, exponent: mpz) -> State:
        """Raise to the remaining bits of `exponent`, and return the finished state."""
        bits, report = exponent.bit_length(), self.checkpointer.report
        block = schedule.choose_block(_PRODUCT_COST * bits, self.iteration_time, None)
        padded = bits + -bits % block  # with leading zeros, so that the last block is whole
        intervals = schedule.CheckIntervals("P1", padded, None, self.recovery, report, self.checkpointer.stop)
        report(Stage1Began(state.b1, self.b2, bits, bits - state.bits_left, state.base_b1))
        self.recovery.reset_failure_streak()

        def save(k: int, x: mpz) -> None:
            nonlocal state
            state = replace(state, bits_left=bits - k, x=x, words=self.recovery.words, errors=self.recovery.errors)
            if k == bits:
                state = replace(state, base_b1=0, base=None)
            self.checkpointer.save(state, k)

        power = LongPower(state.base, exponent, block, self.recovery, intervals, self.checkpointer.check_stop)
        power.run(bits - state.bits_left, state.x, bits, save)
        return state
