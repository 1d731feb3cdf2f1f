"""What owl remembers of a piece of work: whose it is, which files it owns, and whether its result is written."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from owl.gimps.assignments import Assignment
from owl.gimps.results import Fields, found_factors


class Status(StrEnum):
    BEGUN = "begun"
    FINISHED = "finished"  # the result is in the record, and may not be in the results file yet
    REPORTED = "reported"  # it is in the results file, and the proof, the work line and the clean-up may be left to do
    DROPPED = "dropped"  # it needs no result, as after a factor, and the clean-up is left to do
    CLOSED = "closed"


@dataclass(eq=False)
class Record:
    """The record of one test, P-1, Cert or bit level. The field names are part of the file's format.

    Paths are text, relative to the work folder unless the user gave them otherwise."""

    number: int  # unique among the records of its exponent
    work: Assignment  # with its assignment ID, and without a P-1 before it
    user: str | None = None
    flags: dict[str, Any] = field(default_factory=dict)  # those that decide what the work covers, such as -B1
    status: Status = Status.BEGUN
    other_ids: list[str | None] = field(default_factory=list)  # of the other queued lines that ask for the same work
    tmp_dirs: list[str] = field(default_factory=list)  # each -tmpDir that holds residues for its proof
    earlier_result: Fields | None = None  # of a finished piece of the same owner, whose savefile this one extends

    # The fields below are set when the piece ends. Until then it owns all that its kind of work saves for the exponent.
    savefiles: list[str] = field(default_factory=list)
    is_protected: bool = False  # from -cleanup, as the number is prime or may be
    is_cleaned_up: bool = False  # whether -cleanup has begun to delete the savefiles
    result: Fields | None = None
    expected: float = 0.0  # the number of factors that such a piece finds on average
    work_file: str | None = None  # None if a flag such as -prp asked for the work
    is_line_edited: bool = False  # True once a work line without an ID has been removed or shortened
    results_file: str | None = None
    proofs_folder: str = "."  # holds proof/ and proof-tmp/
    ticket: str | None = None  # names the link that shows, after a kill, whether the result was written

    @property
    def factors(self) -> set[str]:
        """The new factors that the result reports, in decimal."""
        return set(found_factors(self.result or {}))
