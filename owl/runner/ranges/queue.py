"""Deals a range out in batches of about a second, and gathers their results, to write many at once."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, islice, repeat

from owl.display import Board
from owl.gimps import layout, results
from owl.gimps.assignments import Assignment, Batch
from owl.gimps.results import Fields
from owl.runner import factors
from owl.runner.hooks import Hooks
from owl.runner.queue import CanRun, Entry, Task
from owl.runner.ranges.exponents import ExponentRange, holds, primes_in, without
from owl.runner.ranges.progress import RangeProgress
from owl.runner.ranges.record import RangeRecord
from owl.settings import Settings
from owl.stop import Stop, Stopped
from owl.storage.durable import when_there_is_room
from owl.tasks.kind import BatchDone

WRITE_SECONDS = 1.0  # batches that end sooner than this wait for others, and are done again after a kill
MAX_UNWRITTEN = 2048  # results

log = logging.getLogger(__name__)

clock = time.monotonic


@dataclass(frozen=True)
class _WorkerTask(Task):
    """A batch, with the worker that it was sized for."""

    worker: int = 0


class RangeQueue:
    """The Queue of a range. The recorder tells it when a batch begins, has its results, and leaves its worker."""

    def __init__(self, asked: ExponentRange, settings: Settings, board: Board, hooks: Hooks, stop: Stop) -> None:
        self._asked, self._settings, self._stop = asked, settings, stop
        self._files = layout.sets_here()[0]
        self._record = RangeRecord(asked.name, stop, asked.whole)
        self._record.recover(settings.results_file(self._files))
        self._progress = RangeProgress(asked, self._record, board, hooks, self._files.log)
        self._left = self._record.state.left  # without the batches that have ended, written or not
        self._listed = factors.listed(partial(holds, self._left))
        self._running: dict[Batch, float] = {}  # when each began
        self._sizes: dict[int, int] = {}  # of each worker's next batch
        self._results: list[Fields] = []  # not written yet, like the next two
        self._done, self._expected = 0, 0.0
        self._written = clock()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Show the range's progress within the block, and afterwards write the results that are still unwritten."""
        with self._progress.shown():
            try:
                yield
            finally:
                with suppress(Stopped):
                    self._write()

    def next(self, worker: int, can_run: CanRun, may_use_pool: bool) -> Task | None:
        batch = self._first_free(self._sizes.get(worker, 1))
        if batch is None or self._has_failed_write() or not can_run(batch):
            return None
        return _WorkerTask(batch, self._files, worker=worker)

    def next_urgent(self, can_run: CanRun) -> None:
        return None

    def likely_next(self, can_run: CanRun) -> Assignment | None:
        return self._first_free(1)

    def peek(self, exponent: int) -> list[Assignment]:
        return []

    @contextmanager
    def editing(self, exponent: int, work_file: str | None = None) -> Iterator[list[Entry]]:
        yield []

    def begin(self, batch: Batch) -> None:
        self._running[batch] = clock()
        self._progress.begin()

    def record(self, task: Task, done: BatchDone) -> None:
        """Take in a batch's results, and write all the unwritten ones if that is due."""
        batch, settings = done.work, self._settings
        assert isinstance(batch, Batch)
        assert isinstance(task, _WorkerTask)
        began, self._sizes[task.worker] = self._running.pop(batch), done.next_size
        new = [
            results.fields_of(result, aid=None, user=settings.user, computer=settings.cpu) for result in done.results
        ]
        self._left, self._results = without(self._left, batch), self._results + new
        self._done, self._expected = self._done + len(batch.exponents), self._expected + done.expected
        self._progress.advance(batch, self._left)
        is_due = clock() - min(began, self._written) >= WRITE_SECONDS or len(self._results) >= MAX_UNWRITTEN
        # A long exponent that ends early, at a factor, must not leave its result waiting for the next long one.
        is_next_long = bool(self._asked.bits) and done.next_size == 1
        if is_due or is_next_long or not self._left:
            self._write()

    def release(self, batch: Batch) -> None:
        """Free a batch that has left its worker unfinished, as for a pause, which may be long."""
        if self._running.pop(batch, None) is not None:
            self._progress.interrupt()
            self._write()

    def _has_failed_write(self) -> bool:
        """Return True if a write was left unfinished. The range then stops, and the next start completes the write."""
        return bool(self._record.state.ticket)

    def _first_free(self, size: int) -> Batch | None:
        """Return the lowest exponents that are neither done nor on a worker, at most `size` of them."""
        free = reduce(without, self._running, self._left)
        return self._asked.batch(tuple(islice(primes_in(free[0]), size))) if free else None

    def _write(self) -> None:
        """Write the unwritten results, and wait for room if the disk is full."""
        record, results_file = self._record, self._settings.results_file(self._files)
        if not self._done or self._has_failed_write():
            return
        new = self._results
        record.add(self._left, self._done, new, self._expected, results_file)
        self._results, self._done, self._expected = [], 0, 0.0
        # Only a later attempt must first find out what has been written.
        first, later = partial(record.complete, results_file, self._listed), partial(record.recover, results_file)
        attempts = chain([first], repeat(later))
        when_there_is_room(lambda: next(attempts)(), "record the results of the range", self._stop)
        self._written = clock()
        self._progress.announce(new)
