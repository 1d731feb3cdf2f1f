"""How every kind of work resumes, saves and stops."""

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
    files: Series[State]
    report: events.Report
    stop: Stop
    loaded: Path | None = None  # the file that `resume` took
    _unsaved_k: int | None = None

    def resume(self, objection: Callable[[State], str | None] = lambda state: None) -> State | None:
        """The newest state that loads and meets no objection. Each file passed over is named, with the reason."""
        paths = self.files.newest_first()
        for path in paths:
            self.check_stop()
            try:
                state = self.files.load(path)
                reason = objection(state)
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
        """A full disk does not stop the work, for the next save may succeed. k tells the user how far it has come."""
        try:
            self.files.save(state)
            self._unsaved_k = None
        except OSError as error:
            self._unsaved_k = k
            self.report(
                events.Notice(f"could not save iteration {k}: {error.strerror or error}; older savefiles are kept")
            )

    def check_stop(self) -> None:
        """Call it where all that is worth keeping has been saved."""
        if self.stop.requested:
            self.fail_if_unsaved()
            raise Stopped

    def fail_if_unsaved(self) -> None:
        if self._unsaved_k is not None:
            raise OwlError(
                f"{self.files.exponent} ends with iteration {self._unsaved_k} unsaved; older savefiles are kept"
            )
