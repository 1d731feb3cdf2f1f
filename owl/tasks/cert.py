"""Cert work: square the server's start value a given number of times, and report the hash of the final residue."""

import hashlib
from contextlib import closing, suppress
from pathlib import Path

from gmpy2 import mpz

from owl.arithmetic.binary import residue_size
from owl.arithmetic.engine import EngineFactory
from owl.errors import OwlError
from owl.gimps.assignments import CertAssignment
from owl.gimps.proofs import to_bytes
from owl.gimps.results import CertResult
from owl.gimps.savefiles import PrpState, SavefileError, prp_checkpoints, to_residue
from owl.stop import Stop
from owl.storage.checkpoints import Checkpoints
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import Chain
from owl.tasks.checking.recovery import open_engine
from owl.tasks.checking.schedule import IterationLimit, Options
from owl.tasks.checking.squarings import Squarings


def run_cert(
    assignment: CertAssignment,
    start_file: Path,
    options: Options,
    source: EngineFactory,
    folder: Path,
    report: events.Report,
    stop: Stop,
) -> CertResult | IterationLimit:
    """Run the Cert, and return its result, or IterationLimit if -iters ends it first. On a stop, save and raise
    Stopped.

    Call `clean_up` once the result is written."""
    p, total = assignment.exponent, assignment.squarings
    start, checkpointer = read_start(start_file, p), Checkpointer(checkpoints(folder, p), report, stop)
    with closing(open_engine(p, source, Chain, report)) as recovery:
        final = Squarings("Cert", start, total, options, recovery, checkpointer).run()
        if isinstance(final, IterationLimit):
            return final
        digest = hashlib.sha3_256(to_bytes(final, p)).digest()
        return CertResult(p, digest[::-1].hex(), total, recovery.words, recovery.errors)


def read_start(path: Path, exponent: int) -> mpz:
    """Return the start value in the file. Raises OwlError, which names the file and what is wrong with it."""
    try:
        if (size := path.stat().st_size) != residue_size(exponent):
            raise SavefileError(f"it has {size} bytes, not {residue_size(exponent)}")
        return to_residue(path.read_bytes(), exponent)
    except FileNotFoundError:
        raise OwlError(f"its start value {path} is missing") from None
    except OSError as error:
        raise OwlError(f"its start value {path} cannot be read: {error.strerror}") from error
    except SavefileError as error:
        raise OwlError(f"its start value {path} is damaged: {error}") from error


def checkpoints(folder: Path, exponent: int) -> Checkpoints[PrpState]:
    """Return the series of files `<p>-<n>.cert`, which hold the progress of the squarings."""
    return prp_checkpoints(folder, exponent, "cert")


def clean_up(exponent: int, start_file: Path, folder: Path) -> None:
    """Delete the start file and the savefiles of a finished Cert. It is safe to repeat.

    The start file goes first, because AutoPrimeNet would reuse it for the next Cert of this exponent."""
    start_file.unlink(missing_ok=True)
    checkpoints(folder, exponent).remove()
    with suppress(OSError):  # unless it is empty
        folder.rmdir()
