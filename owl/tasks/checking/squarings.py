"""A long run of squarings that is checked, saved and resumed: the body of a PRP test, a Cert and a verification.

Saved states end with the last whole block below the total. So whatever program resumes one still comes by the final
residue, and a restart at the very end has one block to redo."""

import time
from dataclasses import replace
from typing import Protocol

from gmpy2 import mpz

from owl.gimps.savefiles import PrpState
from owl.tasks import events
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import Chain, res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.checking.schedule import CheckIntervals, IterationLimit, Options


class ResidueSink(Protocol):
    """Wants x[k] at certain points. After a failed check it is given them again."""

    def points(self, after: int, up_to: int) -> list[int]: ...

    def take(self, k: int, residue: mpz) -> None: ...

    def flush(self) -> None:
        """A state is about to be saved, and no point behind it will come again."""


class Squarings:
    """From `base` to base^(2^total). It starts from the newest saved state that fits. `state`, the last verified one,
    is held on the host, and the guard's chain works onward from it."""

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
        self._stretches = CheckIntervals(
            stage, total, options.check_every, recovery, checkpointer.report, checkpointer.stop
        )
        self._witness: ResidueSink | None = None
        recovery.reset_failure_streak()
        if checkpointer.resume(self._take_up) is None:
            self._start()
        self._report(events.Began(stage, self.state.k, total, self.state.block, self.state.res64, checkpointer.loaded))

    def run(self, witness: ResidueSink | None = None) -> mpz | IterationLimit:
        """The final residue. Raises Stopped, with its progress saved, if asked to stop."""
        self._witness = witness
        goal, block = self._options.goal(self.state.k, self._total), self.state.block
        last_saved_k = min(goal, self._total - 1) // block * block
        while self.state.k < last_saved_k:
            self._checkpointer.check_stop()
            self._advance(last_saved_k)
        if goal == self._total:
            return self._reach(goal)
        paused = IterationLimit(goal, self.state.res64 if goal == self.state.k else res64(self._reach(goal)))
        self._checkpointer.fail_if_unsaved()
        return paused

    def _start(self) -> None:
        chain, options = self._recovery.workspace, self._options
        block = options.block or schedule.choose_block(
            self._total, schedule.measure_iteration_time(chain.engine, chain.scratch), options.check_every
        )
        self.state = PrpState(chain.engine.exponent, k=0, block=block, check=mpz(1), res64=res64(self._base))
        # No check has failed yet, so plain writes will do: the first check vouches for them.
        chain.engine.write(chain.x, self._base)
        chain.engine.write(chain.check, 1)
        self._recovery.stale = False

    def _take_up(self, state: PrpState) -> str | None:
        """Or say why not. The state is to blame for a wrong res64, and not the device, only if the same wrong
        residue comes from two machines with no other sign of trouble."""
        if state.k >= self._total:
            return f"it lies beyond the {self._total} squarings that are asked for"
        recovery, last_found = self._recovery, None
        while (found := self._restore(state)) != state.res64:
            looks_sound = found != 0 and recovery.is_healthy()
            if looks_sound and found == last_found:
                return "its residue does not match its header"
            if not looks_sound or last_found is not None:
                recovery.failed(state.k, state.k)
            else:
                recovery.renew()
            last_found = found
        self.state, recovery.stale, recovery.earlier_errors = state, False, state.errors
        recovery.reset_failure_streak()
        return None

    def _restore(self, state: PrpState) -> int:
        return res64(self._recovery.workspace.restore(state.check, state.block, self._base))

    def _go_back_if_stale(self) -> None:
        while self._recovery.stale:
            self._checkpointer.check_stop()
            if self._restore(self.state) == self.state.res64:
                self._recovery.stale = False
            else:
                self._recovery.failed(self.state.k, self.state.k)

    def _advance(self, limit: int) -> None:
        """Run one stretch, and save the new state if it passes."""
        self._go_back_if_stale()
        recovery, state, start = self._recovery, self.state, time.monotonic()
        k, iteration_time = self._stretches.run(state.k, limit, state.block, self._begin_block)
        squared = time.monotonic()
        if not (verified := recovery.workspace.verify(state.block, self._base)):
            recovery.failed(k, state.k)
            return
        if self._witness:
            self._witness.flush()
        seconds, low_bits = schedule.seconds_so_far(state, iteration_time, start), res64(verified.residue)
        self.state = replace(state, k=k, check=verified.check, res64=low_bits, errors=recovery.errors, seconds=seconds)
        self._checkpointer.save(self.state, k)
        self._passed(k, verified.residue, iteration_time, squared)
        recovery.move_up_if_needed()

    def _begin_block(self, k: int, times: int) -> None:
        """x[k] becomes x[k + times]."""
        chain, end = self._recovery.workspace, k + times
        chain.begin_block()
        if self._witness:
            for point in self._witness.points(k, end):
                chain.square(point - k)
                self._witness.take(point, chain.read())
                k = point
        chain.square(end - k)

    def _reach(self, goal: int) -> mpz:
        """x[goal], verified, for a goal within the next block. That block is run to its end, but not kept."""
        recovery, k, block = self._recovery, self.state.k, self.state.block

        def attempt(_: Chain) -> tuple[mpz, float, float] | None:
            self._checkpointer.check_stop()
            self._go_back_if_stale()
            chain, start = recovery.workspace, time.monotonic()
            self._begin_block(k, goal - k - 1)
            recovery.wait()
            reading = time.monotonic()
            residue = chain.square_and_read()
            start += time.monotonic() - reading
            chain.square(k + block - goal)
            recovery.wait()
            squared = time.monotonic()
            if residue is None or not chain.verify(block, self._base):
                return None
            return residue, (squared - start) / (block - 1), squared

        residue, iteration_time, squared = recovery.retry(attempt, goal, k)
        self._passed(goal, residue, iteration_time, squared)
        return residue

    def _passed(self, k: int, residue: mpz, iteration_time: float, check_start: float) -> None:
        self._recovery.passed(k)
        self._stretches.checks_passed += 1
        stage, seconds = self._stretches.stage, time.monotonic() - check_start
        self._report(
            events.Checked(stage, k, self._total, res64(residue), iteration_time, seconds, self._recovery.errors)
        )
