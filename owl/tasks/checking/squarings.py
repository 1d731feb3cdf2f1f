"""Runs a long sequence of squarings with checks and savefiles: the core of a PRP test, a Cert and a proof's
verification.

The last state saved is at the last whole block before the end. So any program that resumes from it still computes the
final residue itself, and a restart at the very end repeats only one block."""

import time
from dataclasses import replace
from typing import Protocol

from gmpy2 import mpz

from owl.arithmetic.exact import rotate
from owl.gimps.savefiles import PrpState
from owl.tasks import events
from owl.tasks.checking import iteration_number, schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import Chain, Verified, res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.checking.restore import restore
from owl.tasks.checking.schedule import CheckIntervals, IterationLimit, Options
from owl.tasks.shifts import Shift


class ResidueSink(Protocol):
    """Collects x[k] at chosen iterations, as a proof needs. After a failed check it gets some of them again."""

    def points(self, after: int, up_to: int) -> list[int]:
        """Return the iterations in (after, up_to] whose residues it wants, in ascending order."""

    def take(self, k: int, residue: mpz) -> None:
        """Accept x[k]."""

    def flush(self) -> None:
        """Store all residues taken so far. It is called before each save, after which they will not come again."""


class Squarings:
    """Computes base^(2^total), starting from the newest saved state that fits.

    `state` is the last verified state. It is kept on the host, unshifted, and the device works on from it."""

    state: PrpState

    def __init__(
        self,
        stage: str,
        base: mpz,
        total: int,
        options: Options,
        recovery: Recovery[Chain],
        checkpointer: Checkpointer[PrpState],
    ) -> None:
        self._base, self._total, self._options = base, total, options
        self._recovery, self._checkpointer, self._report = recovery, checkpointer, checkpointer.report
        self._intervals = CheckIntervals(
            stage, total, options.check_every, recovery, checkpointer.report, checkpointer.stop
        )
        self._sink: ResidueSink | None = None
        self._shift = Shift(recovery.exponent)
        self._first_residue = base  # the x of the state that this run starts from
        recovery.reset_failure_streak()
        if checkpointer.resume(self._load) is None:
            self._start_afresh()
        self._report(events.Began(stage, self.state.k, total, self.state.block, self.state.res64, checkpointer.loaded))

    def run(self, sink: ResidueSink | None = None, shift: Shift | None = None) -> mpz | IterationLimit:
        """Return the final residue, or IterationLimit if -iters ends the run first. On a stop, save and raise
        Stopped."""
        self._sink = sink
        if shift and shift.start:
            self._use_shift(shift)
        goal, block = self._options.goal(self.state.k, self._total), self.state.block
        last_saved_k = min(goal, self._total - 1) // block * block
        while self.state.k < last_saved_k:
            self._checkpointer.check_stop()
            self._advance(last_saved_k)
        if goal == self._total:
            return self._residue_at(goal)
        limit = IterationLimit(goal, self.state.res64 if goal == self.state.k else res64(self._residue_at(goal)))
        self._checkpointer.fail_if_unsaved()
        return limit

    def _start_afresh(self) -> None:
        chain = self._recovery.workspace
        block = self._options.new_block(self._total, chain.engine, chain.scratch)
        self.state = PrpState(chain.engine.exponent, k=0, block=block, check=mpz(1), res64=res64(self._base))
        # These writes need no test of their own: the first check covers them.
        chain.engine.write(chain.x, self._base)
        chain.engine.write(chain.check, 1)
        self._recovery.needs_reload = False

    def _use_shift(self, shift: Shift) -> None:
        """Shift the state that the device holds. The next check covers these writes."""
        self._shift, chain, state = shift, self._recovery.workspace, self.state
        chain.engine.write(chain.x, shift.apply(self._first_residue, state.k))
        chain.engine.write(chain.check, self._shifted_check(state))

    def _shifted_check(self, state: PrpState) -> mpz:
        return rotate(state.check, self._shift.of_check(state.k, state.block), state.exponent)

    def _load(self, state: PrpState) -> str | None:
        """Load a saved state into the device. Return None, or the reason why the state cannot be used."""
        if state.k >= self._total:
            return f"it lies beyond the {self._total} squarings that are asked for"
        recovery = self._recovery
        if (residue := restore(state, recovery, self._base)) is None:
            return "its residue does not match its header"
        recovery.needs_reload = False
        if reason := iteration_number.objection(state, self._checkpointer, recovery):
            return reason
        self.state, self._first_residue, recovery.earlier_errors = state, residue, state.errors
        recovery.reset_failure_streak()
        return None

    def _restore(self, state: PrpState) -> int:
        """Load the state into the device, and return the res64 that the device computes for it."""
        x = self._recovery.workspace.restore(self._shifted_check(state), state.block, self._shift.apply(self._base, 0))
        return res64(self._shift.undo(x, state.k))

    def _verify(self, k: int) -> Verified | None:
        """Return the unshifted state at k, the end of a block, or None if it fails Gerbicz's check."""
        shift, block = self._shift, self.state.block
        if not (found := self._recovery.workspace.verify(block, shift.apply(self._base, 0))):
            return None
        return Verified(rotate(found.check, -shift.of_check(k, block), shift.exponent), shift.undo(found.residue, k))

    def _reload_if_needed(self) -> None:
        """Load `state` into the device if the engine has been replaced."""
        while self._recovery.needs_reload:
            self._checkpointer.check_stop()
            if self._restore(self.state) == self.state.res64:
                self._recovery.needs_reload = False
            else:
                self._recovery.failed(self.state.k, self.state.k)

    def _advance(self, limit: int) -> None:
        """Run to the next check, and save the new state if it passes."""
        self._reload_if_needed()
        recovery, state, start = self._recovery, self.state, time.perf_counter()
        k, iteration_time = self._intervals.run(state.k, limit, state.block, self._run_in_block)
        squared = time.perf_counter()
        if not (verified := self._verify(k)):
            recovery.failed(k, state.k)
            return
        if self._sink:
            self._sink.flush()
        seconds, low_bits = schedule.seconds_so_far(state, iteration_time, start), res64(verified.residue)
        self.state = replace(state, k=k, check=verified.check, res64=low_bits, errors=recovery.errors, seconds=seconds)
        self._checkpointer.save(self.state, k)
        self._passed(k, verified.residue, iteration_time, squared)
        recovery.move_up_if_needed()

    def _run_in_block(self, k: int, times: int) -> None:
        """Begin a block at k and do its first `times` squarings, handing the sink the residues that it wants."""
        chain, end = self._recovery.workspace, k + times
        chain.begin_block()
        if self._sink:
            for point in self._sink.points(k, end):
                chain.square(point - k)
                self._sink.take(point, self._shift.undo(chain.read(), point))
                k = point
        chain.square(end - k)

    def _residue_at(self, goal: int) -> mpz:
        """Return the verified x[goal], for a goal within the next block. The block is run to its end for the check, but
        not saved."""
        recovery, k, block = self._recovery, self.state.k, self.state.block

        def attempt(_: Chain) -> tuple[mpz, float, float] | None:
            self._checkpointer.check_stop()
            self._reload_if_needed()
            chain, start = recovery.workspace, time.perf_counter()
            self._run_in_block(k, goal - k - 1)
            recovery.wait()
            reading = time.perf_counter()
            residue = chain.square_and_read()
            start += time.perf_counter() - reading
            chain.square(k + block - goal)
            recovery.wait()
            squared = time.perf_counter()
            if residue is None or not self._verify(k + block):
                return None
            return self._shift.undo(residue, goal), (squared - start) / (block - 1), squared

        residue, iteration_time, squared = recovery.retry(attempt, goal, k)
        self._passed(goal, residue, iteration_time, squared)
        return residue

    def _passed(self, k: int, residue: mpz, iteration_time: float, check_start: float) -> None:
        """Record and log a check that has passed."""
        self._recovery.passed(k)
        self._intervals.checks_passed += 1
        stage, seconds = self._intervals.stage, time.perf_counter() - check_start
        self._report(
            events.Checked(stage, k, self._total, res64(residue), iteration_time, seconds, self._recovery.errors)
        )
