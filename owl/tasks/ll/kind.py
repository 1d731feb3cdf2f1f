"""The Lucas-Lehmer test as a kind of work."""

from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from owl.gimps.assignments import LlAssignment
from owl.gimps.results import LlResult
from owl.gimps.savefiles import LlSavefiles
from owl.storage.series import Series
from owl.tasks.checking.schedule import IterationLimit, Options
from owl.tasks.kind import Context
from owl.tasks.ll.history import error_counts
from owl.tasks.ll.run import FEATURES, run_ll
from owl.tasks.primality import PrimalityTest
from owl.tasks.record import Record


@dataclass(frozen=True)
class Ll(PrimalityTest[LlAssignment]):
    ll: int | None

    assignment_type = LlAssignment
    worktype = "LL"
    features = FEATURES

    def from_flags(self) -> LlAssignment | None:
        return None if self.ll is None else LlAssignment(self.ll)

    def savefiles(self, exponent: int) -> LlSavefiles:
        files = LlSavefiles(Path(f"ll-{exponent}"), exponent)
        files.kept = self.kept_savefiles
        return files

    def squarings(self, exponent: int) -> int:
        return exponent - 2

    def is_at_end(self, work: LlAssignment) -> bool:
        state = self.savefiles(work.exponent).newest()
        return state is not None and state.k >= work.exponent - 3

    def run_test(self, test: LlAssignment, context: Context) -> LlResult | IterationLimit | Future[LlResult]:
        options, savefiles = Options(self.iters, self.block, self.log, self.shift), self.savefiles(test.exponent)
        in_background = self.iters is None  # with -iters, owl takes no other task, nor this one again
        return run_ll(test, options, context.device, savefiles, context.report, context.stop, in_background)

    def verdict(self, result: LlResult) -> str:
        p, (mark, meaning) = result.exponent, ("PP", "prime") if result.is_prime else ("CC", "composite")
        return f"{mark} {p} / {p}, {result.res64:016x}: 2^{p} - 1 is {meaning} by the Lucas-Lehmer test"

    def is_satisfied_by(self, record: Record) -> bool:
        """Return False if a Jacobi check failed: it misses half of all errors, so the test may hold another."""
        is_clean = not str((record.result or {}).get("error-code", "")).strip("0")
        return is_clean and super().is_satisfied_by(record)

    def series(self, work: LlAssignment) -> list[Series[Any]]:
        savefiles = self.savefiles(work.exponent)
        return [savefiles, error_counts(savefiles.folder, work.exponent)]

    def usual_work(self, exponent: int) -> LlAssignment:
        return LlAssignment(exponent)
