"""The queue that consists of a folder's work files, followed by that of the pool."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from owl.errors import OwlError
from owl.gimps import layout, sharing, worklines
from owl.gimps.assignments import Assignment
from owl.gimps.layout import Files
from owl.gimps.worktodo import Line, Worktodo
from owl.runner.queue import CanRun, Entry, Task
from owl.settings import Settings
from owl.stop import Stop
from owl.storage import locks

_LISTING_SECONDS = 10.0  # while there is work, the folder is searched for new work files only this often


class WorkFiles:
    """Worker N looks in worktodo-N.txt first, then in the folder's other work files, and then in the pool."""

    def __init__(self, settings: Settings, stop: Stop) -> None:
        self._stop = stop
        self._settings = settings
        self._pool = Worktodo(settings.pool / Files().work, stop) if settings.pool else None
        self._files: dict[Files, Worktodo] = {}
        self._list_files()

    @property
    def advice(self) -> str:
        return f"Put a line such as {worklines.EXAMPLE} in {(self._pool or self._home).path.absolute()}"

    @property
    def skipped_any(self) -> bool:
        return any(file.skipped_any for file in (*self._files.values(), self._pool) if file)

    def sweep_locks(self) -> None:
        """Delete what a killed owl has left of its locks."""
        for files, file in self._files.items():
            locks.sweep(file.path, self._stop)
            locks.sweep(self._settings.results_file(files), self._stop)
        if self._pool:
            locks.sweep(self._pool.path, self._stop)

    def next(self, worker: int, can_run: CanRun, may_use_pool: bool) -> Task | None:
        if self._pool:
            sharing.settle(self._pool, self._home)
        if time.monotonic() - self._listed < _LISTING_SECONDS and (task := self._next_here(worker, can_run)):
            return task
        self._list_files()
        while not (task := self._next_here(worker, can_run)):
            if not (self._pool and may_use_pool and sharing.take(self._pool, self._home, partial(self._pick, can_run))):
                break
        return task

    def next_urgent(self, can_run: CanRun) -> Task | None:
        for files, file in self._files.items():
            if file.may_have_urgent_lines():
                with file.held():
                    file.take_in_additions()
                    if line := _first(can_run, file, file.urgent_lines()):
                        return _task(files, line)
        return None

    def likely_next(self, can_run: CanRun) -> Assignment | None:
        lines = (self._pick(can_run, file) for file in self._files.values())
        return next((line.assignment for line in lines if line), None)

    def peek(self, exponent: int) -> list[Assignment]:
        return [line.assignment for file in self._files.values() for line in file.lines_of(exponent)]

    @contextmanager
    def editing(self, exponent: int, work_file: str | None = None) -> Iterator[list[Entry]]:
        with ExitStack() as held:
            lines: dict[Worktodo, dict[Line, Entry]] = {}
            for files, file in self._files.items():
                if work_file in (None, str(files.work)):
                    held.enter_context(file.held())
                    lines[file] = {line: Entry(_task(files, line), line) for line in file.lines_of(exponent)}
            yield [entry for entries in lines.values() for entry in entries.values()]
            for file, entries in lines.items():
                changed = {line: entry for line, entry in entries.items() if entry.rest != line.assignment}
                file.rewrite({line: _new_text(line, entry) for line, entry in changed.items()})

    def has_comment(self, comment: bytes) -> bool:
        """Return True if a work file had the comment when it was last read."""
        return any(comment.strip() in file.content for file in self._files.values())

    def remove_comment(self, comment: bytes) -> None:
        """Delete a comment that an `Entry` has left, whatever line end an editor has given it since."""
        for file in self._files.values():
            if comment.strip() in file.content:
                with file.held():
                    file.write(re.sub(re.escape(comment.strip()) + rb"(\r\n?|\n)?", b"", file.content))

    @property
    def _home(self) -> Worktodo:
        """The file that takes the lines from the pool."""
        return next(iter(self._files.values()))

    def _list_files(self) -> None:
        known = self._files
        self._files = {files: known.get(files) or Worktodo(files.work, self._stop) for files in layout.sets_here()}
        self._listed = time.monotonic()

    def _next_here(self, worker: int, can_run: CanRun) -> Task | None:
        if len(self._files) > 1 and (task := self.next_urgent(can_run)):
            return task
        for files in sorted(self._files, key=lambda files: (files.number != worker, files.number is not None)):
            file = self._files[files]
            with file.held():
                file.take_in_additions()
                if line := self._pick(can_run, file):
                    return _task(files, line)
        return None

    def _pick(self, can_run: CanRun, file: Worktodo) -> Line | None:
        """Return the line of the file that is to run next."""
        lines: Iterable[Line] = file.lines()
        if self._settings.smallest_first:
            lines = [*file.urgent_lines(), *sorted(lines, key=lambda line: line.assignment.exponent)]
        return _first(can_run, file, lines)


def _first(can_run: CanRun, file: Worktodo, lines: Iterable[Line]) -> Line | None:
    for line in lines:
        try:
            if can_run(line.assignment):
                return line
        except OwlError as reason:
            file.skip(line.start, line.text, reason)
    return None


def _new_text(line: Line, entry: Entry) -> bytes:
    return entry.comment + (worklines.revised(line.text, entry.rest) if entry.rest else b"")


def _task(files: Files, line: Line) -> Task:
    return Task(line.assignment, files, str(files.work))
