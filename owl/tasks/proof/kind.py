"""The verification of a proof file as a kind of work."""

from dataclasses import dataclass, replace
from pathlib import Path

from owl.gimps import proofs
from owl.gimps.assignments import VerifyAssignment
from owl.storage import usertext
from owl.tasks.kind import Context, Done, Kind, Steps
from owl.tasks.proof.verifier import verify_proof


@dataclass(frozen=True)
class Verify(Kind[VerifyAssignment]):
    verify: Path | None

    assignment_type = VerifyAssignment
    writes_files = False

    def from_flags(self) -> VerifyAssignment | None:
        return VerifyAssignment(self.verify) if self.verify else None

    def first_piece(self, assignment: VerifyAssignment) -> VerifyAssignment:
        """Return the assignment with the exponent that the file's header gives."""
        path = usertext.as_on_disk(assignment.proof)
        return replace(assignment, proof=path, exponent=proofs.exponent_of(path))

    def run(self, assignment: VerifyAssignment, context: Context) -> Steps:
        verify_proof(self.first_piece(assignment).proof, context.device, context.report, context.stop)
        yield Done(assignment, None)
