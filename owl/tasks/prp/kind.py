"""The PRP test as a kind of work, with the hand-over of its proof."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from owl.gimps.assignments import PrpAssignment
from owl.gimps.residues import Residues
from owl.gimps.results import Fields, ProofInfo, PrpResult, is_by_owl, known_factors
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

    def is_at_end(self, exponent: int) -> bool:
        state = self.savefiles(exponent).newest()
        return state is not None and state.k + state.block >= exponent

    def run_test(self, test: PrpAssignment, context: Context) -> PrpResult | IterationLimit:
        tmp_dirs = tuple(map(Path, context.record.tmp_dirs if context.record else []))
        options = PrpOptions(self.iters, self.block, self.log, self.proof_power, tmp_dirs, self.pool or Path())
        return run_prp(test, options, context.device, self.savefiles(test.exponent), context.report, context.stop)

    def verdict(self, result: PrpResult) -> str:
        p, residue = result.exponent, "" if result.res2048 is None else f", {result.res2048 % 2**64:016x}"
        mark, meaning = ("PP", "a probable prime") if result.is_prime else ("CC", "composite")
        number = " / ".join([f"(2^{p} - 1)", *map(str, result.factors)]) if result.factors else f"2^{p} - 1"
        return f"{mark} {p} / {p}{residue}: {number} is {meaning}"

    def progress(self, work: PrpAssignment) -> Progress | None:
        return None if work.is_direct_cofactor_test else super().progress(work)

    def flags(self, work: PrpAssignment) -> dict[str, Any]:
        return {"proof": self.proof_power} if self.proof_power else {}

    def is_satisfied_by(self, record: Record) -> bool:
        """Return False for a test without an ID if -proof now asks for a higher power."""
        return record.work.aid is not None or (self.proof_power or 0) <= int(record.flags.get("proof", 0))

    def series(self, work: PrpAssignment) -> list[Series[Any]]:
        p = work.exponent
        return [cofactor.checkpoints(folder_of(p), p) if work.is_direct_cofactor_test else self.savefiles(p)]

    def begin(self, record: Record) -> None:
        """Put today's -tmpDir first, for new residues. Its folder is made now, so its absence means a lost disk."""
        if self.tmp_dir and self.proof_power != 0:
            tmp_dir, p = str(self.tmp_dir), record.work.exponent
            if tmp_dir not in record.tmp_dirs:
                places.make_residue_folder(p, self.tmp_dir)
            record.tmp_dirs = [tmp_dir, *(other for other in record.tmp_dirs if other != tmp_dir)]

    def stage(self, record: Record) -> bool:
        proof, may_be_sent = _proof_of(record), record.status != Status.FINISHED
        return proof is None or places.stage(record.work.exponent, proof, Path(record.proofs_folder), may_be_sent)

    def publish(self, record: Record) -> None:
        if proof := _proof_of(record):
            places.publish(record.work.exponent, proof, Path(record.proofs_folder))

    def clean_up(self, record: Record) -> None:
        p = record.work.exponent
        if isinstance(record.work, PrpAssignment) and not record.work.is_direct_cofactor_test:
            tmp_dirs = [*map(Path, record.tmp_dirs), *filter(None, [self.tmp_dir])]
            places.discard(Residues(p, folder_of(p), tmp_dirs), folder_of(p), Path(record.proofs_folder))

    def usual_work(self, exponent: int) -> PrpAssignment:
        return PrpAssignment(exponent)

    def piece_done_by(self, work: PrpAssignment, result: Fields) -> PrpAssignment | None:
        is_other_test = is_by_owl(result) and work.aid not in (None, result.get("aid")) and "aid" in result
        if work.is_direct_cofactor_test or (is_other_test and self._is_proving(work.exponent)):
            return None
        piece = super().piece_done_by(work, result)
        return piece and replace(piece, factors=known_factors(result), residue_type=None)

    def may_resume_unrecorded(self, work: PrpAssignment) -> bool:
        return work.is_direct_cofactor_test or self._is_proving(work.exponent) or super().may_resume_unrecorded(work)

    def _is_proving(self, exponent: int) -> bool:
        """Return True if there are residues for a proof. owl deletes them when it has finished a test."""
        return bool(Residues(exponent, folder_of(exponent), [*filter(None, [self.tmp_dir])]).held())


def _proof_of(record: Record) -> ProofInfo | None:
    match record.result:
        case {"proof": {"power": int(power), "md5": str(md5)}}:
            return ProofInfo(power, md5)
    return None
