"""Which states of a Lucas-Lehmer test have passed the Jacobi check, in memory and on disk."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gmpy2 import mpz

from owl.errors import OwlError
from owl.gimps.savefiles import LlState
from owl.storage.checkpoints import Checkpoints
from owl.storage.series import BAD_SUFFIX
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.jacobi import JacobiCheck, is_stuck
from owl.tasks.checking.recovery import MAX_FAILURES, Recovery


@dataclass(frozen=True)
class Tally:
    """An LL savefile has no field for it."""

    errors: int


class JacobiHistory:
    """`state` is the newest state, and `_base` the one to go back to: the last that passed, or one from a savefile,
    whose own check comes first. One check runs at a time, on what was the newest state when it began."""

    state: LlState

    def __init__(self, start: mpz, checkpointer: Checkpointer[LlState], recovery: Recovery[Any]) -> None:
        self._checkpointer, self._files, self._recovery = checkpointer, checkpointer.files, recovery
        self._start = LlState(checkpointer.files.exponent, 0, start)
        self._tallies = Checkpoints(checkpointer.files.folder, checkpointer.files.exponent, "errors", Tally)
        recovery.earlier_errors = (self._tallies.newest() or Tally(0)).errors
        self._running: tuple[LlState, JacobiCheck] | None = None
        self._unproven: list[int] = []  # each k saved since the base
        self._deaths = 0  # of checks, in a row
        self._resume()

    @property
    def is_settled(self) -> bool:
        return self._base_passed and self.state is self._base

    def add(self, state: LlState) -> None:
        self.state = state
        self._unproven.append(state.k)
        self._checkpointer.save(state, state.k)

    def failed(self, k: int) -> None:
        """The work from `state` to k is lost."""
        try:
            self._recovery.failed(k, self.state.k)
        finally:
            self._save_tally()

    def settle(self, last: bool = False) -> bool:
        """Act on a check that has ended, and start the next; it never waits. Returns False if `state` went back.
        If no state will follow, `last` spares the check of an earlier one."""
        while not self.is_settled:
            due = self.state if self._base_passed else self._base
            if last and self._running and self._running[0] is not due:
                self.close()
            if not self._running:
                self._running = due, JacobiCheck(due.residue, due.exponent)
                self._files.protected.add(self._files.path(due.k))
            state, check = self._running
            if not check.done:
                break
            self.close()
            if check.verdict is None:
                self._count_death()
            elif check.verdict:
                self._accept(state)
            else:
                self._reject(state)
                return False
        return True

    def close(self) -> None:
        if self._running:
            self._running[1].close()
            self._running = None

    def _resume(self, below: int | None = None) -> None:
        def objection(state: LlState) -> str | None:
            if below is not None and state.k >= below:
                return "it fails the Jacobi check"
            return "its residue is 2 or -2" if is_stuck(state.residue, state.exponent) else None

        saved = self._checkpointer.resume(objection)
        self.state = self._base = saved or self._start
        self._base_passed, self._recovery.stale = saved is None, True
        self._files.protected = set(self._files.newest_first())  # until a later state is known to be sound

    def _accept(self, state: LlState) -> None:
        self._base, self._base_passed, self._deaths = state, True, 0
        self._unproven = [k for k in self._unproven if k > state.k]
        if (path := self._files.path(state.k)).exists():
            self._files.protected = {path}
        self._recovery.passed(state.k)
        self._checkpointer.report(events.Notice(f"Jacobi check passed at iteration {state.k}"))

    def _reject(self, state: LlState) -> None:
        while self._unproven:
            with suppress(OSError):
                self._files.path(self._unproven.pop()).unlink()
        self.state = self._base
        if state is not self._base:
            self.failed(state.k)
            return
        self._recovery.earlier_errors += 1
        self._save_tally()
        loaded = self._checkpointer.loaded
        self._resume(below=state.k)
        if loaded:
            with suppress(OSError):  # or each restart would go on from it again
                loaded.rename(loaded.with_name(loaded.name + BAD_SUFFIX))

    def _count_death(self) -> None:
        self._deaths += 1
        if self._deaths == MAX_FAILURES:
            raise OwlError(
                "the process of the Jacobi check keeps dying, perhaps for lack of memory. Savefiles are kept"
            )

    def _save_tally(self) -> None:
        with suppress(OSError):
            self._tallies.save(Tally(self._recovery.errors))
