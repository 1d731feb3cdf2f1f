"""Builds and verifies the proof of a finished test, and leaves it in `proof-tmp/`."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gmpy2 import mpz

from owl.errors import DeviceError, OwlError
from owl.gimps import proofs
from owl.gimps.assignments import PrpAssignment
from owl.gimps.proofs import Proof
from owl.gimps.residues import Residues
from owl.gimps.results import ProofInfo
from owl.stop import Stop
from owl.storage import durable
from owl.storage.series import SavefileError
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import Chain
from owl.tasks.checking.recovery import MAX_FAILURES, NoLargerSizeError, Recovery
from owl.tasks.events import Notice, Progress, Report
from owl.tasks.proof import places
from owl.tasks.proof.collector import lowered, require_folders
from owl.tasks.proof.folding import Folding
from owl.tasks.proof.places import ProofOptions
from owl.tasks.proof.points import in_building_order, points, worthwhile
from owl.tasks.proof.verifier import is_valid


@dataclass
class Prover:
    assignment: PrpAssignment
    final: mpz  # x[p]
    folder: Path  # of the savefiles
    options: ProofOptions
    recovery: Recovery[Chain]
    report: Report
    stop: Stop

    def __post_init__(self) -> None:
        self._exponent = self.assignment.exponent
        self._residues = Residues(self._exponent, self.folder, self.options.tmp_dirs)

    def prove(self, power: int) -> ProofInfo | None:
        """Make a proof of that power, or of the highest below it that the residues allow."""
        try:
            proof = self._find_earlier(power) or self._make(power)
        except NoLargerSizeError as error:
            self._lower(0, str(error))
            return None
        return self._store(proof) if proof else None

    def _find_earlier(self, power: int) -> Proof | None:
        """Return a valid proof that an earlier run has left. A published one of lower power is an earlier test's."""
        folders = [self.options.waiting, *([self.options.published] if self.options.proof_power != 0 else [])]
        for path in (path for folder in folders for path in places.proofs_in(folder, self._exponent)):
            try:
                proof = replace(proofs.load(path), factors=self.assignment.factors)
            except OwlError:
                continue
            is_enough = proof.power >= power or path.parent == self.options.waiting
            if is_enough and (proof.exponent, proof.final) == (self._exponent, self.final) and self._is_valid(proof):
                return proof
        return None

    def _make(self, power: int) -> Proof | None:
        """Build until a proof is valid. If the same invalid one comes out twice, a residue is wrong, not the device."""
        failed: list[Proof] = []
        while proof := self._build(power, tries=len(failed)):
            if all(proof.middles) and proof in failed:
                return self._longest_valid_start(proof)
            if self._is_valid(proof):
                return proof
            failed.append(proof)
            power = proof.power
            if len(failed) == MAX_FAILURES:
                raise DeviceError(
                    f"{self._exponent} failed to build its proof {MAX_FAILURES} times in a row: the device or its"
                    " driver is faulty; try lower clocks. Savefiles are kept"
                )
            self.recovery.move_up_if_needed()
        return None

    def _longest_valid_start(self, proof: Proof) -> Proof | None:
        for power in reversed(range(proof.power)):
            if not self._lower(power, "one of its residues is wrong"):
                break
            if self._is_valid(proof.lowered(power)):
                return proof.lowered(power)
        return None

    def _lower(self, power: int, reason: str) -> int:
        power = worthwhile(self._exponent, power)
        self.report(lowered(power, reason))
        return power

    def _build(self, power: int, tries: int) -> Proof | None:
        if not power:
            return None
        self.report(Notice(f"builds its proof of power {power}{' again, as the last did not verify' if tries else ''}"))
        start, ks, used, middles = time.perf_counter(), in_building_order(self._exponent, power), 0, []

        def with_progress() -> Generator[mpz, None, None]:
            nonlocal used
            with closing(self._residues.load_each(ks)) as loaded:
                for used, residue in enumerate(loaded, 1):
                    self.stop.raise_if_requested()
                    self.report(Progress("proof", used, len(ks), (time.perf_counter() - start) / used))
                    yield residue

        try:
            with closing(with_progress()) as residues:
                for middle in Folding(self.recovery.workspace, shift=tries).middles(self.final, power, residues):
                    middles.append(middle)
        except SavefileError as error:
            if not (path := self._residues.path(ks[used])).exists():
                require_folders(self._residues)
            del middles[self._lower(len(middles), f"{path} is of no use: {error}") :]
        return Proof(self._exponent, self.assignment.factors, self.final, tuple(middles)) if middles else None

    def _is_valid(self, proof: Proof) -> bool:
        checkpoints = places.verification_checkpoints(self.folder, self._exponent)
        valid = is_valid(proof, self.recovery, Checkpointer(checkpoints, self.report, self.stop))
        if not valid:  # a valid proof's checkpoints stay until it is published, so that a restart skips the squarings
            with suppress(OSError):
                checkpoints.remove()
        return valid

    def _store(self, proof: Proof) -> ProofInfo:
        path, parts = self.options.waiting / places.proof_name(self._exponent, proof.power), proof.parts()

        def write() -> None:
            try:
                path.parent.mkdir(exist_ok=True)
                durable.replace(path, *parts)
            except OSError as error:
                if error.errno in durable.NO_ROOM:  # make room; a kill before the next try then lowers the power by 1
                    self._residues.keep_only(points(self._exponent, max(proof.power - 1, 1)))
                raise

        try:
            durable.when_there_is_room(write, f"write {path}", self.stop)
        except OSError as error:
            raise OwlError(f"{path} cannot be written: {error.strerror}. Savefiles and residues are kept") from error
        self.report(Notice(f"proof verified: {path.name}"))
        return ProofInfo(proof.power, proofs.md5(parts))
