"""Stage 1: x = 3^E(B1), where E(B1) = 2p lcm(1, ..., B1). A finished x goes to a higher bound by the quotient of Es."""

import math
import time
from dataclasses import dataclass, replace
from functools import cache

import gmpy2
from gmpy2 import mpz

from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.events import Checked, Stage1Began
from owl.tasks.pm1 import costs
from owl.tasks.pm1.powering import Powering
from owl.tasks.pm1.state import State

_BLOCK_PRODUCT = 3  # its cost in squarings. With one check of a block, the best block is sqrt(this * bits)


def lcm_up_to(bound: int) -> mpz:
    return math.prod((gmpy2.primorial(gmpy2.iroot(bound, n)[0]) for n in range(1, bound.bit_length())), start=mpz(1))


def best_start(saved: State | None, b1: int) -> State | None:
    """Whence B1 or more is soonest reached: the saved state, the finished one that it extends, or None for afresh."""
    if saved and saved.b1 == b1 and not saved.base_b1:  # by estimates, afresh may seem nearer than its first blocks
        return saved
    starts = [saved, None]
    if saved and saved.base is not None:
        starts.append(State(saved.base_b1, 0, saved.base, words=saved.words, errors=saved.errors))
    return min(starts, key=lambda start: squarings_left(start, b1))


def squarings_left(state: State | None, b1: int) -> float:
    if state is None:
        return costs.BITS_PER_B1 * b1
    extension = costs.BITS_PER_B1 * max(b1 - state.b1, 0) * costs.EXTENSION_BIT
    return state.bits_left * (costs.EXTENSION_BIT if state.base_b1 else 1) + extension


@dataclass
class Stage1:
    recovery: Recovery[Powering]
    checkpointer: Checkpointer[State]
    iteration_time: float  # of a squaring
    b2: int | None  # only to be reported

    def run(self, state: State | None, b1: int) -> State:
        """Finishes the state that has been begun, and takes it on to B1 if that is higher."""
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
        bits, report = exponent.bit_length(), self.checkpointer.report
        block = schedule.choose_block(_BLOCK_PRODUCT * bits, self.iteration_time, None)
        padded = bits + -bits % block  # by zeros at the top, so that the last block is whole
        stretches = schedule.CheckIntervals("P1", padded, None, self.recovery, report, self.checkpointer.stop)
        report(Stage1Began(state.b1, self.b2, bits, bits - state.bits_left, state.base_b1))
        self.recovery.reset_failure_streak()
        while state.bits_left:
            self.checkpointer.check_stop()
            state = self._advance(state, exponent, block, stretches)
        return state

    def _advance(self, state: State, exponent: mpz, block: int, stretches: schedule.CheckIntervals) -> State:
        """Run blocks until a check is due. Returns the new state, saved, or the old one if the check fails."""
        recovery, bits, padded = self.recovery, exponent.bit_length(), stretches.total
        start, odd_bits = padded - state.bits_left, state.bits_left % block

        def run_block(k: int, times: int) -> None:
            recovery.workspace.run_block(exponent[padded - k - times : padded - k])

        recovery.workspace.begin(state.x, state.base, odd_bits or block)  # a short block has a check of its own
        k, iteration_time = stretches.run(start, start + odd_bits if odd_bits else padded, block, run_block)
        left, squared = padded - k, time.monotonic()

        if (x := recovery.workspace.verify()) is None:
            recovery.failed(bits - left, bits - state.bits_left)
            return state
        recovery.passed(bits - left)
        stretches.checks_passed += 1
        state = replace(state, bits_left=left, x=x, words=recovery.words, errors=recovery.errors)
        if not left:
            state = replace(state, base_b1=0, base=None)
        self.checkpointer.save(state, bits - left)
        seconds = time.monotonic() - squared
        self.checkpointer.report(Checked("P1", bits - left, bits, res64(x), iteration_time, seconds, recovery.errors))
        if left:
            recovery.move_up_if_needed()
        return state
