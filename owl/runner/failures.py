"""What a failure costs: a line that stays unrun, or a worker. The others go on, and the run ends as a failure."""

import logging
import time
from dataclasses import dataclass

from owl.display import Board
from owl.errors import DeviceError, DeviceHangError, OutOfMemoryError, OwlError, explain
from owl.gimps.assignments import Assignment, kind_of
from owl.runner.workers.manager import Workers

RETRY_SECONDS = 3600.0
FEW = 3  # a folder in which so many lines have failed takes no more from the pool, where others can run them

log = logging.getLogger(__name__)


def is_of_task(error: Exception) -> bool:
    """Or else it is the worker's, and the next task would fare no better."""
    is_of_device = isinstance(error, DeviceError | DeviceHangError) and not isinstance(error, OutOfMemoryError)
    return isinstance(error, OwlError | PermissionError) and not is_of_device


@dataclass(frozen=True)
class _Failure:
    message: str
    workers: frozenset[int]  # that need not try again yet
    time: float


class Failures:
    def __init__(self, crew: Workers, board: Board, is_only_task: bool) -> None:
        self._crew = crew
        self._board = board
        self._is_only_task = is_only_task
        self._aside: dict[Assignment, _Failure] = {}
        self._retired: dict[int, Exception] = {}

    @property
    def sound_workers(self) -> list[int]:
        return [worker for worker in range(len(self._crew)) if worker not in self._retired]

    @property
    def are_few(self) -> bool:
        return len(self._aside) < FEW or sum(map(_is_recent, self._aside.values())) < FEW

    def allow(self, worker: int, assignment: Assignment) -> bool:
        failure = self._aside.get(assignment)
        return not (failure and worker in failure.workers and _is_recent(failure))

    def set_aside(self, assignment: Assignment, error: Exception, worker: int) -> None:
        """What is too large for one device may fit another."""
        workers = frozenset([worker] if isinstance(error, OutOfMemoryError) else range(len(self._crew)))
        if (earlier := self._aside.get(assignment)) and _is_recent(earlier):
            workers |= earlier.workers
        task = f"{kind_of(assignment)} {assignment.exponent or 'line'}"
        message = explain(error) if self._is_only_task else f"{task} is left in the queue: {explain(error)}"
        self._aside[assignment] = _Failure(message, workers, time.monotonic())
        self._board.note_failure(message)
        if not self._is_only_task:
            log.warning(message)

    def forget(self, assignment: Assignment) -> None:
        self._aside.pop(assignment, None)

    def retire(self, worker: int, error: Exception) -> None:
        if worker not in self._retired:
            self._retired[worker] = error
            self._board.note_failure(self._blame(worker))
            if self.sound_workers:
                log.warning(f"{self._blame(worker)}; the others go on, and take over its work")

    def raise_any(self) -> None:
        if len(self._crew) == 1 and self._retired:
            raise self._retired[0]
        if self._retired:
            hung = any(isinstance(error, DeviceHangError) for error in self._retired.values())
            raise (DeviceHangError if hung else DeviceError)(_first_of([*map(self._blame, self._retired)]))
        if self._aside:
            raise OwlError(_first_of([failure.message for failure in self._aside.values()]))

    def _blame(self, worker: int) -> str:
        return f"{self._crew.name(worker)} has failed: {explain(self._retired[worker])}"


def _is_recent(failure: _Failure) -> bool:
    return time.monotonic() - failure.time < RETRY_SECONDS


def _first_of(messages: list[str]) -> str:
    return messages[0] + (f" (and {len(messages) - 1} more: see the log)" if messages[1:] else "")
