"""The queue of a command such as `owl -prp P`."""

from collections.abc import Iterator
from contextlib import contextmanager

from owl.gimps import layout
from owl.gimps.assignments import Assignment, kind_of
from owl.runner.queue import CanRun, Entry, Task


class OneTask:
    def __init__(self, assignment: Assignment | None) -> None:
        self._files = layout.sets_here()[0]
        self._left = assignment

    def next(self, worker: int, can_run: CanRun, may_use_pool: bool) -> Task | None:
        return Task(self._left, self._files) if self._left and can_run(self._left) else None

    def next_urgent(self, can_run: CanRun) -> None:
        return None

    def likely_next(self, can_run: CanRun) -> None:
        return None

    def peek(self, exponent: int) -> list[Assignment]:
        return [self._left] if self._left and self._left.exponent == exponent else []

    @contextmanager
    def editing(self, exponent: int, work_file: str | None = None) -> Iterator[list[Entry]]:
        entries = [Entry(Task(left, self._files), kind_of(left)) for left in self.peek(exponent)]
        yield entries
        for entry in entries:
            self._left = entry.rest
