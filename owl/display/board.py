"""Tracks the progress of each job, for the screen, the status file, and a line in a log that has gone quiet."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from owl.display import snapshot
from owl.display.console import into
from owl.display.lines import summary
from owl.display.screen import SCREEN
from owl.display.snapshot import Entry, Snapshot
from owl.tasks.events import Progress

SNAPSHOT_SECONDS = 2.0  # between ticks of the background thread
# AutoPrimeNet reports a stall if the log does not change. So a job logs a line after QUIET_SECONDS of silence,
# unless it has made no progress for STALLED_SECONDS and really is stalled.
QUIET_SECONDS = 180.0
STALLED_SECONDS = 3600.0
_MAX_KEPT = 50  # of stopped tasks, and of failures

log = logging.getLogger(__name__)


@dataclass
class _Row:
    """The state of one running job."""

    entry: Entry
    log: Path
    # These seconds are counted in ticks, so that time spent suspended does not look like a stall.
    since_log_check: float = 0.0
    since_progress: float = 0.0
    log_size: int | None = None


class Board:
    """Shows the progress of the running jobs. Its methods may be called from any thread.

    With `is_guest`, the folder belongs to another owl, so the status file is not written."""

    def __init__(self, is_guest: bool = False) -> None:
        self._is_guest = is_guest
        self._rows: dict[int, _Row] = {}
        earlier = snapshot.load()
        self._stopped = [replace(entry, worker=None) for entry in earlier.entries]
        self._earlier_cards = earlier.cards
        self._pause: str | None = None
        self._failed: frozenset[int] = frozenset()
        self._failures: list[str] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._ticker = threading.Thread(target=self._tick_until_closed, daemon=True)

    def __enter__(self) -> Self:
        self._show()
        self._ticker.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._closing.set()
        self._ticker.join()
        self._store(is_running=False)
        SCREEN.show(None)

    def begin(self, job: int, exponent: int, kind: str, worker: int, log_file: Path) -> None:
        """Add a job. Until it reports progress, it shows what it had when it last stopped."""
        with self._lock:
            entry = Entry(exponent, kind, worker)
            earlier = [old for old in self._stopped if old.task == entry.task]
            self._stopped = [old for old in self._stopped if old.task != entry.task]
            entry = replace(entry, progress=earlier[-1].progress if earlier else None)
            self._rows[job] = _Row(entry, log_file)
            self._show()

    def advance(self, job: int, progress: Progress) -> None:
        """Record a job's progress, and redraw its line."""
        with self._lock:
            if row := self._rows.get(job):
                row.entry, row.since_progress = replace(row.entry, progress=progress), 0.0
                self._show()

    def leave_device(self, job: int, stage: str) -> None:
        """Show that the job is done with the device, and waits for this stage on the host."""
        self.advance(job, Progress(stage, 0, 0, 0.0))

    def end(self, job: int, is_done: bool) -> None:
        """Remove a job. If it is not done, its progress stays in the status file."""
        with self._lock:
            if row := self._rows.pop(job, None):
                if not is_done and row.entry.progress:
                    self._stopped = [*self._stopped, replace(row.entry, worker=None)][-_MAX_KEPT:]
                self._show()

    def forget(self, kind: str) -> None:
        """Remove the stopped tasks of this kind from the status file."""
        with self._lock:
            self._stopped = [entry for entry in self._stopped if entry.kind != kind]

    def show_pause(self, reason: str | None) -> None:
        """Show why owl is paused, as in "until 22:00", or with None that it is not."""
        with self._lock:
            self._pause = reason
            self._show()

    def show_failed(self, worker: int) -> None:
        """Show that the worker has been given up."""
        with self._lock:
            self._failed |= {worker}
            self._show()

    def is_stalled(self, job: int) -> bool:
        """Return True if the job has reported no progress for STALLED_SECONDS."""
        return self._rows[job].since_progress >= STALLED_SECONDS

    def note_failure(self, message: str) -> None:
        """Add a message to the failures that -status lists."""
        with self._lock:
            self._failures = [*self._failures, f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}"][-_MAX_KEPT:]

    def _show(self) -> None:
        SCREEN.show([row.entry for row in self._running()], self._pause, self._failed)

    def _running(self) -> list[_Row]:
        """Return the rows that are being worked on. A range keeps its row during a pause, but stands still."""
        return [] if self._pause else [*self._rows.values()]

    def _tick_until_closed(self) -> None:
        """Keep the status file and quiet logs up to date. This runs in the background thread."""
        self._store(is_running=True)
        while not self._closing.wait(SNAPSHOT_SECONDS):
            self._store(is_running=True)
            with self._lock:
                rows = self._running()
                for row in rows:
                    row.since_log_check += SNAPSHOT_SECONDS
                    row.since_progress += SNAPSHOT_SECONDS
            for row in rows:
                if row.since_log_check >= QUIET_SECONDS:
                    _log_if_silent(row)

    def _store(self, is_running: bool) -> None:
        with self._lock:
            rows = (replace(row.entry, worker=None) if self._pause else row.entry for row in self._rows.values())
            entries = [*rows, *self._stopped]
            now = Snapshot(is_running, entries, self._failures, SCREEN.cards or self._earlier_cards)
        with suppress(OSError):
            if not self._is_guest:
                snapshot.store(now)


def _log_if_silent(row: _Row) -> None:
    """Log the job's progress if its log has not grown since the last call, unless the job is stalled."""
    entry, size = row.entry, _size(row.log)
    if size == row.log_size and row.since_progress < STALLED_SECONDS:
        with into(row.log):
            state = f"{entry.progress.stage} {summary(entry.progress).strip()}" if entry.progress else entry.kind
            log.debug(f"{entry.exponent} is at {state.strip()}")
    row.since_log_check, row.log_size = 0.0, _size(row.log)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
