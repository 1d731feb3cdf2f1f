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
    """Return what is left of the assignment after the record's piece and any factor that it found, or None."""
    if record.factors and covers(kinds, record, assignment) and kinds.of(record.work).factor_ends(assignment):
        return None
    rest: Assignment | None = kinds.of(assignment).remainder(assignment, record.work)
    return rest


def other_ids(kinds: Kinds, record: Record, queued: list[Assignment]) -> list[str | None]:
    """Return the IDs of the lines that ask for the record's piece under another ID."""
    ids = (line.aid for line in queued if covers(kinds, record, line) and line.aid != record.work.aid)
    return list(dict.fromkeys(ids))


def is_same_owner(record: Record, assignment: Assignment, user: str | None) -> bool:
    """Return False if the assignment has another ID than the record, or is for another user."""
    return assignment.aid in (None, record.work.aid) and user in (None, record.user)


def find_answer(kinds: Kinds, records: list[Record], assignment: Assignment, user: str | None) -> Record | None:
    """Return the record of a reported piece that the assignment asks for again.

    A result with another ID or user does not count. If the assignment has no ID, neither does a result of another
    program, or one whose savefiles the user has deleted. A repeat that is already under way goes on."""
    asked = [record for record in records if assignment.aid in (None, record.work.aid)]
    asked = [record for record in asked if covers(kinds, record, assignment)]
    asked = [record for record in asked if kinds.of(record.work).is_satisfied_by(record)]
    repeated = {type(record.work) for record in asked if record.status == Status.BEGUN}
    for record in reversed(asked):
        if record.result and type(record.work) not in repeated and is_same_owner(record, assignment, user):
            kept = [] if record.is_cleaned_up else record.savefiles
            is_deleted = bool(kept) and not any(Path(path).exists() for path in kept)
            if assignment.aid or (is_by_owl(record.result) and not is_deleted):
                return record
            if is_deleted:  # an older result does not count either
                repeated.add(type(record.work))
    return None
