"""The Lucas-Lehmer test: with s[0] = 4 and s[k+1] = s[k]^2 - 2 mod M, M is prime if and only if s[p-2] = 0.

No check covers every squaring. A state is saved once it has passed the quick checks, and the device continues from it
while the host computes its Jacobi symbol. The device stops at s[p-3] and gmpy2 does the last step, so that a device
which reads as zero cannot announce a prime."""

import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, EngineFactory, Feature
from owl.gimps.assignments import LlAssignment
from owl.gimps.results import LlResult
from owl.gimps.savefiles import LlSavefiles, LlState
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.confirm import CONFIRM_LIMIT, CONFIRMED, square_exactly
from owl.tasks.checking.gerbicz import Chain, res64
from owl.tasks.checking.jacobi import is_stuck
from owl.tasks.checking.jacobi_history import JacobiHistory
from owl.tasks.checking.recovery import Recovery, open_engine
from owl.tasks.checking.schedule import CheckIntervals, IterationLimit, Options
from owl.tasks.shifts import Shift, choose_shift

START = mpz(4)
FEATURES = Feature.SUBTRACTION | Feature.CHECKSUM
_PROBE_BLOCK = 32
# If M is prime, an unseen error in squaring k brings s to 0 too soon with a chance of about 2^-k, and no state saved
# after it could ever finish. So the first squarings are done twice.
_REPEATED_SQUARINGS = 64
_POLL_SECONDS = 0.05
_CORRECTED = events.Notice(
    "final residue corrected: gmpy2 computed another, so the device made an error that no check saw"
)


def run_ll(
    assignment: LlAssignment,
    options: Options,
    factory: EngineFactory,
    savefiles: LlSavefiles,
    report: events.Report,
    stop: Stop,
) -> LlResult | IterationLimit:
    """Run the test, and return its result, or IterationLimit if -iters ends it first. On a stop, save and raise
    Stopped."""
    p = assignment.exponent
    if p == 2:  # the test is for odd exponents
        return LlResult(p, is_prime=True, res64=0)
    checkpointer = Checkpointer(savefiles, report, stop)
    with (
        closing(open_engine(p, partial(factory, features=FEATURES), _Registers, report)) as recovery,
        closing(JacobiHistory(START, checkpointer, recovery)) as history,
    ):
        shift = choose_shift(checkpointer, history.state.k, options.shift, random_by_default=True)
        last = _Test(options, shift, recovery, checkpointer, history).run()
        if isinstance(last, IterationLimit):
            return last
        final, errors = square_exactly(last, 1, p, checkpointer.check_stop, minus_bit=1), recovery.errors
        if p <= CONFIRM_LIMIT:
            exact = square_exactly(START, p - 2, p, checkpointer.check_stop, minus_bit=1)
            report(CONFIRMED if exact == final else _CORRECTED)
            final, errors = exact, errors + (exact != final)
        return LlResult(p, bool(final == 0), res64(final), recovery.words, errors, shift.at(p - 2))


class _Registers:
    """Holds s on the device, and a probe: a few unrelated squarings under Gerbicz's check.

    A device that errs all the time would pass half of its Jacobi checks, but fails the probe every time."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.s = engine.register()
        self.probe = Chain(engine)
        self._repeats_agree = True

    def load(self, residue: mpz) -> bool:
        """Write s, and return True if it reads back the same."""
        self.engine.write(self.s, residue)
        self.probe.restore(mpz(1), _PROBE_BLOCK)
        return bool(self.engine.read(self.s) == residue)

    def square(self, shift: Shift, k: int, times: int) -> None:
        """Advance s from iteration k by so many steps.

        A bit that flips inside a transform shows as round-off in that one squaring only, so each squaring's round-off
        is sampled."""
        engine, s = self.engine, self.s
        first_bit = (shift.at(k + 1) + 1) % shift.exponent  # where the 2 lies in the first square
        if twice := min(times, max(0, _REPEATED_SQUARINGS - k)):
            before = engine.read(s)
            engine.square(s, twice, minus_bit=first_bit)
            first = engine.read(s)
            engine.write(s, before)
            engine.square(s, twice, minus_bit=first_bit)
            self._repeats_agree &= engine.read(s) == first
        if times > twice:
            engine.square(s, times - twice, minus_bit=(shift.at(k + twice + 1) + 1) % shift.exponent)

    def read(self, shift: Shift, k: int) -> mpz | None:
        """Return s[k], unshifted, or None if it fails the quick checks."""
        shifted = self.engine.read(self.s)
        residue = shift.undo(shifted, k)
        self.probe.begin_block()
        self.probe.square(_PROBE_BLOCK)
        is_plausible = (
            self._repeats_agree and not is_stuck(residue, self.engine.exponent) and self.probe.verify(_PROBE_BLOCK)
        )
        return residue if is_plausible and self.engine.read(self.s) == shifted else None


@dataclass
class _Test:
    """The main loop of one test."""

    options: Options
    shift: Shift
    recovery: Recovery[_Registers]
    checkpointer: Checkpointer[LlState]
    history: JacobiHistory

    def run(self) -> mpz | IterationLimit:
        """Return s[p-3] once it has passed the Jacobi check, or IterationLimit if -iters ends the run first."""
        recovery, checkpointer, history, options = self.recovery, self.checkpointer, self.history, self.options
        p, state = history.state.exponent, history.state
        block = options.new_block(p, recovery.workspace.engine, recovery.workspace.s)
        checkpointer.report(events.Began("LL", state.k, p - 2, block, res64(state.residue), checkpointer.loaded))
        intervals = CheckIntervals("LL", p - 2, options.check_every, recovery, checkpointer.report, checkpointer.stop)
        goal = options.goal(state.k, p - 2)
        limit = min(goal, p - 3)
        while True:
            checkpointer.check_stop()
            history.poll(last=history.state.k >= limit)
            if history.state.k < limit:
                self._advance(intervals, limit, block)
            elif history.all_passed:
                break
            else:
                time.sleep(_POLL_SECONDS)
        if goal == p - 2:
            return history.state.residue
        checkpointer.fail_if_unsaved()
        return IterationLimit(goal, res64(history.state.residue))

    def _advance(self, intervals: CheckIntervals, limit: int, block: int) -> None:
        """Run to the next check, and save the new state if it passes the quick checks."""
        recovery, history, state, start = self.recovery, self.history, self.history.state, time.perf_counter()
        if recovery.needs_reload and not recovery.workspace.load(self.shift.apply(state.residue, state.k)):
            history.failed(state.k)
            return
        recovery.needs_reload = False
        k, iteration_time = intervals.run(
            state.k, limit, block, partial(recovery.workspace.square, self.shift), cut_short=lambda: not history.poll()
        )
        if recovery.needs_reload:  # the Jacobi check of an earlier state has failed meanwhile
            return
        squared, residue = time.perf_counter(), recovery.workspace.read(self.shift, k)
        if residue is None or not recovery.is_healthy():  # no later check is sure to see a wrong rounding
            history.failed(k)
            return
        history.add(LlState(state.exponent, k, residue, schedule.seconds_so_far(state, iteration_time, start)))
        intervals.checks_passed += 1
        seconds = time.perf_counter() - squared
        self.checkpointer.report(
            events.Checked("LL", k, intervals.total, res64(residue), iteration_time, seconds, recovery.errors)
        )
