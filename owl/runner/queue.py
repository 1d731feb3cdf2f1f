"""The interface of a queue: the work files of a folder, or the one task that a flag asks for."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from owl.gimps.assignments import Assignment
from owl.gimps.layout import Files

CanRun = Callable[[Assignment], bool]  # may raise OwlError, and the line is then skipped with that reason


@dataclass(frozen=True)
class Task:
    assignment: Assignment
    files: Files
    work_file: str | None = None  # None if a flag asks for it


@dataclass(eq=False)
class Entry:
    """A queued task that is being edited. Set `rest` to what is to stay in the queue, or to None to remove it."""

    task: Task
    text: object  # what the log shows for it
    rest: Assignment | None = field(init=False)
    comment: bytes = b""  # a line to leave in its place, in the same write

    def __post_init__(self) -> None:
        self.rest = self.task.assignment


class Queue(Protocol):
    def next(self, worker: int, can_run: CanRun, may_use_pool: bool) -> Task | None:
        """Return the first task that this worker can run. It stays in the queue."""

    def next_urgent(self, can_run: CanRun) -> Task | None:
        """Return the first task that a test should make way for. This is cheap if there is none."""

    def likely_next(self, can_run: CanRun) -> Assignment | None:
        """Return what `next` would likely take, from the queue as it was last read, without taking a lock."""

    def peek(self, exponent: int) -> list[Assignment]:
        """Return the exponent's assignments as they were last read, without taking a lock."""

    def editing(self, exponent: int, work_file: str | None = None) -> AbstractContextManager[list[Entry]]:
        """Lock the queue, or only that file of it, and give the exponent's entries. Write them back after the block."""
