"""What PRP and Lucas-Lehmer tests have in common as kinds of work: the P-1 before them, and their savefiles."""

from abc import abstractmethod
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from owl.arithmetic.engine import Feature
from owl.gimps.assignments import Assignment, LlAssignment, PrpAssignment, is_same_work, kind_of
from owl.gimps.results import Fields, LlResult, PrpResult, is_by_owl
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.storage.series import Series
from owl.tasks import shifts
from owl.tasks.checking.schedule import IterationLimit
from owl.tasks.events import Notice, Progress
from owl.tasks.kind import Background, Context, Device, Done, Kind, Next, Steps, folder_of
from owl.tasks.pm1.kind import Pm1Settings
from owl.tasks.pm1.run import FEATURES as PM1_FEATURES
from owl.tasks.pm1.state import savefiles as pm1_savefiles
from owl.tasks.record import Record

UNDER_WAY = 0.05  # a test that is further along than this has no P-1 put before it
PEER_SAVE_INTERVAL = 1_000_000  # the last savefile of gpuowl's or PRPLL's finished test is this near its end

T = TypeVar("T", bound=PrpAssignment | LlAssignment)


@dataclass(frozen=True)
class PrimalityTest(Pm1Settings, Kind[T]):
    iters: int | None
    block: int | None
    log: int | None
    shift: int | None
    kept_savefiles: int

    is_test = True
    worktype: ClassVar[str]  # as its results have it
    features: ClassVar[Feature] = Feature.NONE  # of its engine

    @abstractmethod
    def savefiles(self, exponent: int) -> Savefiles | LlSavefiles: ...

    @abstractmethod
    def squarings(self, exponent: int) -> int: ...

    @abstractmethod
    def run_test(self, test: T, context: Context) -> PrpResult | LlResult | IterationLimit | Future[LlResult]:
        """Run the test. A future means that only the last Jacobi check is left, which needs no device."""

    @abstractmethod
    def verdict(self, result: Any) -> str: ...

    def pieces(self, assignment: T) -> list[Assignment]:
        return [assignment.pm1, _without_pm1(assignment)] if assignment.pm1 else [assignment]

    def first_piece(self, assignment: T) -> Assignment:
        p = assignment.exponent
        if assignment.pm1 and self.iters is None:
            saved = self.progress(assignment)
            if not saved or saved.done < UNDER_WAY * saved.total or pm1_savefiles(folder_of(p), p).newest_first():
                return assignment.pm1
        return _without_pm1(assignment)

    def run(self, assignment: T, context: Context) -> Steps:
        """Run the P-1 if there is one, and then the test, which begins during the last GCD of that P-1."""
        test = _without_pm1(assignment)
        saved = self.progress(test)
        left = test.exponent - (saved.done if saved else 0)
        context.device.squarings_ahead = left if self.iters is None else min(left, self.iters)
        if assignment.pm1 and self.first_piece(assignment) is assignment.pm1:
            yield from self.run_pm1(assignment.pm1, context, is_optional=True)
            yield Next(test)
        outcome = self.run_test(test, context)
        if isinstance(outcome, IterationLimit):
            context.report(Notice(f"paused by -iters at iteration {outcome.k}, res64 {outcome.res64:016x}"))
        elif isinstance(outcome, Future):
            yield Background.of(outcome, lambda result: Done(test, result, self.verdict(result)), "Jacobi")
        else:
            yield Done(test, outcome, self.verdict(outcome))

    def prepare(self, assignment: T, device: Device) -> None:
        if assignment.pm1:
            device.prepare(assignment.exponent, PM1_FEATURES)
        device.prepare(assignment.exponent, self.features)

    def progress(self, work: T) -> Progress | None:
        saved = self.savefiles(work.exponent).read_header()
        if not saved or not saved.k:
            return None
        return Progress(kind_of(work), saved.k, self.squarings(work.exponent), saved.seconds / saved.k, saved.errors)

    def remainder(self, assignment: T, done: Assignment) -> T | None:
        if assignment.pm1 and is_same_work(assignment.pm1, done):
            return _without_pm1(assignment)
        return super().remainder(assignment, done)

    def flags(self, work: T) -> dict[str, Any]:
        return {} if self.shift is None else {"shift": self.shift}

    def is_satisfied_by(self, record: Record) -> bool:
        """Return False for a test without an ID if -shift now asks for another shift."""
        return record.work.aid is not None or self.shift in (None, record.flags.get("shift"))

    def clean_up(self, record: Record) -> None:
        """Delete the checkpoints of the shift. A test's savefiles stay unless -cleanup is given."""
        p = record.work.exponent
        shifts.checkpoints(self.savefiles(p).folder, p).remove()

    def series(self, work: T) -> list[Series[Any]]:
        return [self.savefiles(work.exponent)]

    def builds_on(self, work: T, record: Record, is_same_owner: bool) -> bool:
        """Return True for an unfinished test, whatever its ID, unless `work` is the double-check of it."""
        begun = record.work
        is_first_test = isinstance(begun, PrpAssignment | LlAssignment) and not begun.is_double_check
        checks_it = work.is_double_check and is_first_test and begun.aid not in (None, work.aid)
        return super().builds_on(work, record, is_same_owner) and not checks_it

    def as_begun(self, asked: T, begun: Assignment) -> T:
        """Return the test under the ID of the work line that began it, so that the line is not run again."""
        is_same_test = isinstance(begun, type(asked)) and replace(begun, aid=None, is_double_check=False) == asked
        return begun if is_same_test else asked  # type: ignore[return-value]

    def piece_done_by(self, work: T, result: Fields) -> T | None:
        if result.get("worktype") != self.worktype:
            return None
        if is_by_owl(result):
            is_finished = self.is_at_end(work)
        else:
            saved = self.progress(work)
            is_finished = saved is not None and saved.total - saved.done <= PEER_SAVE_INTERVAL
        has_same_id = work.aid is not None and work.aid == result.get("aid")
        return replace(work, is_double_check=work.is_double_check and has_same_id) if is_finished else None

    def may_resume_unrecorded(self, work: T) -> bool:
        return not (work.is_double_check and self.is_at_end(work))


def _without_pm1(test: T) -> T:
    return replace(test, pm1=None)
