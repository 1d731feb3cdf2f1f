"""Takes a finished piece of work to the results file and out of the queue, exactly once, whenever owl is killed.

The piece goes through these steps, and its record says which are done:

1. The result goes into the record.
2. Its factors go to factors.txt, and it is appended to the results file.
3. The files that it names are published.
4. The work line is removed or shortened, and lines that a factor makes needless are dropped.
5. The files that are no longer needed are deleted."""

import logging
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from owl.errors import OwlError, explain
from owl.gimps import layout, results, resultsfile
from owl.gimps.assignments import Assignment, Batch
from owl.runner import discoveries, factors, matching
from owl.runner.hooks import Hooks
from owl.runner.one_task import OneTask
from owl.runner.ownership import Ownership
from owl.runner.queue import Entry, Queue, Task
from owl.runner.ranges.queue import RangeQueue
from owl.runner.records import Records
from owl.runner.work_files import WorkFiles
from owl.settings import Settings
from owl.stop import Stop
from owl.storage.durable import when_there_is_room
from owl.storage.locks import locked
from owl.tasks.events import Reported
from owl.tasks.kind import BatchDone, Done
from owl.tasks.kinds import Kinds
from owl.tasks.record import Record, Status

log = logging.getLogger(__name__)


@dataclass
class Recorder:
    settings: Settings
    kinds: Kinds
    ownership: Ownership
    work_files: WorkFiles
    one_task: OneTask
    hooks: Hooks
    stop: Stop
    range_queue: RangeQueue | None = None  # takes the batches of a range

    def queue_of(self, work_file: str | None) -> Queue:
        return self.work_files if work_file else self.one_task

    def record(self, task: Task, done: Done) -> Assignment | None:
        """Take a piece through all the steps, and return what is left of its task."""
        if self.range_queue and isinstance(done, BatchDone):
            self.range_queue.record(task, done)
            return None
        if done.verdict:
            log.info(done.verdict)
        purpose, kind = f"record the result of {done.work.exponent}", self.kinds.of(task.assignment)
        if not kind.writes_files:
            rest: Assignment | None = kind.remainder(task.assignment, done.work)
            when_there_is_room(partial(self.shorten, task, rest), purpose, self.stop)
            return rest
        records = Records(done.work.exponent)
        record = self.ownership.under_way(records, done.work) or records.add(work=done.work)
        self._note_result(record, task, done)
        own = when_there_is_room(partial(self._complete, records, record), purpose, self.stop)
        if record.status == Status.BEGUN:
            raise OwlError("a file that its result names is lost")
        return own.rest if own else matching.remainder(self.kinds, record, task.assignment)

    def shorten(self, task: Task, rest: Assignment | None, records: Records | None = None) -> None:
        """Leave only `rest` of the task in the queue. With `records`, which hold its result, edit duplicates too."""
        with self.queue_of(task.work_file).editing(task.assignment.exponent, task.work_file) as entries:
            copies = [entry for entry in entries if entry.task == task]
            for entry in copies[:1] if records is None else copies:
                entry.rest = rest
            if records is not None:
                self.ownership.drop_unwanted(records, entries)
                records.save()

    def complete(self, records: Records) -> None:
        """Do the steps that a kill or a failure has left undone. No worker may be running this exponent."""
        for record in [*records]:
            if record.status in (Status.FINISHED, Status.REPORTED):
                self._complete(records, record)
        self._tidy(records)

    def note_written_results(self, records: Records) -> None:
        """Note which results a killed owl has written, before anything else frees the lock that it left."""
        for record in records:
            self._note_if_written(record)
        records.save()

    def release(self, task: Task) -> None:
        """Tidy up after a task, once its worker has stopped writing."""
        if self.range_queue and isinstance(task.assignment, Batch):
            self.range_queue.release(task.assignment)
        elif self.kinds.of(task.assignment).writes_files:
            self.try_to_tidy(lambda: self._tidy(Records(task.assignment.exponent)))

    def try_to_tidy(self, action: Callable[[], None]) -> None:
        """Call `action`. If it fails, the work goes on, and the next start tries again."""
        try:
            when_there_is_room(action, "tidy up", self.stop)
        except (OwlError, OSError) as error:
            log.warning(f"Cannot tidy up: {explain(error)}")

    def _tidy(self, records: Records) -> None:
        for record in records:
            if record.status == Status.DROPPED:
                self.ownership.close(records, record)
        self.ownership.clean_up_tmp_dirs(records)
        self.ownership.delete_if_asked(records)
        self.ownership.forget_empty(records)
        records.save()

    def _note_result(self, record: Record, task: Task, done: Done) -> None:
        settings, earlier = self.settings, record.result or record.earlier_result
        record.work, record.user, record.work_file = done.work, settings.user, task.work_file
        record.results_file, record.proofs_folder = str(settings.results_file(task.files)), str(settings.pool or Path())
        record.status, record.earlier_result = Status.REPORTED, None
        if done.result:
            result = results.fields_of(done.result, aid=None, user=settings.user, computer=settings.cpu)
            record.is_protected = result.get("status") == "P"
            if earlier and results.is_same_outcome(earlier, result):
                log.info(f"{done.work.exponent} has this result already, from {earlier.get('timestamp')}")
                record.result = earlier
            else:
                record.result, record.status, record.expected = result, Status.FINISHED, done.expected

    def _complete(self, records: Records, record: Record) -> Entry | None:
        """Do the steps that are left. Return the entry of the piece's own line, if that was still queued."""
        kind, results_file = self.kinds.of(record.work), self._results_file(record)
        is_adopted = record.results_file is None
        comment = f"# owl has finished piece {record.number} of {records.exponent}.\n".encode()
        queue = OneTask(None) if is_adopted else self.queue_of(record.work_file)
        with queue.editing(records.exponent, None if record.factors else record.work_file) as entries:
            self._note_if_written(record)
            record.is_line_edited |= self.work_files.has_comment(comment)
            own = None if record.is_line_edited else self._find_line(records, record, entries)
            if record.result and record.status == Status.FINISHED:
                record.result = results.with_id(record.result, record.work.aid)
                record.ticket = record.ticket or uuid.uuid4().hex
            records.save()
            is_intact = kind.stage(record)
            if is_intact and record.status == Status.FINISHED:
                self._report(records, record, results_file)
            if record.ticket:
                resultsfile.drop_link(results_file, record.ticket, self.stop)
                record.ticket = None
            if not is_intact:
                self._reopen(records, record)
                return None
            kind.publish(record)
            self._edit_queue(record, own, entries)
            if own and record.work.aid is None:
                # After a kill, this tells a new line for the same work from the old line that has been given an ID.
                own.comment = comment
            if self.ownership.drop_unwanted(records, entries):
                records.save()
        if self.work_files.has_comment(comment):
            record.is_line_edited = True
            records.save()
            self.work_files.remove_comment(comment)
        self.ownership.close(records, record)
        self.ownership.delete_if_asked(records)
        records.save()
        return own

    def _note_if_written(self, record: Record) -> None:
        result, ticket = record.result, record.ticket
        if result and ticket and not resultsfile.not_arrived(self._results_file(record), [result], ticket):
            record.status = Status.REPORTED

    def _find_line(self, records: Records, record: Record, entries: list[Entry]) -> Entry | None:
        """Return the piece's own line, and give that line's records its ID, which a client may have changed.

        Once the result is written, the line may be gone already. Only a first ID can then be told from a new line."""
        in_file = [entry for entry in entries if entry.task.work_file == record.work_file]
        lines = {entry: entry.task.assignment for entry in in_file}
        ids = {entry: line.aid for entry, line in lines.items() if matching.covers(self.kinds, record, line)}
        own = next((entry for entry in ids if ids[entry] == record.work.aid), None)
        if not own and (record.status == Status.FINISHED or record.work.aid is None):
            own = next((entry for entry in ids if ids[entry] not in record.other_ids), None)
        if own:
            later = [other for other in records if other.status == Status.BEGUN and other.work.aid == record.work.aid]
            for piece in record, *(other for other in later if matching.covers(self.kinds, other, lines[own])):
                piece.work = replace(piece.work, aid=ids[own])  # type: ignore[arg-type]
            record.other_ids = matching.other_ids(self.kinds, record, [*lines.values()])
        return own

    def _report(self, records: Records, record: Record, results_file: Path) -> None:
        assert record.result
        assert record.ticket
        discoveries.keep(record.result)
        factors.note([record.result], record.expected, record.ticket)
        with locked(results_file, self.stop):
            resultsfile.append(results_file, [record.result], record.ticket, self.stop)
            record.status = Status.REPORTED
            brief = f"{records.exponent} has its result in {results_file}"
            log.info(f"Written to {results_file}: {results.to_line(record.result)}", extra={"screen": brief})
            self.hooks.notify(records.exponent, Reported(record.result))
            records.save()

    def _reopen(self, records: Records, record: Record) -> None:
        """Mark the piece as unfinished, so that it runs again. A result that has been written stays in the record."""
        log.warning(f"{records.exponent} has lost a file that its result names, and will make it again")
        if record.status == Status.FINISHED:
            record.result = None
        record.status, record.savefiles = Status.BEGUN, []
        records.save()

    def _edit_queue(self, record: Record, own: Entry | None, entries: list[Entry]) -> None:
        """Shorten the piece's own line, and drop those that its factors end, unless they list these factors."""
        for entry in entries:
            line = entry.task.assignment
            has_news = not record.factors <= set(map(str, getattr(line, "factors", ())))
            if entry is own:
                entry.rest = matching.remainder(self.kinds, record, line)
            elif has_news and self.kinds.of(record.work).factor_ends(line):
                log.info(
                    f"{line.exponent} has a new factor, so this is dropped from {entry.task.work_file}: {entry.text}"
                )
                entry.rest = None

    def _results_file(self, record: Record) -> Path:
        """Return the file that the result was meant for or, if its folder has gone, this run's results file."""
        if record.results_file and Path(record.results_file).parent.is_dir():
            return Path(record.results_file)
        return self.settings.results_file(layout.sets_here()[0])
