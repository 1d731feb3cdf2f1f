"""Stage 2, from one check to the next.

No cheap identity covers the product of the terms, but an error in it can only lose a factor, never invent one. So each
stretch between checks has a product of its own, and the saved product takes that in by a multiplication done twice.
Nothing of the pool is saved: it is soon set up again from x, under whatever plan then fits."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from gmpy2 import mpz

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

RETREAT = 0.7  # the share of a failed allocation to plan with next
_PROGRESS_SECONDS = 0.2
# Up to here P-1 may find every factor of M at once, which makes the product 0. Above, a product of 0 is an error.
_TINY_EXPONENT = 1000


def plan_notice(plan: Plan, low: int, high: int) -> Notice:
    """Return the log line that gives the plan's range, method and memory."""
    shape = f", degree {plan.filter.degree}, ring {plan.filter.ring}" if plan.filter else ""
    return Notice(
        f"P-1 stage 2 from {low} to {high} by {plan.method} (D={plan.stride}{shape}): "
        f"{plan.slots} buffers of {memory_size(plan.offer.slot_bytes)}, {memory_size(plan.bytes)} in all"
    )


def set_up(bank: SpectrumBank, plan: Plan, span: Span, check_stop: Callable[[], None]) -> Sweep:
    if isinstance(plan, Polynomial):
        return PolynomialSweep(bank, plan, span, check_stop)
    assert isinstance(plan, Pairing)
    return PairingSweep(bank, plan, span, check_stop)


@dataclass
class Stage2:
    exponent: int
    state: State
    b2: int
    plan: Plan  # the last that was reported
    method: Method | None
    banks: BankFactory
    checkpointer: Checkpointer[State]
    is_dropped: Callable[[], bool]
    above: int = 0
    most_bytes: float = math.inf
    checks_passed: int = 0

    def run(self) -> State:
        """The state that covers B2, unless it is dropped on the way."""
        with closing(Recovery(self._open, lambda bank: bank, self.checkpointer.report)) as recovery:
            recovery.earlier_errors = self.state.errors
            while self._goes_on():
                self._sweep(recovery)
        return self.state

    def _goes_on(self) -> bool:
        if self.state.high >= self.b2 or self.is_dropped():
            return False
        self.checkpointer.check_stop()
        return True

    def _open(self, above: int) -> SpectrumBank:
        with suppress(OutOfMemoryError):  # if no larger size fits the memory, the last one comes again
            Planner(self.exponent, self.banks, self.method, above)
            self.above = above
        while True:
            self.checkpointer.check_stop()
            planner = Planner(self.exponent, self.banks, self.method, self.above, self.most_bytes)
            plan = planner.best(self.state.high, self.b2)
            if plan != self.plan:
                self.plan = plan
                self.checkpointer.report(plan_notice(plan, self.state.high, self.b2))
            try:
                return self.banks.bank(self.exponent, plan.slots, plan.filter, self.above)
            except OutOfMemoryError as error:
                if plan.bytes <= planner.least.bytes:
                    raise OutOfMemoryError(
                        f"not even the least P-1 stage 2 of {self.exponent} can be allocated: {error}. Stage 1 is saved"
                    ) from error
                self.checkpointer.report(Notice(f"plans stage 2 again with less memory: {error}"))
                self.most_bytes = RETREAT * plan.bytes
            except DeviceError as error:  # the convolution has a kernel of its own, which pairing does without
                if self.method or not plan.filter:
                    raise
                self.checkpointer.report(Notice(f"plans stage 2 again by pairing: {error}"))
                self.method = "pairing"

    def _sweep(self, recovery: Recovery[SpectrumBank]) -> None:
        """Set up the pool and go on from the saved state, until the end or a failed check."""
        report, start = self.checkpointer.report, time.monotonic()
        span = Span(self.state.x, self.state.b1, self.state.high, self.state.end_of_gap(self.b2))
        sweep = set_up(recovery.workspace, self.plan, span, self.checkpointer.check_stop)
        recovery.wait()
        report(Notice(f"P2 set up in {time.monotonic() - start:.2f}s"))

        start = shown = time.monotonic()
        for reach in sweep.steps():
            if self.is_dropped():
                return
            if (covered := min(reach, span.high)) <= self.state.high:
                continue
            now = time.monotonic()
            if now - shown >= _PROGRESS_SECONDS:
                shown = now
                report(Progress("P2", covered, self.b2, (now - start) / (covered - self.state.high), recovery.errors))
            if self.checkpointer.stop.requested:
                report(STOPPING)
            elif covered < span.high and now - start < schedule.seconds_between_checks(
                self.checks_passed, recovery.failures
            ):
                continue
            if not (self._check(recovery, sweep, covered, start) and self._goes_on()):
                return
            start = time.monotonic()

    def _check(self, recovery: Recovery[SpectrumBank], sweep: Sweep, covered: int, start: float) -> bool:
        """Saves the state that reaches `covered`, if all is well."""
        recovery.wait()
        swept = time.monotonic()
        # Round-off is all that watches over the terms, so here it fails the check.
        if (product := self._checked_product(sweep)) is None or not recovery.is_healthy():
            recovery.failed(covered, self.state.high)
            return False
        recovery.passed(covered)
        self.checks_passed += 1
        iteration_time = (swept - start) / (covered - self.state.high)
        self.state = replace(self.state, high=covered, product=product, errors=recovery.errors)
        self.state = self.state.for_stage_2(covered)  # joins it to the next range, if it has reached that
        self.checkpointer.save(self.state, covered)
        sweep.restart_product()
        self.checkpointer.report(
            Stage2Checked(covered, self.b2, iteration_time, time.monotonic() - swept, recovery.errors)
        )
        return True

    def _checked_product(self, sweep: Sweep) -> mpz | None:
        bank, spares = sweep.bank, sweep.witnesses()
        found, expected = map(bank.read, spares)
        for spare in spares:
            bank.write(spare, self.state.product)
            bank.multiply(spare, spare, [PRODUCT])
        product, again = map(bank.read, spares)
        # A dead device reads zero, or the same from every slot, and either would pass.
        dead = self.exponent > _TINY_EXPONENT and (found == 0 or product in (0, found))
        return product if found == expected and product == again and not dead else None
