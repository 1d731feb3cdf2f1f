"""Where a proof and its residues lie, and how it is handed over.

A verified proof waits in `proof-tmp/` until its result is written. Then it moves to `proof/`, and last the residues go.
A restart between any two of these steps comes to the same proof, or to none once that has been handed over."""

import filecmp
from dataclasses import dataclass
from pathlib import Path

from owl.errors import OwlError, explain
from owl.gimps.residues import Residues
from owl.gimps.results import PrpResult
from owl.gimps.savefiles import PrpState, prp_checkpoints
from owl.storage import durable
from owl.storage.checkpoints import Checkpoints
from owl.tasks.proof.points import points


class UnpublishedError(OwlError):
    """The proof still waits, and its test may be ended again later."""


@dataclass(frozen=True)
class ProofOptions:
    proof_power: int | None = None  # 0 for no proof; None goes by the exponent and the free disk
    tmp_dir: Path | None = None  # for the residues, instead of the savefiles' folder
    home: Path = Path()

    @property
    def waiting(self) -> Path:
        return self.home / "proof-tmp"

    @property
    def published(self) -> Path:
        return self.home / "proof"


def proof_name(exponent: int, power: int) -> str:
    return f"{exponent}-{power}.proof"


def proofs_in(folder: Path, exponent: int) -> list[Path]:
    return sorted(folder.glob(f"{exponent}-*.proof"))


def verification_checkpoints(folder: Path, exponent: int) -> Checkpoints[PrpState]:
    return prp_checkpoints(folder, exponent, "verify")


def publish(result: PrpResult, folder: Path, options: ProofOptions) -> None:
    """For when the result is written. `folder` is that of the savefiles. Safe to repeat."""
    if result.proof and (path := options.waiting / proof_name(result.exponent, result.proof.power)).exists():
        target = options.published / path.name
        try:
            if target.exists() and not filecmp.cmp(path, target, shallow=False):  # say of the same M with other factors
                target = target.with_stem(f"{target.stem}-{result.proof.md5[:8]}")
            options.published.mkdir(exist_ok=True)
            durable.move(path, target)
        except OSError as error:
            if error.errno in durable.NO_ROOM:
                raise
            raise UnpublishedError(explain(error)) from error
    discard(result.exponent, folder, options)


def discard(exponent: int, folder: Path, options: ProofOptions) -> None:
    """Delete all that was kept for the sake of a proof. Safe to repeat."""
    residues = Residues(exponent, folder, options.tmp_dir)
    for middle in points(exponent, 1):  # every power needs it, so a kill from here on leads to no second proof
        residues.delete(middle)
    residues.remove()
    verification_checkpoints(folder, exponent).remove()
    for path in options.waiting.glob(f"{exponent}-*"):
        path.unlink(missing_ok=True)
