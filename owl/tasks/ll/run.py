"""The Lucas-Lehmer test: with s[0] = 4 and s[k+1] = s[k]^2 - 2 mod M, M is prime if and only if s[p-2] = 0.

The engine's checksum covers every squaring. The device stops at s[p-3], the last state that a savefile can hold, and
gmpy2 does the last step."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, EngineFactory, Feature, Register
from owl.gimps.assignments import LlAssignment
from owl.gimps.results import LlResult
from owl.gimps.savefiles import LlSavefiles, LlState
from owl.stop import Stop
from owl.storage.durable import when_there_is_room
from owl.tasks import events
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.checksummed import Checksummed, Workspace, open_checksummed
from owl.tasks.checking.confirm import CONFIRM_LIMIT, CONFIRMED, square_exactly
from owl.tasks.checking.gerbicz import res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.checking.schedule import CheckIntervals, IterationLimit, Options
from owl.tasks.kind import NeedsDevice
from owl.tasks.ll.history import START, History
from owl.tasks.shifts import Shift, choose_shift

FEATURES = Feature.SUBTRACTION | Feature.CHECKSUM
_POLL_SECONDS = 0.05
_CORRECTED = events.Notice("final residue corrected: gmpy2 computed another, so the test held an error")


def run_ll(
    assignment: LlAssignment,
    options: Options,
    factory: EngineFactory,
    savefiles: LlSavefiles,
    report: events.Report,
    stop: Stop,
    in_background: bool = False,
) -> LlResult | IterationLimit | Future[LlResult]:
    """Run the test, and return its result, or IterationLimit if -iters ends it first. On a stop, save and raise
    Stopped. With `in_background`, it may leave the device before its last Jacobi check has ended, and return a future
    of the result."""
    p = assignment.exponent
    if p == 2:  # the test is for odd exponents
        return LlResult(p, is_prime=True, res64=0)
    checkpointer = Checkpointer(savefiles, report, stop)
    with closing(open_checksummed(p, factory, FEATURES, report)) as recovery, ExitStack() as until_checked:
        history = until_checked.enter_context(closing(History(checkpointer, recovery)))
        shift = choose_shift(checkpointer, history.state.k, options.shift, random_by_default=True)
        goal = options.goal(history.state.k, p - 2)
        _run_to(goal, options, shift, recovery, checkpointer, history, in_background and goal == p - 2)
        if goal < p - 2:
            checkpointer.fail_if_unsaved()
            return IterationLimit(goal, res64(history.state.residue))
        final = square_exactly(history.state.residue, 1, p, checkpointer.check_stop, minus_bit=1)
        repaired, jacobi_errors = recovery.errors - history.jacobi_errors, history.jacobi_errors
        if p <= CONFIRM_LIMIT:
            exact = square_exactly(START, p - 2, p, checkpointer.check_stop, minus_bit=1)
            report(CONFIRMED if exact == final else _CORRECTED)
            final, repaired = exact, repaired + (exact != final)
        result = LlResult(p, bool(final == 0), res64(final), recovery.words, repaired, shift.at(p - 2), jacobi_errors)
        if not history.is_checking:
            return result
        until_checked.pop_all()
    thread = ThreadPoolExecutor(1)
    checked = thread.submit(_once_checked, result, history, stop)
    thread.shutdown(wait=False)
    return checked


def _once_checked(result: LlResult, history: History, stop: Stop) -> LlResult:
    """Wait for the Jacobi checks that are left, and return the result. If one fails, the history goes back to an older
    savefile, from which the test must run again."""
    with closing(history):
        while history.is_checking or history.check_last():
            time.sleep(_POLL_SECONDS)
            stop.raise_if_requested()
            if not history.poll():
                when_there_is_room(history.write_counts, "save the count of errors", stop)
                raise NeedsDevice
    return result


def _run_to(
    goal: int,
    options: Options,
    shift: Shift,
    recovery: Recovery[Workspace],
    checkpointer: Checkpointer[LlState],
    history: History,
    may_leave_check: bool,
) -> None:
    """Bring the history to iteration `goal`, or to p - 3 if that is less, and wait for its Jacobi checks.

    With `may_leave_check`, it waits only if the last state is unsaved, or if a check of this test has failed. A further
    failure must go back further than that one, which only this history can know."""
    p, state, report = shift.exponent, history.state, checkpointer.report

    def square(engine: Engine, s: Register, k: int, times: int) -> None:
        engine.square(s, times, minus_bit=(shift.at(k + 1) + 1) % p)  # the 2 is shifted as the square is

    def save(k: int, residue: mpz, iteration_time: float) -> None:
        history.add(LlState(p, k, residue, schedule.seconds_so_far(history.state, iteration_time, started)))

    block = options.new_block(p, *recovery.workspace)
    report(events.Began("LL", state.k, p - 2, block, res64(state.residue), checkpointer.loaded))
    intervals = CheckIntervals("LL", p - 2, options.check_every, recovery, report, checkpointer.stop)
    squarings, limit = Checksummed(square, save, shift, block, recovery, intervals), min(goal, p - 3)
    while True:
        checkpointer.check_stop()
        history.poll()
        if history.state.k < limit:
            started = time.perf_counter()
            try:
                squarings.advance(history.state.k, history.state.residue, limit, lambda: not history.poll())
            finally:
                history.save_counts()
        elif history.is_checking:
            if may_leave_check and checkpointer.is_saved and not history.jacobi_errors:
                return
            time.sleep(_POLL_SECONDS)
        elif goal < p - 2 or not history.check_last():
            return
