"""Decides, from the records, whether a queued task is new, under way or done already."""

import logging

from owl.errors import OwlError
from owl.gimps import results
from owl.gimps.assignments import Assignment, kind_of
from owl.runner import matching
from owl.runner.queue import Queue, Task
from owl.runner.recorder import Recorder
from owl.runner.records import Records
from owl.tasks.record import Record

log = logging.getLogger(__name__)


class Admission:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._kinds, self._ownership = recorder, recorder.kinds, recorder.ownership

    def can_run(self, queue: Queue, assignment: Assignment) -> bool:
        """Return False if another line's test is under way in the same savefiles. Raise OwlError if it is not ready."""
        kind = self._kinds.of(assignment)
        try:
            kind.require_ready(assignment)
        except OwlError:
            if not self._answer(self._ownership.records_for(assignment), assignment):
                raise
        if not kind.is_test or len(queued := queue.peek(assignment.exponent)) < 2:
            return True
        begun = self._ownership.under_way(Records(assignment.exponent), assignment)
        alike = [line for line in queued if begun and matching.covers(self._kinds, begun, line)]
        owners = [line for line in alike if begun and line.aid == begun.work.aid]
        return not owners or assignment in owners

    def admit(self, task: Task) -> list[Record] | None:
        """Give each piece of the task its record and its savefiles, and return the records.

        Return None instead if a piece is done already. The queue has then changed, and must be asked again."""
        assignment, kind = task.assignment, self._kinds.of(task.assignment)
        if not kind.writes_files:
            return []
        queue, records = self._recorder.queue_of(task.work_file), self._ownership.records_for(assignment)
        self._recorder.complete(records)
        if assignment not in (queued := queue.peek(assignment.exponent)):
            return None
        if answer := self._answer(records, assignment):
            self._skip(task, records, answer)
            return None
        claimed = [self._ownership.claim(records, piece) for piece in kind.pieces(assignment)]
        for record in claimed:
            record.other_ids = matching.other_ids(self._kinds, record, queued)
        records.save()
        return claimed

    def _answer(self, records: Records, assignment: Assignment) -> Record | None:
        return matching.find_answer(self._kinds, records, assignment, self._recorder.settings.user)

    def _skip(self, task: Task, records: Records, answer: Record) -> None:
        assert answer.result
        self._recorder.shorten(task, matching.remainder(self._kinds, answer, task.assignment), records)
        self._recorder.complete(records)
        work = f"{records.exponent} {kind_of(answer.work)}{self._kinds.of(answer.work).label(answer.work)}"
        log.info(
            f"{work} has its result already, from {answer.result.get('timestamp')} UTC:"
            f" {results.outcome(answer.result)}. To repeat the work, delete its savefiles and {records.path}"
        )
