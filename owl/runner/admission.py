"""Decides, from the records, whether a queued task is new, under way or done already."""

import logging

from owl.errors import OwlError
from owl.gimps import results
from owl.gimps.assignments import Assignment, Batch, kind_of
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
        """Return False if another line has begun work in the same savefiles, and so must run first.

        Raise OwlError if the line is not ready."""
        kind = self._kinds.of(assignment)
        try:
            kind.require_ready(assignment)
        except OwlError:
            if not self.is_answered(assignment):
                raise
        if not kind.writes_files or len(queued := queue.peek(assignment.exponent)) < 2:
            return True
        records, pieces = Records(assignment.exponent), kind.pieces(assignment)
        for piece in pieces if self._recorder.settings.iters is None else pieces[-1:]:
            owners = self._owners(records, piece, queued)
            if piece is not pieces[-1]:  # or else two tests could each wait for the other
                owners = [line for line in owners if type(line) is type(piece)]
            if owners and assignment not in owners:
                return False
        return True

    def is_answered(self, assignment: Assignment) -> bool:
        """Return True if a piece of the assignment has its result already."""
        return self._answer(self._ownership.records_for(assignment), assignment) is not None

    def admit(self, task: Task) -> list[Record] | None:
        """Give each piece of the task its record and its savefiles, and return the records.

        Return None instead if a piece is done already. The queue has then changed, and must be asked again."""
        assignment, kind = task.assignment, self._kinds.of(task.assignment)
        if self._recorder.range_queue and isinstance(assignment, Batch):
            self._recorder.range_queue.begin(assignment)
        if not kind.writes_files:
            return []
        queue, records = self._recorder.queue_of(task.work_file), self._ownership.records_for(assignment)
        self._recorder.complete(records)
        if assignment not in (queued := queue.peek(assignment.exponent)):
            return None
        if answer := self._answer(records, assignment):
            self._skip(task, records, answer)
            return None
        if not task.work_file and kind.is_test:
            self._require_no_other_line(records, assignment)
        claimed = [self._ownership.claim(records, piece) for piece in kind.pieces(assignment)]
        for record in claimed:
            record.other_ids = matching.other_ids(self._kinds, record, queued)
        records.save()
        return claimed

    def _owners(self, records: Records, piece: Assignment, queued: list[Assignment]) -> list[Assignment]:
        """Return the lines whose work is under way in the savefiles that the piece would use."""
        if not (begun := self._ownership.under_way(records, piece)):
            return []
        return [line for line in queued if line.aid == begun.work.aid and matching.covers(self._kinds, begun, line)]

    def _require_no_other_line(self, records: Records, asked: Assignment) -> None:
        """Raise OwlError if the test that a flag asks for would take the savefiles of another that is queued."""
        begun = self._ownership.under_way(records, asked)
        if begun and not matching.covers(self._kinds, begun, asked):
            with self._recorder.work_files.editing(asked.exponent) as entries:
                owners = [entry for entry in entries if self._owners(records, asked, [entry.task.assignment])]
            for entry in owners:
                raise OwlError(
                    f"{entry.text} in {entry.task.work_file} is under way in the same savefiles;"
                    " let it finish first, or give this test its own folder with -dir"
                )

    def _answer(self, records: Records, assignment: Assignment) -> Record | None:
        return matching.find_answer(self._kinds, records, assignment, self._recorder.settings.user)

    def _skip(self, task: Task, records: Records, answer: Record) -> None:
        assert answer.result
        self._recorder.shorten(task, matching.remainder(self._kinds, answer, task.assignment), records)
        self._recorder.complete(records)
        work = f"{records.exponent} {kind_of(answer.work)}{self._kinds.of(answer.work).label(answer.work)}"
        log.info(
            f"{work} has its result already, from {answer.result.get('timestamp')}:"
            f" {results.outcome(answer.result)}. To repeat the work, delete its savefiles and {records.path}"
        )
