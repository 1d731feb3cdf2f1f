"""What the dispatcher asks of a queue, and what a result leaves of a task."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from owl.gimps.assignments import Assignment, LlAssignment, PrpAssignment, TfAssignment, above
from owl.gimps.layout import Files
from owl.gimps.results import Pm1Result, Result, TfResult
from owl.gimps.resultsfile import ResultsFile
from owl.settings import Settings

IsFree = Callable[[Assignment], bool]
ResultsOf = Callable[[Files], ResultsFile]


@dataclass(frozen=True)
class Task:
    assignment: Assignment
    files: Files


class Queue(Protocol):
    def next(self, worker: int, is_free: IsFree, may_grow: bool) -> Task | None:
        """The first task that this worker may take, which stays in the queue. `may_grow` allows one from the pool."""

    def next_cert(self, is_free: IsFree) -> Task | None:
        """Cheap if there is none."""

    def settling(self, task: Task, result: Result | None) -> AbstractContextManager[Assignment]:
        """Gives the assignment as it now stands, for the block to record the result. After that, unless the block
        raised, only what the result leaves of it stays in the queue."""


def remainder(assignment: Assignment, result: Result | None, settings: Settings) -> Assignment | None:
    if decisive_factors(result, settings):
        return None
    match assignment, result:
        case TfAssignment(k_span=None) as levels, TfResult(bit_hi=bits):
            return above(levels, bits)
        case PrpAssignment() | LlAssignment() as test, Pm1Result():
            return replace(test, pm1=None)
    return None


def decisive_factors(result: Result | None, settings: Settings) -> set[int]:
    """Those after which no more is done."""
    if isinstance(result, Pm1Result) or (isinstance(result, TfResult) and settings.after_factor != "never"):
        return set(result.factors)
    return set()
