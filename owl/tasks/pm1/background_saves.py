"""Saves P-1's states in a thread, so that the device does not wait for the disk."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from owl.tasks.pm1.host_check import CheckingCheckpointer
from owl.tasks.pm1.state import State

LARGE_EXPONENT = 500_000  # up to here a save is quick, and needs no thread


@dataclass
class BackgroundCheckpointer(CheckingCheckpointer):
    """Has at most one save under way. Close it before the task ends, in whatever way."""

    _saving: Future[None] | None = None

    def save(self, state: State, k: int) -> None:
        """Wait for the last save, and start this one."""
        if self.files.exponent <= LARGE_EXPONENT:
            super().save(state, k)
            return
        self._wait()
        thread = ThreadPoolExecutor(1, "save")
        self._saving = thread.submit(super().save, state, k)
        thread.shutdown(wait=False)

    def _wait(self) -> None:
        """Wait until the last save has ended, and raise what it has raised."""
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def close(self) -> None:
        self._wait()

    def fail_if_unsaved(self) -> None:
        self._wait()
        super().fail_if_unsaved()
