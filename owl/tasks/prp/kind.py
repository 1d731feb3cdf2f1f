"""The PRP test as a kind of work, with the hand-over of its proof."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from owl.gimps.assignments import PrpAssignment
from owl.gimps.residues import Residues, folder_under
from owl.gimps.results import Fields, ProofInfo, PrpResult, known_factors
from owl.gimps.savefiles import Savefiles
from owl.storage.series import Series
from owl.tasks.checking.schedule import IterationLimit
from owl.tasks.events import Progress
from owl.tasks.kind import Context, folder_of
from owl.tasks.primality import PrimalityTest
from owl.tasks.proof import places
from owl.tasks.prp import cofactor
from owl.tasks.prp.run import PrpOptions, run_prp
from owl.tasks.record import Record, Status


@dataclass(frozen=True)
class Prp(PrimalityTest[PrpAssignment]):
    prp: int | None
    proof_power: int | None
    tmp_dir: Path | None
    pool: Path | None

    assignment_type = PrpAssignment
    worktype = "PRP-3"

    def from_flags(self) -> PrpAssignment | None:
        return None if self.prp is None else PrpAssignment(self.prp)

    def savefiles(self, exponent: int) -> Savefiles:
        files = Savefiles(folder_of(exponent), exponent)
        files.kept = self.kept_savefiles
        return files

    def squarings(self, exponent: int) -> int:
        return exponent

    def is_at_end(self, work: PrpAssignment) -> bool:
        state = None if work.is_direct_cofactor_test else self.savefiles(work.exponent).newest()
        return state is not None and state.k + state.block >= work.exponent

    def run_test(self, test: PrpAssignment, context: Context) -> PrpResult | IterationLimit:
        tmp_dirs = tuple(map(Path, context.record.tmp_dirs if context.record else []))
        options = PrpOptions(
            self.iters, self.block, self.log, self.shift, self.proof_power, tmp_dirs, self.pool or Path()
        )
        return run_prp(test, options, context.device, self.savefiles(test.exponent), context.report, context.stop)

    def verdict(self, result: PrpResult) -> str:
        p, residue = result.exponent, "" if result.res2048 is None else f", {result.res2048 % 2**64:016x}"
        mark, meaning = ("PP", "a probable prime") if result.is_prime else ("CC", "composite")
        number = " / ".join([f"(2^{p} - 1)", *map(str, result.factors)]) if result.factors else f"2^{p} - 1"
        return f"{mark} {p} / {p}{residue}: {number} is {meaning}"

    def progress(self, work: PrpAssignment) -> Progress | None:
        return None if work.is_direct_cofactor_test else super().progress(work)

    def flags(self, work: PrpAssignment) -> dict[str, Any]:
        return super().flags(work) | ({"proof": self.proof_power} if self.proof_power else {})

    def is_satisfied_by(self, record: Record) -> bool:
        """Return False for a test without an ID if -proof now asks for a higher power."""
        has_proof = record.work.aid is not None or (self.proof_power or 0) <= int(record.flags.get("proof", 0))
        return has_proof and super().is_satisfied_by(record)

    def series(self, work: PrpAssignment) -> list[Series[Any]]:
        p = work.exponent
        return [cofactor.checkpoints(folder_of(p), p) if work.is_direct_cofactor_test else self.savefiles(p)]

    def begin(self, record: Record) -> None:
        """Put this run's -tmpDir first in the record, so that new residues go there.

        Its folder is made now, so that its absence later means a missing disk. Nothing is made while an earlier folder
        is missing, as the new -tmpDir may be that disk under another name."""
        if not self.tmp_dir or self.proof_power == 0:
            return
        tmp_dir, p = str(self.tmp_dir), record.work.exponent
        if tmp_dir not in record.tmp_dirs and not folder_under(self.tmp_dir, p).is_dir():
            if _residues(p, record.tmp_dirs).missing_folders():
                return
            places.make_residue_folder(p, self.tmp_dir)
        record.tmp_dirs = [tmp_dir, *(other for other in record.tmp_dirs if other != tmp_dir)]

    def stage(self, record: Record) -> bool:
        p, proof = record.work.exponent, _proof_of(record)
        is_adopted = record.results_file is None  # from owl 0.1.0, which deleted the residues once it had published
        may_be_sent = record.status != Status.FINISHED and not (is_adopted and _residues(p, record.tmp_dirs).stored())
        return proof is None or places.stage(p, proof, Path(record.proofs_folder), may_be_sent)

    def publish(self, record: Record) -> None:
        if proof := _proof_of(record):
            places.publish(record.work.exponent, proof, Path(record.proofs_folder))

    def clean_up(self, record: Record) -> None:
        p = record.work.exponent
        if isinstance(record.work, PrpAssignment) and not record.work.is_direct_cofactor_test:
            super().clean_up(record)
            places.discard(_residues(p, [*record.tmp_dirs, self.tmp_dir]), folder_of(p), Path(record.proofs_folder))

    def usual_work(self, exponent: int) -> PrpAssignment:
        return PrpAssignment(exponent)

    def piece_done_by(self, work: PrpAssignment, result: Fields) -> PrpAssignment | None:
        piece = None if work.is_direct_cofactor_test else super().piece_done_by(work, result)
        return piece and replace(piece, factors=known_factors(result), residue_type=None)

    def may_resume_unrecorded(self, work: PrpAssignment) -> bool:
        """Return True also if there are residues, as the test is then building its proof."""
        return bool(_residues(work.exponent, [self.tmp_dir]).stored()) or super().may_resume_unrecorded(work)


def _residues(exponent: int, tmp_dirs: Sequence[str | Path | None]) -> Residues:
    return Residues(exponent, folder_of(exponent), [Path(tmp_dir) for tmp_dir in tmp_dirs if tmp_dir])


def _proof_of(record: Record) -> ProofInfo | None:
    match record.result:
        case {"proof": {"power": int(power), "md5": str(md5)}}:
            return ProofInfo(power, md5)
    return None
