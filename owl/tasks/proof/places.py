"""Names the folders of a proof and its residues, and moves the finished proof to where AutoPrimeNet looks for it.

1. The worker leaves a verified proof in `proof-tmp/`.
2. `stage` moves it into `proof/`, under a name that AutoPrimeNet ignores. Any failure shows before step 3.
3. The result is written.
4. `publish` gives the proof its real name, and `discard` deletes the residues."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from owl.errors import OwlError, explain
from owl.gimps.residues import Residues, folder_under
from owl.gimps.results import ProofInfo
from owl.gimps.savefiles import PrpState, prp_checkpoints
from owl.storage import durable
from owl.storage.checkpoints import Checkpoints

WAITING, PUBLISHED = "proof-tmp", "proof"
# On Windows a running AutoPrimeNet notices a file that is added to `proof/`, but not one that is renamed within it.
_ARRIVES_FROM_ELSEWHERE = sys.platform == "win32"


@dataclass(frozen=True)
class ProofOptions:
    proof_power: int | None = None  # 0 for no proof; with None, the exponent and the free disk decide
    tmp_dirs: tuple[Path, ...] = ()  # other folders with residues than the savefiles'; new residues go to the first
    home: Path = Path()  # AutoPrimeNet looks for proofs beside the results

    @property
    def waiting(self) -> Path:
        return self.home / WAITING

    @property
    def published(self) -> Path:
        return self.home / PUBLISHED


def proof_name(exponent: int, power: int) -> str:
    return f"{exponent}-{power}.proof"


def proofs_in(folder: Path, exponent: int) -> list[Path]:
    return sorted(folder.glob(f"{exponent}-*.proof"))


def verification_checkpoints(folder: Path, exponent: int) -> Checkpoints[PrpState]:
    return prp_checkpoints(folder, exponent, "verify")


def make_residue_folder(exponent: int, tmp_dir: Path) -> None:
    """Create the exponent's folder under -tmpDir, or raise OwlError."""
    folder = folder_under(tmp_dir, exponent)
    with _as_owl_error():
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise OwlError(f"-tmpDir {tmp_dir} cannot be written to")


def stage(exponent: int, proof: ProofInfo, home: Path, may_be_sent: bool) -> bool:
    """Move the proof into `proof/` under a temporary name. Return False if it is damaged or lost.

    If `may_be_sent`, a proof that cannot be found is taken to have been uploaded and deleted."""
    waiting, staged = home / WAITING / proof_name(exponent, proof.power), _staged(exponent, proof, home)
    with _as_owl_error():
        if may_be_sent or home.is_dir():  # or else its pool has gone, and it is made again for this run's pool
            staged.parent.mkdir(exist_ok=True)  # first, as a proof in a folder that cannot be reached would seem gone
        if _md5(staged) == proof.md5:
            return True
        if _md5(waiting) == proof.md5:
            durable.move(waiting, staged)
            return True
        return may_be_sent and not (staged.exists() or waiting.exists())


def publish(exponent: int, proof: ProofInfo, home: Path) -> None:
    """Give a staged proof its name. If another proof has that name, eight digits of the MD5 are added."""
    staged, target = _staged(exponent, proof, home), home / PUBLISHED / proof_name(exponent, proof.power)
    with _as_owl_error():
        if staged.exists():
            if target.exists() and _md5(target) != proof.md5:
                target = target.with_stem(f"{target.stem}-{proof.md5[:8]}")
            if _ARRIVES_FROM_ELSEWHERE:  # after a kill here, `stage` fetches it back
                source = home / WAITING / proof_name(exponent, proof.power)
                source.parent.mkdir(exist_ok=True)
                durable.move(staged, source)
                staged = source
            durable.move(staged, target)


def discard(residues: Residues, folder: Path, home: Path) -> None:
    """Delete the files that were kept for a proof. `folder` is that of the savefiles."""
    exponent = residues.exponent
    residues.remove()
    verification_checkpoints(folder, exponent).remove()
    name = rf"{exponent}-[0-9]+(\.proof|-[0-9a-f]{{8}}\.waiting)({re.escape(durable.TEMP_SUFFIX)})?"
    for path in [*(home / WAITING).glob(f"{exponent}-*"), *(home / PUBLISHED).glob(f"{exponent}-*.waiting*")]:
        if re.fullmatch(name, path.name):
            path.unlink(missing_ok=True)


def _staged(exponent: int, proof: ProofInfo, home: Path) -> Path:
    return home / PUBLISHED / f"{exponent}-{proof.power}-{proof.md5[:8]}.waiting"


def _md5(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


@contextmanager
def _as_owl_error() -> Iterator[None]:
    """Make an OSError the failure of this task alone. A full disk stays an OSError, as the caller waits for room."""
    try:
        yield
    except OSError as error:
        if error.errno in durable.NO_ROOM:
            raise
        raise OwlError(explain(error)) from error
