"""Runs P-1: chooses the bounds, runs both stages, and builds the result.

The GCDs run in background threads, so that the device never waits for one."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from owl.arithmetic.engine import EngineFactory, Feature
from owl.arithmetic.spectrum_bank import BankFactory
from owl.errors import OutOfMemoryError, OwlError
from owl.gimps.assignments import Pm1Assignment
from owl.gimps.results import Pm1Result
from owl.stop import Stop
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import MAX_FAILURES, open_engine
from owl.tasks.events import Notice, Report
from owl.tasks.formatting import rough_duration
from owl.tasks.pm1 import bounds, factors, stage1, stage2
from owl.tasks.pm1.background_saves import BackgroundCheckpointer
from owl.tasks.pm1.bounds import Pm1Options
from owl.tasks.pm1.host_check import HostMemoryError
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.powering import Powering
from owl.tasks.pm1.probability import chance
from owl.tasks.pm1.state import State, savefiles

FEATURES = Feature.TRIPLING  # of stage 1's engine
_TIMING_DIVISOR = 200  # stage 1 times up to B1 / this many squarings for its estimate
# Up to this exponent, a GCD takes less time than opening a bank or starting another task, so it is waited for. The wait
# has a limit, because splitting a composite GCD can take longer.
QUICK_GCD_EXPONENT = 500_000
_QUICK_GCD_SECONDS = 3.0
_FIRST_GCD_SHARE = 0.5  # stage 1 has a GCD of its own if that takes at most this share of stage 2's time
_FREE_GCD_EXPONENT = 500_000  # or if the exponent is at most this


def run_pm1(
    assignment: Pm1Assignment,
    options: Pm1Options,
    factory: EngineFactory,
    banks: BankFactory,
    folder: Path,
    report: Report,
    stop: Stop,
) -> Future[Pm1Result] | None:
    """Run P-1 until it is done with the device, and return a future of the result, whose last GCD may still be running.

    Returns None if an optional P-1 is left out. On a stop, it saves and raises Stopped."""
    failures = 0
    while True:
        checkpointer = BackgroundCheckpointer(savefiles(folder, assignment.exponent), report, stop)
        try:
            with closing(checkpointer):
                return _run(assignment, options, factory, banks, checkpointer)
        except HostMemoryError as error:
            failures += 1
            if failures == MAX_FAILURES:
                raise OwlError(f"{error} {failures} times, so that memory is faulty. Savefiles are kept") from error
            report(Notice(f"P-1 goes back to its last savefile: {error}"))
        except OutOfMemoryError as error:
            if not options.optional:
                raise
            report(Notice(f"P-1 is left out: {error}"))
            return None


def _run(
    assignment: Pm1Assignment,
    options: Pm1Options,
    factory: EngineFactory,
    banks: BankFactory,
    checkpointer: Checkpointer[State],
) -> Future[Pm1Result] | None:
    """Choose the bounds and the saved state to start from, and run the task."""
    p, report, saved = assignment.exponent, checkpointer.report, checkpointer.resume()
    planner = cache(partial(Planner, p, banks, options.method))
    wanted = bounds.choose(assignment, options, planner, saved.b1 if saved else 0)
    if wanted is None:
        text = (
            f"P-1 would cost more than it saves, after trial factoring to {bounds.tf_bits(assignment):g} bits and with "
            f"{assignment.tests_saved:g} tests saved; give -B1 to run it all the same"
        )
        report(Notice(text))
        return None
    if p == 2:  # M2 is the base itself
        return _in_background(lambda: Pm1Result(p, wanted.b1, None, ()), p)

    start = stage1.best_start(saved, wanted.b1)
    if saved and start and checkpointer.loaded:
        contents = f"{'part of ' if start.bits_left else ''}stage 1 for B1={start.b1}"
        contents += "".join(f", and stage 2 from {low} to {high}" for low, high in start.ranges)
        report(Notice(f"P-1 goes on from {checkpointer.loaded}, which holds {contents}"))
    b1 = max(wanted.b1, start.b1 if start else 0)
    low = max(b1, (assignment.b2_start or 0) - 1)
    return _Task(assignment, options, factory, banks, checkpointer, planner, b1, low, wanted.b2).run(start)


@dataclass
class _Task:
    """One run of P-1, with its bounds settled."""

    assignment: Pm1Assignment
    options: Pm1Options
    factory: EngineFactory
    banks: BankFactory
    checkpointer: Checkpointer[State]
    planner: Callable[[], Planner]
    b1: int
    low: int  # stage 2 is to cover (low, b2]
    b2: int

    def run(self, state: State | None) -> Future[Pm1Result]:
        """Run both stages from this state, or from the start. Stage 2 is cancelled if stage 1's GCD finds a factor."""
        p, report = self.assignment.exponent, self.checkpointer.report
        covered = self.low
        if state and state.b1 == self.b1:
            _, covered = state.range_at(self.low)
        self.b2 = max(self.b2, covered)
        plan = self.planner().best(covered, self.b2) if covered < self.b2 else None
        offer = self.banks.offer(p) if plan else None
        stage_2_squarings = float(plan.squarings(covered, self.b2)) if plan else 0.0

        def announce(iteration_time: float) -> None:
            report(self._estimate(iteration_time * (stage1.squarings_left(state, self.b1) + stage_2_squarings)))
            if plan:
                report(stage2.plan_notice(plan, covered, self.b2))
                self.banks.prepare(p, plan.filter)

        if state and not state.bits_left and state.b1 == self.b1:
            announce(iteration_time := 0.0)
        else:
            with closing(open_engine(p, partial(self.factory, features=FEATURES), Powering, report)) as recovery:
                iteration_time = schedule.measure_iteration_time(
                    recovery.workspace.engine, recovery.workspace.scratch, self.b1 // _TIMING_DIVISOR
                )
                announce(iteration_time)
                state = stage1.Stage1(recovery, self.checkpointer, iteration_time, self._b2_if_any).run(state, self.b1)

        start_first_gcd = partial(_in_background, partial(self._gcd, state, stage=1), p)
        if not self._b2_if_any:
            return start_first_gcd()
        first_gcd = start_first_gcd() if _first_gcd_pays(p, stage_2_squarings * iteration_time) else None

        def is_cancelled() -> bool:
            return bool(first_gcd and first_gcd.done() and first_gcd.result().factors)

        state = state.for_stage_2(self.low)
        if plan and not is_cancelled():
            needs_plan = self.banks.offer(p) != offer  # as when stage 1's kernels failed, and it took another type
            stage_2 = stage2.Stage2(
                p, state, self.b2, plan, self.options.method, self.banks, self.checkpointer, is_cancelled, needs_plan
            )
            try:
                state = stage_2.run()
            except OutOfMemoryError as error:
                if not self.options.optional:
                    raise
                report(Notice(f"P-1 ends after stage 1: {error}"))  # its GCD may still find a factor
                return first_gcd or start_first_gcd()
        if first_gcd and is_cancelled():
            return first_gcd
        return _in_background(partial(self._last_gcd, state, first_gcd), p)

    @property
    def _b2_if_any(self) -> int | None:
        """B2, or None if there is no stage 2."""
        return self.b2 if self.b2 > self.low else None

    def _estimate(self, seconds: float) -> Notice:
        """Return the log line with the bounds, the chance of a factor and, unless it is 0, the device's time."""
        assignment, options, bits = self.assignment, self.options, bounds.tf_bits(self.assignment)
        sources = {"B1": (assignment.b1, options.b1), "B2": (assignment.b2, options.b2, options.ratio)}
        chosen = tuple(name for name, values in sources.items() if all(value is None for value in values))
        stage_1, skipped, both = chance(assignment.exponent, bits, self.b1, [self.b1, self.low, self.b2])
        text = f"P-1 with B1={self.b1}, " + (f"B2={self.b2}" if self._b2_if_any else "stage 1 only")
        text += f" (owl chose {' and '.join(chosen)})" if chosen else ""
        text += f": {stage_1 + both - skipped:.2%} chance of a factor above {bits:g} bits"
        if seconds:
            text += f"; about {rough_duration(seconds)}"
            if assignment.exponent > _FREE_GCD_EXPONENT and (gcd := factors.gcd_seconds(assignment.exponent)) >= 1:
                text += f", and then {rough_duration(gcd)} for a GCD on the CPU"
        return Notice(text)

    def _last_gcd(self, state: State, first_gcd: Future[Pm1Result] | None) -> Pm1Result:
        """Return the result of stage 2's GCD, or that of stage 1's if it was taken and found a factor.

        So the result is the same whether stage 1's GCD ends in time to cancel stage 2 or not."""
        result = self._gcd(state, stage=2)
        return first_gcd.result() if first_gcd and result.factors and first_gcd.result().factors else result

    def _gcd(self, state: State, stage: int) -> Pm1Result:
        """Take the GCD of this stage, and return the result that it gives."""
        p, known, start = self.assignment.exponent, self.assignment.factors, time.perf_counter()
        multiple, ranges = (state.x - 1, []) if stage == 1 else (state.product, state.ranges)
        found = factors.find(multiple, p, known, state.b1, ranges)
        outcome = ", ".join(map(str, found)) or "no factor"
        self.checkpointer.report(Notice(f"P{stage} GCD: {outcome} ({time.perf_counter() - start:.1f}s)"))
        result = Pm1Result(p, state.b1, None, found, state.words, state.errors, known)
        return result if stage == 1 else _with_stage_2_bounds(result, state)


def _first_gcd_pays(exponent: int, stage_2_seconds: float) -> bool:
    """Return True if a GCD after stage 1 would end in time to save much of stage 2. That is its only use, as the last
    GCD finds its factors too."""
    return exponent <= _FREE_GCD_EXPONENT or factors.gcd_seconds(exponent) <= _FIRST_GCD_SHARE * stage_2_seconds


def _with_stage_2_bounds(result: Pm1Result, state: State) -> Pm1Result:
    """Add what stage 2 has covered to the result.

    The server takes B2 to mean every prime from B1 on, so B2 ends at the first gap. If this task's range lies above a
    gap, it is given apart."""
    _, b2 = state.range_at(state.b1)
    result = replace(result, b2=b2 if b2 > state.b1 else None)
    return replace(result, b2_start=state.low + 1, b2_end=state.high) if state.low > state.b1 else result


def _in_background(work: Callable[[], Pm1Result], exponent: int) -> Future[Pm1Result]:
    """Run `work` in a thread, and return its future. It is a daemon thread, because a GCD cannot be interrupted."""
    future: Future[Pm1Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=run, name="gcd", daemon=True).start()
    if exponent <= QUICK_GCD_EXPONENT:
        wait([future], _QUICK_GCD_SECONDS)
    return future
