"""Compares records with queued assignments. Nothing here changes a file."""

from pathlib import Path

from owl.gimps.assignments import Assignment
from owl.gimps.results import is_by_owl
from owl.tasks.kinds import Kinds
from owl.tasks.record import Record, Status


def covers(kinds: Kinds, record: Record, assignment: Assignment) -> bool:
    """Return True if the record's piece is one that the assignment asks for, whoever each belongs to."""
    return bool(kinds.of(assignment).remainder(assignment, record.work) != assignment)


def remainder(kinds: Kinds, record: Record, assignment: Assignment) -> Assignment | None:
    """Return what the record's finished piece, and any factor that it found, leave of the assignment."""
    if record.factors and covers(kinds, record, assignment) and kinds.of(record.work).factor_ends(assignment):
        return None
    rest: Assignment | None = kinds.of(assignment).remainder(assignment, record.work)
    return rest


def other_ids(kinds: Kinds, record: Record, queued: list[Assignment]) -> list[str | None]:
    """Return the IDs of the lines that ask for the record's piece under another ID."""
    ids = (line.aid for line in queued if covers(kinds, record, line) and line.aid != record.work.aid)
    return list(dict.fromkeys(ids))


def find_answer(kinds: Kinds, records: list[Record], assignment: Assignment, user: str | None) -> Record | None:
    """Return the record of a reported piece that the assignment asks for again.

    Another ID or another user makes a new assignment. Without an ID, so does a result that came from another program,
    or whose savefiles the user has deleted."""
    for record in reversed(records):
        if not record.result or record.status == Status.BEGUN or not covers(kinds, record, assignment):
            continue
        is_same_owner = assignment.aid in (None, record.work.aid) and user in (None, record.user)
        kept = [] if record.is_cleaned_up else record.savefiles
        is_deleted = bool(kept) and not any(Path(path).exists() for path in kept)
        is_wanted_again = not assignment.aid and (is_deleted or not is_by_owl(record.result))
        if is_same_owner and not is_wanted_again and kinds.of(record.work).is_satisfied_by(record):
            return record
    return None
