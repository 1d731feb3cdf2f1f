"""Resumes a task from its savefiles, saves its progress, and stops it on request."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from owl.errors import OwlError
from owl.stop import Stop, Stopped
from owl.storage.series import SavefileError, Series, State
from owl.tasks import events


@dataclass
class Checkpointer(Generic[State]):
    """Loads and saves the states of one task, and logs what goes wrong with their files."""

    files: Series[State]
    report: events.Report
    stop: Stop
    loaded: Path | None = None  # the file that `resume` loaded
    before_save: Callable[[int], None] = lambda k: None  # saves what belongs with the state of iteration k
    _unsaved_k: int | None = None  # set while the latest save has failed

    @property
    def is_saved(self) -> bool:
        """False while the latest save has failed."""
        return self._unsaved_k is None

    def resume(self, reject: Callable[[State], str | None] = lambda state: None) -> State | None:
        """Return the newest saved state that can be used, or None.

        `reject(state)` returns a reason not to use a state, or None. Each file that is skipped is logged with its
        reason."""
        paths = self.files.newest_first()
        for path in paths:
            self.check_stop()
            try:
                state = self.files.load(path)
                reason = reject(state)
            except SavefileError as error:
                reason = str(error)
            if reason is None:
                self.loaded = path
                return state
            self.files.pass_over(path)
            self.report(events.Notice(f"passes over {path}: {reason}"))
        if paths:
            text = f"has no savefile that loads, and starts again; the files in {self.files.folder} are left there"
            self.report(events.Notice(text))
        return None

    def save(self, state: State, k: int) -> None:
        """Save the state, or log that iteration k could not be saved.

        A failed save does not stop the work, because the next one may succeed."""
        try:
            self.before_save(k)
            self.files.save(state)
            self._unsaved_k = None
        except OSError as error:
            self._unsaved_k = k
            text = f"could not save iteration {k}: {error.strerror or error}; older savefiles are kept"
            self.report(events.Notice(text, errno=error.errno))

    def check_stop(self) -> None:
        """Raise Stopped if a stop was requested. Call it only when all progress has been saved."""
        if self.stop.requested:
            self.fail_if_unsaved()
            raise Stopped

    def fail_if_unsaved(self) -> None:
        """Raise OwlError if the latest save failed, so that ending now does not lose work silently."""
        if not self.is_saved:
            raise OwlError(
                f"{self.files.exponent} ends with iteration {self._unsaved_k} unsaved; older savefiles are kept"
            )
