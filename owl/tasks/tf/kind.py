"""Trial factoring as a kind of work. Each bit level is a piece."""

import math
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from owl.gimps import known
from owl.gimps.assignments import Assignment, Pm1Assignment, TestAssignment, TfAssignment
from owl.gimps.results import Fields, TfResult, is_by_owl
from owl.storage.series import Series
from owl.tasks.events import Progress
from owl.tasks.formatting import new_factors, skipped_as_known
from owl.tasks.kind import Context, Device, Done, Kind, Steps, folder_of
from owl.tasks.record import Record
from owl.tasks.tf.goals import expected_factors, goals
from owl.tasks.tf.run import AfterFactor, TfOptions, run_tf, saved_progress
from owl.tasks.tf.short import LEAST_SPEED


@dataclass(frozen=True)
class Tf(Kind[TfAssignment]):
    tf: int | tuple[int, int] | None
    bits: tuple[int, int] | None
    k_span: tuple[int, int] | None
    after_factor: AfterFactor

    assignment_type = TfAssignment

    def from_flags(self) -> TfAssignment | None:
        if not isinstance(self.tf, int):
            return None
        if self.bits:
            return TfAssignment(self.tf, None, *self.bits)
        return TfAssignment.of_span(self.tf, *self.k_span) if self.k_span else None

    def run(self, assignment: TfAssignment, context: Context) -> Steps:
        listed = context.known.get(assignment.exponent, ())
        if self.after_factor != "never" and known.merged(assignment.factors, listed) != assignment.factors:
            yield Done(assignment, None, skipped_as_known(assignment.exponent))
            return
        folder, options = folder_of(assignment.exponent), TfOptions(self.after_factor, math.prod(listed))
        levels = run_tf(assignment, options, context.device, folder, context.report, context.stop)
        with closing(levels):
            for result in levels:
                level = replace(assignment, bit_lo=result.bit_lo, bit_hi=result.bit_hi)
                tells_something = result.range_complete or result.factors  # a span of k without a factor does not
                is_last = result.bit_hi == assignment.bit_hi
                yield Done(
                    level, result if tells_something else None, _verdict(result), expected_factors(result), is_last
                )

    def prepare(self, assignment: TfAssignment, device: Device) -> None:
        for goal in goals(assignment):
            if goal.size > LEAST_SPEED or goal.bit_hi == assignment.bit_hi:  # any others are searched with the next
                device.prepare_searcher(goal.bit_hi)

    def progress(self, work: TfAssignment) -> Progress | None:
        return saved_progress(folder_of(work.exponent), work)

    def label(self, work: TfAssignment) -> str:
        return f" {work.bit_lo}-{work.bit_hi}"

    def remainder(self, assignment: TfAssignment, done: Assignment) -> TfAssignment | None:
        if not isinstance(done, TfAssignment) or (done.k_span, done.factors) != (assignment.k_span, assignment.factors):
            return assignment
        if not done.bit_lo <= assignment.bit_lo < done.bit_hi:
            return assignment
        return replace(assignment, bit_lo=done.bit_hi) if done.bit_hi < assignment.bit_hi else None

    def is_satisfied_by(self, record: Record) -> bool:
        """Return False for a level that `-afterFactor class` cut short, if all of it is now asked for."""
        is_complete = bool((record.result or {}).get("rangecomplete"))
        return is_complete or self.k_span is not None or self.after_factor == "class"

    def factor_ends(self, other: Assignment) -> bool:
        return self.after_factor != "never" and isinstance(other, TestAssignment | Pm1Assignment | TfAssignment)

    def series(self, work: TfAssignment) -> list[Series[Any]]:
        return [goals(work)[0].checkpoints(folder_of(work.exponent))]

    def piece_done_by(self, work: TfAssignment, result: Fields) -> TfAssignment | None:
        low, high = result.get("bitlo"), result.get("bithi")
        is_whole_level = result.get("worktype") == "TF" and result.get("rangecomplete") and not work.k_span
        is_own = is_by_owl(result) and work.aid in (None, result.get("aid"))
        if is_own and is_whole_level and isinstance(low, int) and isinstance(high, int):
            return replace(work, bit_lo=low, bit_hi=high) if work.bit_lo < high and low < work.bit_hi else None
        return None


def _verdict(result: TfResult) -> str:
    part = "" if result.range_complete else "in the part searched "
    return f"{result.exponent} has {new_factors(result.factors)} {part}from 2^{result.bit_lo} to 2^{result.bit_hi}"
