"""Cert work: square the server's start value a given number of times, and report the hash of the final residue."""

import hashlib
from contextlib import closing, suppress
from dataclasses import dataclass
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


@dataclass(frozen=True)
class _StartCopy:
    """The start value with which a Cert began. The names of its fields are part of the checkpoint's format."""

    aid: str
    squarings: int
    value: mpz


def run_cert(
    assignment: CertAssignment,
    start_file: Path,
    options: Options,
    factory: EngineFactory,
    folder: Path,
    report: events.Report,
    stop: Stop,
) -> CertResult | IterationLimit:
    """Run the Cert, and return its result, or IterationLimit if -iters ends it first. On a stop, save and raise
    Stopped."""
    p, total = assignment.exponent, assignment.squarings
    start = _start_value(assignment, start_file, folder, report)
    checkpointer = Checkpointer(checkpoints(folder, p), report, stop)
    with closing(open_engine(p, factory, Chain, report)) as recovery:
        final = Squarings("Cert", start, total, options, recovery, checkpointer).run()
        if isinstance(final, IterationLimit):
            return final
        digest = hashlib.sha3_256(to_bytes(final, p)).digest()
        return CertResult(p, digest[::-1].hex(), total, recovery.words, recovery.errors)


def _start_value(assignment: CertAssignment, start_file: Path, folder: Path, report: events.Report) -> mpz:
    """Return the value that the start file held when this assignment began.

    That file has no checksum, so the first run keeps a copy that has one. Only an assignment ID can tell a damaged file
    from that of another Cert, so a line without one gets no copy."""
    p, copies = assignment.exponent, start_copies(folder, assignment.exponent)
    copy = copies.newest()
    if copy and (copy.aid, copy.squarings) == (assignment.aid, assignment.squarings):
        with suppress(OwlError):
            if read_start(start_file, p) == copy.value:
                return copy.value
        report(events.Notice(f"its start value {start_file} has changed since the Cert began; owl uses its own copy"))
        return copy.value
    value = read_start(start_file, p)
    if assignment.aid:
        with suppress(OSError):  # a full disk does not stop the work
            copies.save(_StartCopy(assignment.aid, assignment.squarings, value))
    return value


def start_copies(folder: Path, exponent: int) -> Checkpoints[_StartCopy]:
    """Return the series of files `<p>-<n>.certstart`."""
    return Checkpoints(folder, exponent, "certstart", _StartCopy, lambda copy: copy.value != 0)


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
