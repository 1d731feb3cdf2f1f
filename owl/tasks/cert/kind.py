"""Certification as a kind of work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from owl.gimps import layout
from owl.gimps.assignments import CertAssignment
from owl.gimps.results import Fields, is_by_owl
from owl.storage import durable
from owl.storage.series import Series
from owl.tasks.cert.run import checkpoints, run_cert, start_copies
from owl.tasks.checking.schedule import IterationLimit, Options
from owl.tasks.kind import Context, Device, Done, Kind, Steps, folder_of
from owl.tasks.record import Record


@dataclass(frozen=True)
class Cert(Kind[CertAssignment]):
    block: int | None
    log: int | None
    pool: Path | None

    assignment_type = CertAssignment

    def require_ready(self, assignment: CertAssignment) -> None:
        layout.require_start_file(assignment.exponent, self.pool)

    def run(self, assignment: CertAssignment, context: Context) -> Steps:
        p, options = assignment.exponent, Options(None, self.block, self.log)
        context.device.squarings_ahead = assignment.squarings
        start_file = layout.require_start_file(p, self.pool)
        result = run_cert(assignment, start_file, options, context.device, folder_of(p), context.report, context.stop)
        assert not isinstance(result, IterationLimit)
        yield Done(assignment, result, f"{p} Cert of {result.squarings} squarings is done")

    def prepare(self, assignment: CertAssignment, device: Device) -> None:
        device.prepare(assignment.exponent)

    def is_satisfied_by(self, record: Record) -> bool:
        """Return False for a line without an ID, which may come again with another start value."""
        return record.work.aid is not None

    def series(self, work: CertAssignment) -> list[Series[Any]]:
        p = work.exponent
        return [checkpoints(folder_of(p), p), start_copies(folder_of(p), p)]

    def publish(self, record: Record) -> None:
        """Delete the start file before the line goes, as AutoPrimeNet would use it for the next Cert."""
        if start_file := layout.start_file(record.work.exponent, self.pool):
            durable.remove(start_file)

    def piece_done_by(self, work: CertAssignment, result: Fields) -> CertAssignment | None:
        facts = result.get("worktype"), result.get("squarings"), result.get("aid")
        return work if is_by_owl(result) and work.aid and facts == ("Cert", work.squarings, work.aid) else None
