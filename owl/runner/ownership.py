"""Decides which record owns which savefiles, moves them out of a new assignment's way, and deletes them."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from owl.errors import OwlError
from owl.gimps import layout
from owl.gimps.assignments import Assignment, kind_of
from owl.gimps.history import History
from owl.gimps.results import PROGRAM, Fields, is_by_owl
from owl.runner import matching
from owl.runner.queue import Entry
from owl.runner.records import Records
from owl.settings import Settings
from owl.storage import durable
from owl.tasks.kind import folder_of
from owl.tasks.kinds import Kinds
from owl.tasks.record import Record, Status

_SET_ASIDE = "finished-"  # followed by a record's number, it names a subfolder for savefiles that must not be resumed
_WITHOUT_RECORDS = {"name": PROGRAM, "version": "0.1.0"}

log = logging.getLogger(__name__)


class Ownership:
    """Assigns savefiles to records. Its methods change records and files, and the caller then saves the records."""

    def __init__(self, settings: Settings, kinds: Kinds) -> None:
        self._settings, self._kinds = settings, kinds
        self._history = History([settings.results_file(files) for files in layout.sets_here()])
        self._first_file = lru_cache(32)(self._find_first_file)

    def records_for(self, assignment: Assignment) -> Records:
        """Return the exponent's records, with new ones for the assignment's pieces that were finished without any."""
        records = Records(assignment.exponent)
        for piece in self._pieces(assignment):
            self._adopt(records, piece)
        return records

    def as_begun(self, asked: Assignment) -> Assignment:
        """Return the assignment to run for a flag such as -prp. That may be one which a work line began."""
        begun = self.under_way(Records(asked.exponent), asked)
        return self._kinds.of(asked).as_begun(asked, begun.work) if begun else asked

    def claim(self, records: Records, work: Assignment) -> Record:
        """Return the record under which the piece runs. Savefiles that it may not resume are set aside."""
        kind, own, earlier = self._kinds.of(work), None, None
        for record in [record for record in records if self._holds_files_of(record, work)]:
            is_same_owner = matching.is_same_owner(record, work, self._settings.user)
            if not kind.builds_on(work, record, is_same_owner):
                self._set_aside(records, record)
            elif record.result is None or record.status == Status.BEGUN:
                own = record
            else:
                record.savefiles = [*filter(_is_set_aside, record.savefiles)]
                earlier = record.result if is_same_owner else None
        if own is None:
            if self._unowned(records, work) and not kind.may_resume_unrecorded(work):
                self._set_aside(records, records.add(work=work))
            tmp_dirs = self._history.tmp_dirs(work.exponent) if self._unowned(records, work) else []
            own = records.add(work=work, tmp_dirs=tmp_dirs, earlier_result=earlier)
        elif own.work.aid not in (None, work.aid):
            own.earlier_result = None
        own.work, own.user, own.flags = work, self._settings.user, kind.flags(work)
        own.status, own.savefiles = Status.BEGUN, []
        kind.begin(own)
        return own

    def under_way(self, records: Records, work: Assignment) -> Record | None:
        """Return the record of the unfinished piece that has the same savefiles."""
        begun = (record for record in records if record.status == Status.BEGUN)
        return next((record for record in begun if self._share_files(record.work, work)), None)

    def has_finished_savefiles(self, work: Assignment) -> bool:
        """Return True if the savefiles that the piece would resume from are those of an ended piece."""
        return bool(self._files_of(work)) and not self._unowned(Records(work.exponent), work)

    def _adopt(self, records: Records, work: Assignment) -> None:
        """Add a record for each piece that another program, or owl 0.1.0, has finished where `work` would begin."""
        kind, unowned, found = self._kinds.of(work), self._unowned(records, work), list[Record]()
        leaves_savefiles = kind.usual_work(work.exponent) is not None
        if (leaves_savefiles and not unowned) or self.under_way(records, work):
            return
        for result in self._history.results(work.exponent):
            with suppress(OwlError, ValueError, TypeError):  # the line may hold anything
                # Every result since 0.2.0 has a record. If that and the savefiles are gone, the user wants a repeat.
                may_lack_record = unowned or result.get("program") == _WITHOUT_RECORDS
                is_known = not may_lack_record or any(record.result == result for record in records)
                if not is_known and (piece := kind.piece_done_by(work, result)):
                    found.append(self._add_past(records, piece, result))
        if owners := [record for record in found if self._share_files(record.work, work)]:
            owners[-1].savefiles = unowned
            owners[-1].is_protected = any(record.is_protected for record in owners)

    def adopt_all(self, records: Records) -> None:
        """Add records for the finished work on an exponent that is not queued, and for tests that a factor ended."""
        for kind in self._kinds:
            if (work := kind.usual_work(records.exponent)) and self._unowned(records, work):
                self._adopt(records, work)
                if kind.is_test and not self.under_way(records, work) and self._history.has_dropped_test(work.exponent):
                    self._drop(records, work)

    def drop_unwanted(self, records: Records, entries: list[Entry]) -> bool:
        """Drop the pieces of removed lines, unless a line that stays can resume them. Return True if any is dropped."""
        wanted = [piece for entry in entries if entry.rest for piece in self._pieces(entry.rest)]
        wanted += [record.work for record in records if record.status == Status.REPORTED]
        for piece in (piece for entry in entries if not entry.rest for piece in self._pieces(entry.task.assignment)):
            if not any(self._share_files(piece, other) for other in wanted):
                self._drop(records, piece)
        return any(record.status == Status.DROPPED for record in records)

    def _drop(self, records: Records, work: Assignment) -> None:
        if self._unowned(records, work):
            self._adopt(records, work)
        if record := self.under_way(records, work):
            record.status = Status.DROPPED
        elif self._unowned(records, work):
            tmp_dirs, may_be_prime = self._history.tmp_dirs(work.exponent), self._kinds.of(work).is_at_end(work)
            records.add(work=work, status=Status.DROPPED, tmp_dirs=tmp_dirs, is_protected=may_be_prime)

    def close(self, records: Records, record: Record) -> None:
        """Delete what the ended piece no longer needs, and list the savefiles that it keeps."""
        self._clean_up(record)
        record.savefiles += self._unowned(records, record.work)
        record.savefiles = [path for path in record.savefiles if Path(path).exists()]
        record.status, record.other_ids = Status.CLOSED, []

    def clean_up_tmp_dirs(self, records: Records) -> None:
        """Delete what ended pieces have left in a -tmpDir that was not mounted at their end."""
        unclosed = [record.work for record in records if record.status != Status.CLOSED]
        for record in records:
            has_leftovers = any(_has_folder(tmp_dir, record) for tmp_dir in record.tmp_dirs)
            if has_leftovers and not any(self._share_files(record.work, other) for other in unclosed):
                self._clean_up(record)

    def _clean_up(self, record: Record) -> None:
        missing = [tmp_dir for tmp_dir in record.tmp_dirs if not _has_folder(tmp_dir, record)]
        try:
            for series in self._kinds.of(record.work).series(record.work):
                series.remove_temporary_files()
            self._kinds.of(record.work).clean_up(record)
        except OSError as error:
            log.warning(f"{error.filename} could not be deleted: {error.strerror}")
        record.tmp_dirs = missing

    def delete_if_asked(self, records: Records) -> None:
        """Delete the savefiles of ended work if -cleanup is given, except those of a prime."""
        for record in records:
            if self._settings.cleanup and record.status == Status.CLOSED and not record.is_protected:
                self._delete_savefiles(records, record)

    def forget_empty(self, records: Records) -> None:
        """Remove the records that have neither a result nor a file, and the exponent's folder if it is empty."""
        for record in [*records]:
            has_files = record.savefiles or record.tmp_dirs or self._has_files(record)
            if record.result is None and record.status in (Status.BEGUN, Status.CLOSED) and not has_files:
                records.remove(record)
        _remove_if_empty(folder_of(records.exponent))

    def _share_files(self, one: Assignment, other: Assignment) -> bool:
        return self._first_file(one) is not None and self._first_file(one) == self._first_file(other)

    def _find_first_file(self, work: Assignment) -> Path | None:
        return next((series.path(0) for series in self._kinds.of(work).series(work)), None)

    def _pieces(self, assignment: Assignment) -> list[Assignment]:
        return self._kinds.of(assignment).pieces(assignment)

    def _add_past(self, records: Records, piece: Assignment, result: Fields) -> Record:
        """Add the record of a result that had none. One of owl's may still have a file to publish."""
        aid, user = (value if isinstance(value := result.get(name), str) else None for name in ("aid", "user"))
        return records.add(
            work=replace(piece, aid=aid and aid.upper()),  # type: ignore[arg-type]
            user=user,
            flags=self._kinds.of(piece).flags(piece),
            status=Status.REPORTED if is_by_owl(result) else Status.CLOSED,
            tmp_dirs=self._history.tmp_dirs(piece.exponent) if is_by_owl(result) else [],
            is_protected=result.get("status") == "P",
            result=result,
            proofs_folder=str(self._settings.pool or Path()),
        )

    def _files_of(self, work: Assignment) -> list[str]:
        return [path.as_posix() for series in self._kinds.of(work).series(work) for path in series.newest_first()]

    def _has_files(self, record: Record) -> bool:
        return record.status == Status.BEGUN and bool(self._files_of(record.work))

    def _unowned(self, records: Records, work: Assignment) -> list[str]:
        """Return the savefiles that the piece would resume from, and that no ended piece lists."""
        owned = {path for record in records for path in record.savefiles}
        return [path for path in self._files_of(work) if path not in owned]

    def _holds_files_of(self, record: Record, work: Assignment) -> bool:
        is_in_place = not all(map(_is_set_aside, record.savefiles))
        return (is_in_place or record.status == Status.BEGUN) and self._share_files(record.work, work)

    def _set_aside(self, records: Records, record: Record) -> None:
        if record.status == Status.BEGUN:  # its outcome is not known
            record.savefiles, record.status, record.is_protected = self._files_of(record.work), Status.CLOSED, True
        folder = self._kinds.of(record.work).series(record.work)[0].folder / f"{_SET_ASIDE}{record.number}"
        # gpuowl's files in the work folder itself have the same names as those in the exponent's folder.
        places = {Path(path): folder / (Path(path).name if "/" in path else f"top-{path}") for path in record.savefiles}
        moved = [*dict.fromkeys(place.as_posix() for place in places.values())]
        record.savefiles = [*dict.fromkeys([*record.savefiles, *moved])]  # a kill may leave a file in either place
        records.save()
        for path in filter(Path.exists, places):
            folder.mkdir(parents=True, exist_ok=True)
            durable.move(path, places[path])
        record.savefiles = [path for path in moved if Path(path).exists()]
        if record.savefiles:
            what = f"{record.work.exponent} starts afresh"
            log.info(f"{what}; the savefiles of the earlier {kind_of(record.work)} are now in {folder}")

    def _delete_savefiles(self, records: Records, record: Record) -> None:
        if not record.savefiles:
            return
        record.is_cleaned_up = True  # or after a kill it would seem that the user wants the work repeated
        records.save()
        with suppress(OSError):  # the next start tries again
            for path in map(Path, reversed(record.savefiles)):
                path.unlink(missing_ok=True)
                if _is_set_aside(path):
                    _remove_if_empty(path.parent)
            for series in self._kinds.of(record.work).series(record.work):
                if not series.newest_first():
                    series.remove()  # its temporary files
                    _remove_if_empty(series.folder)
            record.savefiles = []


def exponents_in(folder: Path) -> list[int]:
    """Return the exponents that have a folder there, such as `1277` or `ll-1277`, or a savefile such as `1277.owl`."""
    names = (re.fullmatch(r"(?:[a-z]+-)?([0-9]{1,10})(?:(?:-[a-z]+)?\.owl)?", path.name) for path in folder.glob("*"))
    return sorted({int(name[1]) for name in names if name})


def _is_set_aside(path: str | Path) -> bool:
    return f"/{_SET_ASIDE}" in (path if isinstance(path, str) else path.as_posix())


def _has_folder(tmp_dir: str, record: Record) -> bool:
    return os.path.isdir(tmp_dir / folder_of(record.work.exponent))  # noqa: PTH112 (it never raises)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
