"""The queue of a command such as `owl -prp P`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from owl.gimps import layout
from owl.gimps.assignments import Assignment, LlAssignment, Pm1Assignment, PrpAssignment, TfAssignment, VerifyAssignment
from owl.gimps.results import Result
from owl.gimps.resultsfile import ResultsFile
from owl.runner.queue import IsFree, ResultsOf, Task, remainder
from owl.settings import Settings

log = logging.getLogger(__name__)


def asked_for(settings: Settings) -> Assignment | None:
    if settings.prp is not None:
        return PrpAssignment(settings.prp)
    if settings.ll is not None:
        return LlAssignment(settings.ll)
    if settings.pm1 is not None:
        return Pm1Assignment(settings.pm1)
    if settings.tf is not None and settings.bits:
        return TfAssignment(settings.tf, None, *settings.bits)
    if settings.tf is not None and settings.k_span:
        return TfAssignment.of_span(settings.tf, *settings.k_span)
    return VerifyAssignment(settings.verify) if settings.verify else None


class OneTask:
    def __init__(self, assignment: Assignment, settings: Settings, results: ResultsOf) -> None:
        self._settings = settings
        self._files = layout.sets_here()[0]
        if isinstance(assignment, TfAssignment) and not assignment.k_span:
            assignment = self._past_recorded_levels(assignment, results(self._files))
        self._left: Assignment | None = assignment

    def next(self, worker: int, is_free: IsFree, may_grow: bool) -> Task | None:
        return Task(self._left, self._files) if self._left and is_free(self._left) else None

    def next_cert(self, is_free: IsFree) -> None:
        return None

    @contextmanager
    def settling(self, task: Task, result: Result | None) -> Iterator[Assignment]:
        yield task.assignment
        self._left = remainder(task.assignment, result, self._settings)

    def _past_recorded_levels(self, asked: TfAssignment, results: ResultsFile) -> TfAssignment:
        """No work line remembers how far the same command got before it was stopped."""
        statuses, low = ("NF", "F") if self._settings.after_factor == "never" else ("NF",), asked.bit_lo
        for high in range(low + 1, asked.bit_hi):
            if any(results.has_level(asked.exponent, low, high, status) for status in statuses):
                low = high
        if low > asked.bit_lo:
            log.info(f"{asked.exponent} has results up to 2^{low} in {results.path}, and goes on from there")
        return replace(asked, bit_lo=low)
