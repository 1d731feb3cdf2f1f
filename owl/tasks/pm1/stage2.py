"""Runs stage 2, with its checks and saves. The arithmetic is in `sweep.py`.

The bank's checksum covers every product. The bank is not saved: it is quickly set up again from x, under any plan that
fits."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from owl.arithmetic.spectrum_bank import BankFactory, SpectrumBank
from owl.errors import DeviceError, OutOfMemoryError
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import Recovery
from owl.tasks.events import STOPPING, Notice, Progress, Stage2Checked
from owl.tasks.formatting import memory_size
from owl.tasks.pm1.pairing import PairingSweep
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.plans import Method, Pairing, Plan, Polynomial
from owl.tasks.pm1.polynomial import PolynomialSweep
from owl.tasks.pm1.state import State
from owl.tasks.pm1.sweep import PRODUCT, Span, Sweep

_RETRY_SHARE = 0.7  # after a failed allocation, plan again with this share of its size
_PROGRESS_SECONDS = 0.2


def plan_notice(plan: Plan, low: int, high: int) -> Notice:
    """Return the log line that gives the plan's range, method and memory."""
    shape = f", degree {plan.filter.degree}, ring {plan.filter.ring}" if plan.filter else ""
    shape += f", in {plan.filter.number_type}" if plan.filter and plan.filter.number_type else ""
    return Notice(
        f"P-1 stage 2 from {low} to {high} by {plan.method} (D={plan.stride}{shape}): "
        f"{plan.slots} buffers of {memory_size(plan.offer.slot_bytes)}, {memory_size(plan.bytes)} in all"
    )


def set_up(bank: SpectrumBank, plan: Plan, span: Span, check_stop: Callable[[], None]) -> Sweep:
    """Fill the bank for the plan's method, and return its sweep."""
    if isinstance(plan, Polynomial):
        return PolynomialSweep(bank, plan, span, check_stop)
    assert isinstance(plan, Pairing)
    return PairingSweep(bank, plan, span, check_stop)


@dataclass
class Stage2:
    """Takes a state from `State.for_stage_2` up to B2."""

    exponent: int
    state: State
    b2: int
    plan: Plan  # the one that was last logged
    method: Method | None
    banks: BankFactory
    checkpointer: Checkpointer[State]
    is_cancelled: Callable[[], bool]
    needs_plan: bool = False  # if not, the next bank takes `plan` as it is
    above: int = 0  # the bank's FFT must be longer than this
    max_bytes: float = math.inf
    checks_passed: int = 0

    def run(self) -> State:
        """Return the state that reaches B2, or the latest one if `is_cancelled()` becomes true."""
        with closing(Recovery(self._open, lambda bank: bank, self.checkpointer.report)) as recovery:
            recovery.earlier_errors = self.state.errors
            while self._should_continue():
                self._sweep(recovery)
        return self.state

    def _should_continue(self) -> bool:
        """Return True if there is more to do. Raises Stopped if a stop was requested."""
        if self.state.high >= self.b2 or self.is_cancelled():
            return False
        self.checkpointer.check_stop()
        return True

    def _open(self, above: int) -> SpectrumBank:
        """Open a bank for the rest of stage 2. If that fails, plan again with less memory, or by pairing."""
        if above != self.above:
            with suppress(OutOfMemoryError):  # if no larger FFT fits the memory, keep the present size
                Planner(self.exponent, self.banks, self.method, above)
                self.above = above
        while True:
            self.checkpointer.check_stop()
            if self.needs_plan and (plan := self._planner().best(self.state.high, self.b2)) != self.plan:
                self.plan = plan
                self.checkpointer.report(plan_notice(plan, self.state.high, self.b2))
            plan, self.needs_plan = self.plan, True
            try:
                return self.banks.bank(self.exponent, plan.slots, plan.filter, self.above)
            except OutOfMemoryError as error:
                if plan.bytes <= self._planner().smallest.bytes:
                    raise OutOfMemoryError(
                        f"not even the least P-1 stage 2 of {self.exponent} can be allocated: {error}. Stage 1 is saved"
                    ) from error
                self.checkpointer.report(Notice(f"plans stage 2 again with less memory: {error}"))
                self.max_bytes = _RETRY_SHARE * plan.bytes
            except DeviceError as error:  # pairing does not need the convolution's kernel
                if self.method or not plan.filter:
                    raise
                self.checkpointer.report(Notice(f"plans stage 2 again by pairing: {error}"))
                self.method = "pairing"

    def _planner(self) -> Planner:
        return Planner(self.exponent, self.banks, self.method, self.above, self.max_bytes)

    def _sweep(self, recovery: Recovery[SpectrumBank]) -> None:
        """Set up the bank and work on from `state`, until B2, a range that is already covered, or a new bank."""
        report, start = self.checkpointer.report, time.perf_counter()
        span = Span(self.state.x, self.state.b1, self.state.high, self.state.end_of_gap(self.b2))
        sweep = set_up(recovery.workspace, self.plan, span, self.checkpointer.check_stop)
        sweep.bank.write(PRODUCT, self.state.product)
        recovery.needs_reload = False
        recovery.wait()
        report(Notice(f"P2 set up in {time.perf_counter() - start:.2f}s"))

        start = last_progress = time.perf_counter()
        for reach in sweep.steps():
            if self.is_cancelled():
                return
            if (covered := min(reach, span.high)) <= self.state.high:
                continue
            now = time.perf_counter()
            if now - last_progress >= _PROGRESS_SECONDS:
                last_progress = now
                report(Progress("P2", covered, self.b2, (now - start) / (covered - self.state.high), recovery.errors))
            if self.checkpointer.stop.requested:
                report(STOPPING)
            elif covered < span.high and now - start < schedule.seconds_between_checks(
                self.checks_passed, recovery.failures
            ):
                continue
            if not (self._check(recovery, covered, start) and self._should_continue()):
                return
            recovery.move_up_if_needed()
            if recovery.needs_reload:
                return
            start = time.perf_counter()

    def _check(self, recovery: Recovery[SpectrumBank], covered: int, start: float) -> bool:
        """Check the work up to `covered`, which began at the time `start`. If it passes, save it and return True."""
        recovery.wait()
        swept, product = time.perf_counter(), recovery.workspace.read(PRODUCT)
        if not recovery.passes_checksum():
            recovery.failed(covered, self.state.high)
            return False
        recovery.passed(covered)
        self.checks_passed += 1
        iteration_time = (swept - start) / (covered - self.state.high)
        self.state = replace(self.state, high=covered, product=product, errors=recovery.errors)
        self.state = self.state.for_stage_2(covered)  # joins it to the next range, if it has reached that
        self.checkpointer.save(self.state, covered)
        self.checkpointer.report(
            Stage2Checked(covered, self.b2, iteration_time, time.perf_counter() - swept, recovery.errors)
        )
        return True
