"""Tracks which states of a Lucas-Lehmer test have passed the Jacobi check, and rolls back when one fails."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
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
class ErrorCount:
    """The failed checks of a test. It has a checkpoint of its own, as an LL savefile has no field for it."""

    errors: int


def error_counts(folder: Path, exponent: int) -> Checkpoints[ErrorCount]:
    """Return the series of files `<p>-<n>.errors`."""
    return Checkpoints(folder, exponent, "errors", ErrorCount)


class JacobiHistory:
    """Saves the states of a test, and runs the Jacobi check on them in the background.

    `state` is the newest state. `_base` is the one to roll back to: the last that passed, or the one loaded from a
    savefile, which is checked before any other. One check runs at a time, so of the states added meanwhile only the
    newest is checked."""

    state: LlState

    def __init__(self, start: mpz, checkpointer: Checkpointer[LlState], recovery: Recovery[Any]) -> None:
        self._checkpointer, self._files, self._recovery = checkpointer, checkpointer.files, recovery
        self._start = LlState(checkpointer.files.exponent, 0, start)
        self._error_counts = error_counts(checkpointer.files.folder, checkpointer.files.exponent)
        recovery.earlier_errors = (self._error_counts.newest() or ErrorCount(0)).errors
        self._running: tuple[LlState, JacobiCheck] | None = None
        self._unchecked: list[int] = []  # the k of each state saved since the base
        self._crashes = 0  # of the child process, in a row
        self._resume()

    @property
    def all_passed(self) -> bool:
        """Whether the newest state has passed."""
        return self._base_passed and self.state is self._base

    def add(self, state: LlState) -> None:
        """Save a new state, which has not had its Jacobi check yet."""
        self.state = state
        self._unchecked.append(state.k)
        self._checkpointer.save(state, state.k)

    def failed(self, k: int) -> None:
        """Count an error at k. The work since `state` will be repeated."""
        try:
            self._recovery.failed(k, self.state.k)
        finally:
            self._save_error_count()

    def poll(self, last: bool = False) -> bool:
        """Act on a finished check and start the next, without waiting. Return False if `state` was rolled back.

        `last` says that no state will follow, so a running check of an earlier state is abandoned."""
        while not self.all_passed:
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
                self._count_crash()
            elif check.verdict:
                self._accept(state)
            else:
                self._reject(state)
                return False
        return True

    def close(self) -> None:
        """Abandon the running check, if there is one."""
        if self._running:
            self._running[1].close()
            self._running = None

    def _resume(self, below: int | None = None) -> None:
        """Load the newest usable savefile, of those before iteration `below` if that is given."""

        def reject(state: LlState) -> str | None:
            if below is not None and state.k >= below:
                return "it fails the Jacobi check"
            return "its residue is 2 or -2" if is_stuck(state.residue, state.exponent) else None

        saved = self._checkpointer.resume(reject)
        self.state = self._base = saved or self._start
        self._base_passed, self._recovery.needs_reload = saved is None, True
        self._files.protected = set(self._files.newest_first())  # until a later state has passed

    def _accept(self, state: LlState) -> None:
        """Make a state that has passed the new base, and protect its savefile from deletion."""
        self._base, self._base_passed, self._crashes = state, True, 0
        self._unchecked = [k for k in self._unchecked if k > state.k]
        if (path := self._files.path(state.k)).exists():
            self._files.protected = {path}
        self._recovery.passed(state.k)
        self._checkpointer.report(events.Notice(f"Jacobi check passed at iteration {state.k}"))

    def _reject(self, state: LlState) -> None:
        """Delete the savefiles since the base and roll back to it, or to an older savefile if the base itself
        failed."""
        while self._unchecked:
            with suppress(OSError):
                self._files.path(self._unchecked.pop()).unlink()
        self.state = self._base
        if state is not self._base:
            self.failed(state.k)
            return
        self._recovery.earlier_errors += 1
        self._save_error_count()
        loaded = self._checkpointer.loaded
        self._resume(below=state.k)
        if loaded:
            with suppress(OSError):  # or else each restart would resume from it again
                loaded.rename(loaded.with_name(loaded.name + BAD_SUFFIX))

    def _count_crash(self) -> None:
        self._crashes += 1
        if self._crashes == MAX_FAILURES:
            raise OwlError(
                "the process of the Jacobi check keeps dying, perhaps for lack of memory. Savefiles are kept"
            )

    def _save_error_count(self) -> None:
        with suppress(OSError):
            self._error_counts.save(ErrorCount(self._recovery.errors))
