"""Keeps track of failed tasks and failed workers. The others go on, and the run ends with an error, unless a
new process has cured the worker."""

import logging
import time
from dataclasses import dataclass

from owl.display import Board
from owl.errors import DeviceError, DeviceHangError, OutOfMemoryError, OwlError, UnsuitedDeviceError, explain
from owl.gimps.assignments import Assignment, kind_of
from owl.runner.hooks import Hooks
from owl.runner.restarts import Restarts
from owl.runner.workers.manager import Workers
from owl.tasks.events import Failed

RETRY_SECONDS = 3600.0
FEW = 3  # once this many lines have failed lately, the folder leaves the pool's lines to other owls

log = logging.getLogger(__name__)


def is_caused_by_task(error: Exception) -> bool:
    """Return True if the task caused the error, not the device."""
    is_of_device = isinstance(error, DeviceError | DeviceHangError) and not isinstance(error, OutOfMemoryError)
    return isinstance(error, OwlError | PermissionError) and not is_of_device


@dataclass(frozen=True)
class _Failure:
    message: str
    workers: frozenset[int]  # those that must not try the task again yet
    time: float

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self.time < RETRY_SECONDS


class Failures:
    def __init__(self, workers: Workers, board: Board, hooks: Hooks, is_only_task: bool) -> None:
        self._workers, self._board, self._hooks = workers, board, hooks
        self._is_only_task = is_only_task
        self._tasks: dict[Assignment, _Failure] = {}
        self._retired: dict[int, Exception] = {}
        self._restarts = [Restarts() for _ in range(len(workers))]

    @property
    def healthy_workers(self) -> list[int]:
        return [worker for worker in range(len(self._workers)) if worker not in self._retired]

    @property
    def ready_workers(self) -> list[int]:
        """The healthy workers that are not waiting for a restart."""
        return [worker for worker in self.healthy_workers if not self._restarts[worker].is_waiting]

    @property
    def are_few(self) -> bool:
        """Whether fewer than FEW tasks have failed lately."""
        return len(self._tasks) < FEW or sum(failure.is_recent for failure in self._tasks.values()) < FEW

    def allow(self, worker: int, assignment: Assignment) -> bool:
        """Return False if the assignment has failed lately, and would fail on this worker too."""
        failure = self._tasks.get(assignment)
        return not (failure and worker in failure.workers and failure.is_recent)

    def set_aside(self, assignment: Assignment, error: Exception, worker: int) -> None:
        """Leave a failed task in the queue for a while. If it ran out of memory, other workers may still try it."""
        workers = frozenset([worker] if isinstance(error, OutOfMemoryError) else range(len(self._workers)))
        if (earlier := self._tasks.get(assignment)) and earlier.is_recent:
            workers |= earlier.workers
        task = f"{kind_of(assignment)} {assignment.exponent or 'line'}"
        message = explain(error) if self._is_only_task else f"{task} is left in the queue: {explain(error)}"
        self._tasks[assignment] = _Failure(message, workers, time.monotonic())
        self._announce(assignment.exponent, message)
        if not self._is_only_task:
            log.warning(message)

    def forget(self, assignment: Assignment) -> None:
        self._tasks.pop(assignment, None)

    def restart_or_retire(self, worker: int, error: Exception) -> None:
        """Give the worker no task for a while, after which it gets a new process; or retire it if that cannot help."""
        restarts = self._restarts[worker]
        worked, is_unsuited = self._workers.take_working_time(worker), isinstance(error, UnsuitedDeviceError)
        if self._workers.can_restart(worker) and (delay := restarts.schedule(worked, is_unsuited)):
            message = f"{self._describe(worker, error)}; it resumes in a new process in {delay:.0f} s"
            message += f" (try {restarts.count} of {restarts.limit})"
            self._announce(0, message, is_restarted=True)
            log.warning(message)
        else:
            self.retire(worker, error)

    def retire(self, worker: int, error: Exception) -> None:
        """Give the worker no more tasks."""
        if worker not in self._retired:
            self._retired[worker] = error
            self._board.show_failed(worker)
            self._announce(0, self._describe(worker, error))
            if self.healthy_workers:
                log.warning(f"{self._describe(worker, error)}; the others go on, and take over its work")

    def raise_any(self) -> None:
        """Raise the first failure of a worker, or else of a task, if there was one."""
        if len(self._workers) == 1 and self._retired:
            raise self._retired[0]
        if self._retired:
            hung = any(isinstance(error, DeviceHangError) for error in self._retired.values())
            messages = [self._describe(worker, error) for worker, error in self._retired.items()]
            raise (DeviceHangError if hung else DeviceError)(_first_of(messages))
        if self._tasks:
            raise OwlError(_first_of([failure.message for failure in self._tasks.values()]))

    def _announce(self, exponent: int, message: str, is_restarted: bool = False) -> None:
        self._board.note_failure(message)
        self._hooks.notify(exponent, Failed(message, is_restarted))

    def _describe(self, worker: int, error: Exception) -> str:
        return f"{self._workers.name(worker)} has failed: {explain(error)}"


def _first_of(messages: list[str]) -> str:
    return messages[0] + (f" (and {len(messages) - 1} more: see the log)" if messages[1:] else "")
