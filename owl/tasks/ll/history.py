"""Keeps the saved states of a Lucas-Lehmer test, and gives the Jacobi check to those that the checksum cannot vouch
for: one that was loaded, which another program may have computed, and the last, which has been through the host."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmpy2 import mpz

from owl.errors import OwlError
from owl.gimps.savefiles import LlState
from owl.storage import durable
from owl.storage.checkpoints import Checkpoints
from owl.storage.series import BAD_SUFFIX
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.jacobi import JacobiCheck, is_stuck
from owl.tasks.checking.recovery import MAX_FAILURES, Recovery

START = mpz(4)


@dataclass(frozen=True)
class ErrorCounts:
    """The failed checks of a test. They have a checkpoint of their own, as an LL savefile has no field for them."""

    errors: int = 0  # of checks that miss some errors, so that the test may hold another: Jacobi's, and all of 0.1.0's
    repaired: int = 0  # of the checksum


def error_counts(folder: Path, exponent: int) -> Checkpoints[ErrorCounts]:
    """Return the series of files `<p>-<n>.errors`."""
    return Checkpoints(folder, exponent, "errors", ErrorCounts)


class History:
    """Loads and saves the states of a test. `state` is the newest.

    The device does not wait for the check of a loaded state. Every later state has the same Jacobi symbol, so one that
    is saved meanwhile will pass or fail alike when it is loaded in turn. The older files stay until one has passed."""

    state: LlState

    def __init__(self, checkpointer: Checkpointer[LlState], recovery: Recovery[Any]) -> None:
        self._checkpointer, self._files, self._recovery = checkpointer, checkpointer.files, recovery
        self._counts_files = error_counts(checkpointer.files.folder, checkpointer.files.exponent)
        self._saved_counts = counts = self._counts_files.newest() or ErrorCounts()
        self.jacobi_errors, recovery.earlier_errors = counts.errors, counts.errors + counts.repaired
        self._check: JacobiCheck | None = None
        self._crashes = 0  # of its process
        self._below = math.inf  # after a failed check, only a state before this iteration is loaded
        self._resume()

    @property
    def is_checking(self) -> bool:
        return self._check is not None

    def add(self, state: LlState) -> None:
        """Save a state that has passed the checksum."""
        self.state = state
        self._checkpointer.save(state, state.k)
        if self._check:
            self._saved_meanwhile.append(state.k)

    def check_last(self) -> bool:
        """Begin the check of `state` and return True, unless it has had one. No other may be running."""
        if self.state is not self._checked:
            self._begin_check(self._files.path(self.state.k))
        return self.is_checking

    def poll(self) -> bool:
        """Act on a check that has ended, without waiting. Return False if `state` was replaced by an older one."""
        if not self._check or not self._check.done:
            return True
        verdict, state = self._check.verdict, self._checked
        self.close()
        if verdict is None:
            self._begin_again()
        elif verdict and not is_stuck(state.residue, state.exponent):
            self._files.protected = set()
            self._checkpointer.report(events.Notice(f"Jacobi check passed at iteration {state.k}"))
        else:
            self._go_back()
            return False
        return True

    def save_counts(self) -> None:
        """Save the counts of errors if they have changed, and if the disk has room."""
        with suppress(OSError):
            self.write_counts()

    def write_counts(self) -> None:
        """Save the counts of errors if they have changed, or raise OSError."""
        counts = ErrorCounts(self.jacobi_errors, self._recovery.errors - self.jacobi_errors)
        if counts != self._saved_counts:
            self._counts_files.save(counts)
            self._saved_counts = counts

    def close(self) -> None:
        """Abandon the running check, if there is one."""
        if self._check:
            self._check.close()
            self._check = None

    def _resume(self) -> None:
        """Load the newest usable savefile and begin its check, or else start the test."""

        def reject(state: LlState) -> str | None:
            if state.k >= self._below:
                return "it fails the Jacobi check, or leads to a state that does"
            return "its residue is 2 or -2" if is_stuck(state.residue, state.exponent) else None

        saved = self._checkpointer.resume(reject)
        self.state = self._checked = saved or LlState(self._files.exponent, 0, START)
        self._recovery.needs_reload = True
        if saved and self._checkpointer.loaded:
            self._files.protected = set(self._files.newest_first())
            self._begin_check(self._checkpointer.loaded)

    def _begin_check(self, path: Path) -> None:
        self._checked, self._checked_path = self.state, path
        self._saved_meanwhile: list[int] = []
        self._check = JacobiCheck(self.state.residue, self.state.exponent)

    def _begin_again(self) -> None:
        self._crashes += 1
        if self._crashes == MAX_FAILURES:
            raise OwlError(
                "the process of the Jacobi check keeps dying, perhaps for lack of memory. Savefiles are kept"
            )
        self._check = JacobiCheck(self._checked.residue, self._checked.exponent)

    def _go_back(self) -> None:
        """Discard the state that has failed and those that came from it, and resume from an older one. Each failure
        goes back further than the last, as a wrong state may pass the check itself and lead to 2 or -2."""
        if self._below == 0:
            raise OwlError(f"the test of {self._files.exponent} fails the Jacobi check again: this computer is faulty")
        self.jacobi_errors += 1
        self._recovery.earlier_errors += 1
        self.save_counts()
        for k in reversed(self._saved_meanwhile):
            with suppress(OSError):
                durable.remove(self._files.path(k))
        failed, self._below = self._checked_path, min(self._below, self._checked.k)
        self._resume()
        self._below = self.state.k
        with suppress(OSError):  # or else each restart would resume from it again
            durable.move(failed, failed.with_name(failed.name + BAD_SUFFIX))
