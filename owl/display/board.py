"""How far each job is, for the bars on a terminal, for a log that has fallen silent, and for -status."""

import logging
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rich import progress as bars
from rich.console import Console

from owl.display import snapshot
from owl.display.console import console_may_be_gone, into
from owl.display.lines import summary
from owl.display.snapshot import Entry, Snapshot
from owl.tasks.events import Progress

SNAPSHOT_SECONDS = 2.0
QUIET_SECONDS = 180.0  # AutoPrimeNet takes a log that stands still for a stalled program
STALLED_SECONDS = 3600.0  # and rightly so, once a job has made no progress for this long
_BAR_WIDTH = 20  # a line that filled the terminal would be left behind when ^C is echoed after it
_KEPT = 50  # stopped tasks, and failures

log = logging.getLogger(__name__)


@dataclass
class _Row:
    entry: Entry
    log: Path
    bar: bars.TaskID
    # These count seconds by the tick, so that a run that was suspended is not taken for stalled.
    since_look: float = 0.0  # at the log
    since_progress: float = 0.0
    log_size: int | None = None


class Board:
    """For any thread. A guest's leaves the status file alone."""

    def __init__(self, progress_bar: bool, is_guest: bool = False) -> None:
        self._is_guest = is_guest
        columns = (
            bars.TextColumn("{task.fields[name]}"),
            bars.BarColumn(_BAR_WIDTH),
            bars.TextColumn("{task.description}"),
        )
        shown = progress_bar and sys.stdout is not None and sys.stdout.isatty()
        self._bars = bars.Progress(
            *columns, console=Console(soft_wrap=True), auto_refresh=False, transient=True, disable=not shown
        )
        self._rows: dict[int, _Row] = {}
        self._stopped = [replace(entry, worker=None) for entry in snapshot.load().entries]
        self._failures: list[str] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._checkpointer = threading.Thread(target=self._keep_up, daemon=True)

    def __enter__(self) -> Self:
        if not self._bars.disable:
            with console_may_be_gone():
                self._bars.start()
                self._bars.console.show_cursor()  # a second Ctrl-C would leave it hidden
        self._checkpointer.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._closing.set()
        self._checkpointer.join()
        self._store(is_running=False)
        if not self._bars.disable:
            with console_may_be_gone():
                self._bars.stop()

    def begin(self, job: int, exponent: int, kind: str, worker: int, log_file: Path) -> None:
        with self._lock:
            entry = Entry(exponent, kind, worker)
            earlier = [old for old in self._stopped if old.task == entry.task]
            self._stopped = [old for old in self._stopped if old.task != entry.task]
            entry = replace(entry, progress=earlier[-1].progress if earlier else None)
            with console_may_be_gone():
                bar = self._bars.add_task("", name=f"M{exponent} {kind}", visible=False)
                self._rows[job] = _Row(entry, log_file, bar)

    def advance(self, job: int, progress: Progress) -> None:
        with self._lock, console_may_be_gone():
            if row := self._rows.get(job):
                row.entry, row.since_progress = replace(row.entry, progress=progress), 0.0
                name, text = f"M{row.entry.exponent} {progress.stage}", summary(progress)
                self._bars.update(
                    row.bar, total=progress.total, completed=progress.done, description=text, visible=True, name=name
                )
                self._bars.refresh()

    def leave_device(self, job: int) -> None:
        self.advance(job, Progress("GCD", 0, 0, 0.0))

    def end(self, job: int, is_done: bool) -> None:
        with self._lock, console_may_be_gone():
            if row := self._rows.pop(job, None):
                if not is_done and row.entry.progress:
                    self._stopped = [*self._stopped, replace(row.entry, worker=None)][-_KEPT:]
                self._bars.remove_task(row.bar)
                self._bars.refresh()

    def is_stalled(self, job: int) -> bool:
        return self._rows[job].since_progress >= STALLED_SECONDS

    def note_failure(self, message: str) -> None:
        with self._lock:
            self._failures = [*self._failures, f"{time.strftime('%Y-%m-%d %H:%M:%S')} {message}"][-_KEPT:]

    def _keep_up(self) -> None:
        self._store(is_running=True)
        while not self._closing.wait(SNAPSHOT_SECONDS):
            self._store(is_running=True)
            with self._lock:
                rows = list(self._rows.values())
                for row in rows:
                    row.since_look += SNAPSHOT_SECONDS
                    row.since_progress += SNAPSHOT_SECONDS
            for row in rows:
                if row.since_look >= QUIET_SECONDS:
                    _break_silence(row)

    def _store(self, is_running: bool) -> None:
        with self._lock:
            entries = [*(row.entry for row in self._rows.values()), *self._stopped]
            now = Snapshot(is_running, entries, self._failures)
        with suppress(OSError):
            if not self._is_guest:
                snapshot.store(now)


def _break_silence(row: _Row) -> None:
    entry, size = row.entry, _size(row.log)
    if size == row.log_size and row.since_progress < STALLED_SECONDS:
        with into(row.log):
            outlook = f"{entry.progress.stage} {summary(entry.progress).strip()}" if entry.progress else entry.kind
            log.info(f"{entry.exponent} is at {outlook.strip()}")
    row.since_look, row.log_size = 0.0, _size(row.log)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
