"""Shows how far a range has come: as a line of the screen and of -status, and now and then in the log."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from owl.display import Board
from owl.display.lines import summary
from owl.display.snapshot import ALL_WORKERS
from owl.gimps.assignments import Batch, kind_of
from owl.gimps.results import Fields, found_factors
from owl.runner import factors
from owl.runner.hooks import Hooks
from owl.runner.ranges.exponents import ExponentRange, Part, sum_over
from owl.runner.ranges.record import RangeRecord
from owl.tasks.events import Progress, QueueEmpty, Reported
from owl.tasks.formatting import factor_count

LINE_SECONDS = 60.0  # between progress lines in the log
MAX_NAMED = 10  # results with a factor that are logged and passed to the hooks, between two such lines
_TIMED_BATCHES = 64
_JOB = -1  # the number of its line on the board, which no batch has

log = logging.getLogger(__name__)

clock = time.perf_counter


class RangeProgress:
    def __init__(self, asked: ExponentRange, record: RangeRecord, board: Board, hooks: Hooks, log_file: Path) -> None:
        self._asked, self._record, self._board, self._hooks, self._log_file = asked, record, board, hooks, log_file
        self._title = f"{asked.work} of {asked.low} to {asked.high}"
        self._done, self._cost = record.state.done, 0.0
        self._marks: deque[tuple[float, float]] = deque(maxlen=_TIMED_BATCHES)  # a time, and the cost done by then
        self._progress = self._at(record.state.left)
        self._logged, self._named = clock(), 0

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Show the range within the block, and log how it begins and ends."""
        asked, state = self._asked, self._record.state
        if not state.left:
            log.info(f"{self._title} has its results already. To repeat the work, delete {self._record.path}")
            yield
            return
        start = f"goes on from {state.left[0][0]}, with" if state.done else "begins, with"
        log.info(f"{self._title} {start} about {_exponents(self._progress.total - state.done)} to do")
        batches = kind_of(asked.batch(asked.whole))
        self._board.forget(batches)
        self._board.begin(_JOB, asked.low, f"{asked.kind} range", ALL_WORKERS, self._log_file)
        self._board.advance(_JOB, self._progress)
        try:
            yield
        finally:
            self._board.forget(batches)
            self._board.end(_JOB, is_done=not state.left)
        if not state.left:
            log.info(f"{self._title} is done: {self._tally()}")
            self._hooks.notify(0, QueueEmpty(is_waiting=False))

    def begin(self) -> None:
        """Note that a batch begins."""
        if not self._marks:
            self._marks.append((clock(), self._cost))

    def interrupt(self) -> None:
        """Forget the timings, as the work may stand still for a while."""
        self._marks.clear()

    def advance(self, batch: Batch, left: list[Part]) -> None:
        """Show that the batch has ended."""
        self._done += len(batch.exponents)
        self._cost += float(self._asked.cost(np.array(batch.exponents, float)).sum())
        self._marks.append((clock(), self._cost))
        self._progress = self._at(left)
        self._board.advance(_JOB, self._progress)

    def announce(self, written: list[Fields]) -> None:
        """Name the first few factors of each minute, and log the progress if that is due."""
        for result in [*filter(found_factors, written)][: MAX_NAMED - self._named]:
            self._named += 1
            log.info(f"{result['exponent']} has a factor: {', '.join(found_factors(result))}")
            self._hooks.notify(result["exponent"], Reported(result))
        if clock() - self._logged >= LINE_SECONDS:
            self._logged, self._named = clock(), 0
            log.info(f"{self._title} is at {summary(self._progress).strip()}; {self._tally()}")

    def _at(self, left: list[Part]) -> Progress:
        """Return the progress in exponents, with the mean time that those left will take."""
        count, seconds = round(sum_over(left)), 0.0
        if count and self._marks and self._cost > self._marks[0][1]:
            (began, cost), (now, _) = self._marks[0], self._marks[-1]
            seconds = sum_over(left, self._asked.cost) * (now - began) / (self._cost - cost) / count
        return Progress(f"to M{self._asked.high} {self._asked.work}", self._done, self._done + count, seconds)

    def _tally(self) -> str:
        state = self._record.state
        return f"{_exponents(state.done)}, {factor_count(state.found, state.expected)}; see {factors.FILE}"


def _exponents(count: int) -> str:
    return f"{count:,} exponent{'' if count == 1 else 's'}"
