"""The queue that the work files of a folder make, with the pool behind them."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from owl.errors import OwlError
from owl.gimps import layout, sharing, worklines
from owl.gimps.assignments import Assignment, CertAssignment, Pm1Assignment, TestAssignment, TfAssignment
from owl.gimps.layout import Files
from owl.gimps.results import Result, TfResult
from owl.gimps.worktodo import Line, Worktodo
from owl.runner.queue import IsFree, ResultsOf, Task, decisive_factors, remainder
from owl.settings import Settings
from owl.stop import Stop
from owl.storage import durable, locks, usertext
from owl.tasks import taskfiles

_LISTING_SECONDS = 10.0  # while there is work, the folder is searched for new work files only so often


log = logging.getLogger(__name__)


class WorkFiles:
    """Worker N looks in worktodo-N.txt first, then in the folder's other work files, and then in the pool."""

    def __init__(self, settings: Settings, results: ResultsOf, stop: Stop) -> None:
        self._stop = stop
        self._results = results
        self._settings = settings
        self._pool = Worktodo(settings.pool / Files().work, stop) if settings.pool else None
        self._files: dict[Files, Worktodo] = {}
        self._list_files()
        self._tidy_after_kill()

    @property
    def home(self) -> Worktodo:
        return next(iter(self._files.values()))

    @property
    def advice(self) -> str:
        return f"Put a line such as {worklines.EXAMPLE} in {(self._pool or self.home).path.absolute()}"

    @property
    def skipped_any(self) -> bool:
        return any(file.skipped_any for file in (*self._files.values(), self._pool) if file)

    def next(self, worker: int, is_free: IsFree, may_grow: bool) -> Task | None:
        if self._pool:
            sharing.settle(self._pool, self.home)
        if time.monotonic() - self._listed < _LISTING_SECONDS and (task := self._next_here(worker, is_free)):
            return task
        self._list_files()
        while not (task := self._next_here(worker, is_free)):
            is_wanted = partial(self._can_run, is_free=is_free)
            if not (self._pool and may_grow and sharing.take(self._pool, self.home, is_wanted)):
                break
        return task

    def next_cert(self, is_free: IsFree) -> Task | None:
        for files, file in self._files.items():
            if file.may_have_certs():
                with file.held():
                    file.take_in_additions()
                    if task := self._first(files, file.certs, is_free):
                        return task
        return None

    @contextmanager
    def settling(self, task: Task, result: Result | None) -> Iterator[Assignment]:
        own = self._files.get(task.files) or Worktodo(task.files.work, self._stop)
        with own.held():
            line = own.line_of(task.assignment)
            yield line.assignment if line else task.assignment
            # The task's own line changes last, so that a kill before then has all of this done again.
            for other in self._files.values() if decisive_factors(result, self._settings) else ():
                if other is not own:
                    with other.held():
                        other.rewrite(_made_needless(other, result, self._settings, None))
            changes = _made_needless(own, result, self._settings, line)
            if line and (rest := remainder(line.assignment, result, self._settings)) != line.assignment:
                changes[line] = worklines.revised(line.text, rest) if rest else b""
                leaves_files = isinstance(result, TfResult) or not (rest or taskfiles.is_prime(result))
                # A Cert's files have gone already, or `_is_answered` sees to them.
                if leaves_files and line.assignment.exponent and not isinstance(line.assignment, CertAssignment):
                    durable.replace(taskfiles.done_note(line.assignment.exponent), line.text)
            own.rewrite(changes)

    def _tidy_after_kill(self) -> None:
        for files, file in self._files.items():
            locks.sweep(file.path, self._stop)
            locks.sweep(self._results(files).path, self._stop)
        if self._pool:
            locks.sweep(self._pool.path, self._stop)
        for note in Path().glob(taskfiles.done_note("[0-9]*").name):
            with suppress(OwlError, OSError):  # it is worth no failure
                durable.when_there_is_room(partial(self._heed_note, note), "tidy up after a kill", self._stop)

    def _heed_note(self, note: Path) -> None:
        done = worklines.parse(usertext.plain(note.read_bytes().strip()))
        if done and not any(_holds(file, done) for file in self._files.values()):
            taskfiles.abandon(done, self._settings)
        note.unlink()

    def _list_files(self) -> None:
        known = self._files
        self._files = {files: known.get(files) or Worktodo(files.work, self._stop) for files in layout.sets_here()}
        self._listed = time.monotonic()

    def _next_here(self, worker: int, is_free: IsFree) -> Task | None:
        if len(self._files) > 1 and (task := self.next_cert(is_free)):
            return task
        for files in sorted(self._files, key=lambda files: (files.number != worker, files.number is not None)):
            file = self._files[files]
            with file.held():
                file.take_in_additions()
                if task := self._first(files, file.lines, is_free):
                    return task
        return None

    def _first(self, files: Files, lines: Callable[[], Iterator[Line]], is_free: IsFree) -> Task | None:
        file = self._files[files]
        answered, task = {}, None
        for line in lines():
            if self._is_answered(line.assignment, files) and is_free(line.assignment):
                taskfiles.tidy(line.assignment, None, self._settings)
                answered[line] = b""
            elif self._can_run(file, line, is_free):
                task = Task(line.assignment, files)
                break
        file.rewrite(answered)
        return task

    def _is_answered(self, cert: Assignment, files: Files) -> bool:
        """A kill may come after a Cert's start file has gone, and before its line has."""
        if not isinstance(cert, CertAssignment) or layout.start_file(cert.exponent, self._settings.pool):
            return False
        return self._results(files).answers(cert)

    def _can_run(self, file: Worktodo, line: Line, is_free: IsFree) -> bool:
        assignment = line.assignment
        if not is_free(assignment):
            return False
        try:
            if isinstance(assignment, CertAssignment):
                layout.require_start_file(assignment.exponent, self._settings.pool)
        except OwlError as reason:
            file.skip(line.start, line.text, reason)
            return False
        return True


def _holds(file: Worktodo, assignment: Assignment) -> bool:
    with file.held():
        return file.line_of(assignment) is not None


def _made_needless(file: Worktodo, result: Result | None, settings: Settings, own: Line | None) -> dict[Line, bytes]:
    """A factor ends the tests of its exponent, and one from trial factoring also ends the search for factors.
    A line that lists it was written in the knowledge of it, and stays."""
    if not result or not (factors := decisive_factors(result, settings)):
        return {}
    kinds = TestAssignment | Pm1Assignment | TfAssignment if isinstance(result, TfResult) else TestAssignment
    changes = {}
    for line in file.lines_of(result.exponent):
        known = getattr(line.assignment, "factors", ())
        if line != own and isinstance(line.assignment, kinds) and not factors.issubset(known):
            log.info(f"{result.exponent} has a new factor, so this is dropped from {file.path}: {line}")
            taskfiles.discard_proof(line.assignment, settings)
            changes[line] = b""
    return changes
