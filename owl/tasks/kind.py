"""The interface between the runner and a kind of work.

An assignment consists of one or more pieces, each of which ends in one result: a test, the P-1 before it, a bit level.
A piece is itself an assignment. `Kind.run` yields a step as each piece ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from owl.arithmetic.engine import EngineFactory, Feature
from owl.arithmetic.searcher import SearcherFactory
from owl.arithmetic.spectrum_bank import BankFactory
from owl.gimps.assignments import Assignment, is_same_work
from owl.gimps.known import Factors
from owl.gimps.results import Fields, Result
from owl.stop import Stop
from owl.storage.series import Series
from owl.tasks.events import Progress, Report
from owl.tasks.record import Record, Status

A = TypeVar("A", bound=Assignment)
T = TypeVar("T")


@dataclass(frozen=True)
class Done:
    """A piece has ended. The task goes on once the runner has recorded that."""

    work: Assignment
    result: Result | None  # None if there is nothing to report
    verdict: str = ""  # for the log
    expected: float = 0.0  # the number of factors that such a piece finds on average
    is_last: bool = False  # if so, the device takes another task while the runner records this one


@dataclass(frozen=True)
class BatchDone(Done):
    """A batch of a range has ended, with all its results."""

    results: Sequence[Result] = ()
    next_size: int = 1  # the exponents that this worker should get next


class NeedsDevice(Exception):
    """A task's last piece could not end in the background. Its line stays in the queue, and runs again in its turn."""


@dataclass(frozen=True)
class Background:
    """A piece ends later, on the host. The device is free for the task's next piece, or else for another task."""

    done: Future[Done]
    stage: str  # what the screen and -status show meanwhile

    @classmethod
    def of(cls, outcome: Future[T], as_done: Callable[[T], Done], stage: str = "GCD") -> "Done | Background":
        """Return the step for a piece whose outcome may still be to come."""
        done: Future[Done] = Future()

        def pass_on(ended: Future[T]) -> None:
            try:
                done.set_result(as_done(ended.result()))
            except Exception as error:
                done.set_exception(error)

        outcome.add_done_callback(pass_on)
        return done.result() if done.done() else cls(done, stage)


@dataclass(frozen=True)
class Next:
    """The task turns to a piece of another kind."""

    work: Assignment


Step = Done | Background | Next
Steps = Generator[Step, None, None]


class Device(EngineFactory, SearcherFactory, Protocol):
    """A worker's device. Calling it opens an engine."""

    squarings_ahead: int  # the task's estimate, which sets the time for tuning

    def prepare(self, exponent: int, features: Feature = Feature.NONE) -> None:
        """Start to build an engine's kernels in the background. This never fails, and may do nothing."""

    def prepare_searcher(self, bits: int) -> None:
        """Start to build the kernels for candidates of so many bits, likewise."""

    def banks(self, exponent: int) -> BankFactory: ...


@dataclass(frozen=True)
class Context:
    """What a task runs with."""

    device: Device
    report: Report
    stop: Stop
    record: Record | None = None  # of the assignment's last piece, if its kind saves anything
    known: Factors = field(default_factory=dict)  # what -known lists for the assignment's exponents


def folder_of(exponent: int) -> Path:
    """Return the folder for the exponent's savefiles."""
    return Path(str(exponent))


@dataclass(frozen=True)
class Kind(ABC, Generic[A]):
    """A kind of work. A subclass declares the settings that it needs as fields, under their names in Settings.

    `run` and `prepare` are called in a worker, and all other methods in the runner or by -status, without a device.
    Those that change files must be safe to repeat, as they are called again after a kill."""

    assignment_type: ClassVar[type[Assignment]]
    is_test: ClassVar[bool] = False  # a test obeys -iters, and makes way for urgent work
    writes_files: ClassVar[bool] = True  # if not, it gets no record, and its flag may run beside another owl

    # Running

    def from_flags(self) -> A | None:
        """Return the assignment that a flag such as -prp asks for, if one is given."""
        return None

    def require_ready(self, assignment: A) -> None:
        """Raise OwlError if the line cannot be run yet."""
        return

    def pieces(self, assignment: A) -> list[Assignment]:
        """Return the pieces whose savefiles the assignment needs from its start, in their order."""
        return [assignment]

    def first_piece(self, assignment: A) -> Assignment:
        """Return the piece that `run` will begin with."""
        return assignment

    @abstractmethod
    def run(self, assignment: A, context: Context) -> Steps:
        """Do the work. If asked to stop, save and raise Stopped."""

    def prepare(self, assignment: A, device: Device) -> None:
        """Tell the device which kernels the work will need, so that they are built while it does earlier work."""
        return

    def progress(self, work: A) -> Progress | None:
        """Return how far the newest savefile has come, if that is quick to tell."""
        return None

    def label(self, work: A) -> str:
        """Return what -status shows after the name of the kind."""
        return ""

    # What a finished piece means for the queue

    def remainder(self, assignment: A, done: Assignment) -> A | None:
        """Return what is left of the assignment once the piece `done` is done. That may be all of it."""
        return None if is_same_work(assignment, done) else assignment

    def flags(self, work: A) -> dict[str, Any]:
        """Return the settings that decide what the work covers. A run with other values counts as new work."""
        return {}

    def is_satisfied_by(self, record: Record) -> bool:
        """Return True if the record's result will do when its work is asked for again, and False to run it again."""
        return self.flags(record.work) == record.flags  # type: ignore[arg-type]

    def factor_ends(self, other: Assignment) -> bool:
        """Return True if a factor that this kind finds makes the other assignment needless."""
        return False

    # Files

    def series(self, work: A) -> list[Series[Any]]:
        """Return the series of files that the piece saves. Pieces with the same first series share their files."""
        return []

    def builds_on(self, work: A, record: Record, is_same_owner: bool) -> bool:
        """Return True if the piece may go on from the savefiles that the record owns."""
        return record.status == Status.BEGUN and (record.result is None or record.work.aid in (None, work.aid))

    def as_begun(self, asked: A, begun: Assignment) -> A:
        """Return the assignment to run when a flag asks for `asked`, and `begun` is under way."""
        return asked

    def begin(self, record: Record) -> None:
        """Add to the record what this run will use."""
        return

    def stage(self, record: Record) -> bool:
        """Prepare the files that the result names, such as a proof, before it is written. Return False if lost."""
        return True

    def publish(self, record: Record) -> None:
        """Hand over files, after the result is written and before the work line goes."""
        return

    def clean_up(self, record: Record) -> None:
        """Delete the files that nobody needs once the piece has ended, with or without -cleanup."""
        for series in self.series(record.work):  # type: ignore[arg-type]
            series.remove()

    # Work that has no record: that of other programs, and of owl 0.1.0

    def usual_work(self, exponent: int) -> A | None:
        """Return a plain assignment for the exponent, to find its savefiles by, or None if the kind keeps none."""
        return None

    def piece_done_by(self, work: A, result: Fields) -> A | None:
        """Return the piece that gave this result, if it is the first of `work` or left its savefiles; else None."""
        return None

    def is_at_end(self, work: A) -> bool:
        """Return True if the newest savefile is the last one that owl writes in a test."""
        return False

    def may_resume_unrecorded(self, work: A) -> bool:
        """Return False if the savefiles must be those of a finished piece, though no result says so."""
        return True
