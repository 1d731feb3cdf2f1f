"""P-1 of one of a range's exponents, as a kind of work."""

from dataclasses import dataclass
from pathlib import Path

from owl.gimps.assignments import Pm1Assignment, Pm1Batch
from owl.gimps.results import Pm1Result
from owl.tasks.kind import Background, BatchDone, Context, Device, Done, Kind, Steps, folder_of
from owl.tasks.pm1.kind import Pm1Settings, expected_factors
from owl.tasks.pm1.run import FEATURES


@dataclass(frozen=True)
class Pm1Batches(Pm1Settings, Kind[Pm1Batch]):
    after_factor: str
    known: Path | None

    assignment_type = Pm1Batch
    writes_files = False  # its range has the record

    def run(self, assignment: Pm1Batch, context: Context) -> Steps:
        (exponent,) = assignment.exponents

        def of_batch(done: Done) -> Done:
            results = [done.result] if isinstance(done.result, Pm1Result) else []
            # Without a list of known factors, even the smallest are new.
            expected = done.expected if self.known else sum(expected_factors(result, 0) for result in results)
            return BatchDone(assignment, None, expected=expected, is_last=True, results=results)

        work, folder = Pm1Assignment(exponent), assignment.folder / folder_of(exponent)
        for step in self.run_unless_known(work, context, folder, self.after_factor):
            assert isinstance(step, Done | Background)
            yield of_batch(step) if isinstance(step, Done) else Background.of(step.done, of_batch)

    def prepare(self, assignment: Pm1Batch, device: Device) -> None:
        device.prepare(assignment.exponent, FEATURES)
