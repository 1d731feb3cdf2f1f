"""What each kind of work keeps on the disk: how far that says it is, and when it goes. No device is needed."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from owl.gimps import layout, proofs
from owl.gimps.assignments import (
    Assignment,
    CertAssignment,
    LlAssignment,
    Pm1Assignment,
    PrpAssignment,
    TestAssignment,
    TfAssignment,
    VerifyAssignment,
    kind_of,
)
from owl.gimps.results import CertResult, LlResult, PrpResult, Result
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.settings import Settings
from owl.storage import usertext
from owl.storage.series import Series
from owl.tasks import cert, pm1, proof, tf
from owl.tasks.events import Progress
from owl.tasks.prp import PrpOptions

UNDER_WAY = 0.05  # a test that is further along than this has no P-1 put before it


def folder_of(exponent: int) -> Path:
    return Path(str(exponent))


def done_note(exponent: int | str) -> Path:
    """Holds a work line from just before that leaves the queue until its files are tidied."""
    return Path(f"owl-{exponent}.done")


def prp_savefiles(exponent: int) -> Savefiles:
    return Savefiles(folder_of(exponent), exponent)


def ll_savefiles(exponent: int) -> LlSavefiles:
    return LlSavefiles(Path(f"ll-{exponent}"), exponent)


def pm1_savefiles(exponent: int) -> Series[pm1.State]:
    return pm1.savefiles(folder_of(exponent), exponent)


def prp_options(settings: Settings) -> PrpOptions:
    """AutoPrimeNet looks for proofs beside the results."""
    return PrpOptions(
        iters=settings.iters,
        block=settings.block,
        check_every=settings.log,
        proof_power=settings.proof_power,
        tmp_dir=settings.tmp_dir,
        home=settings.pool or Path(),
    )


def saved_progress(assignment: Assignment) -> Progress | None:
    """By the newest savefile, for the kinds where that is quickly read."""
    p = assignment.exponent
    if isinstance(assignment, TfAssignment):
        return tf.saved_progress(folder_of(p), assignment)
    if not isinstance(assignment, TestAssignment):
        return None
    savefiles, total = (prp_savefiles(p), p) if isinstance(assignment, PrpAssignment) else (ll_savefiles(p), p - 2)
    saved = savefiles.read_header()
    return (
        Progress(kind_of(assignment), saved.k, total, saved.seconds / saved.k, saved.errors)
        if saved and saved.k
        else None
    )


def first_step(assignment: Assignment) -> Assignment:
    """What a worker is to do about it: that may be the P-1 before a test."""
    p = assignment.exponent
    if isinstance(assignment, VerifyAssignment):
        path = usertext.as_on_disk(assignment.proof)
        return replace(assignment, proof=path, exponent=proofs.exponent_of(path))
    if isinstance(assignment, TestAssignment) and assignment.pm1:
        saved = saved_progress(assignment)
        if not saved or saved.done < UNDER_WAY * saved.total or pm1_savefiles(p).newest_first():
            return assignment.pm1
    return assignment


def hand_over(result: Result, settings: Settings) -> None:
    """What must happen after the result is written, and before the work line goes. Safe to repeat."""
    p = result.exponent
    if isinstance(result, PrpResult):
        proof.publish(result, folder_of(p), prp_options(settings))
    if isinstance(result, CertResult) and (start_file := layout.start_file(p, settings.pool)):
        cert.clean_up(p, start_file, folder_of(p))


def tidy(assignment: Assignment, result: Result | None, settings: Settings) -> None:
    """For when the work line has gone. A test's savefiles stay unless -cleanup is given, and a prime's always do."""
    p = assignment.exponent
    if isinstance(assignment, VerifyAssignment):
        return
    if isinstance(assignment, TfAssignment):
        tf.clean_up(folder_of(p), assignment)
    elif isinstance(assignment, CertAssignment):
        cert.remove_savefiles(folder_of(p), p)
    elif settings.cleanup and not is_prime(result):
        if isinstance(assignment, PrpAssignment):
            shutil.rmtree(folder_of(p), ignore_errors=True)
        if isinstance(assignment, LlAssignment):
            shutil.rmtree(ll_savefiles(p).folder, ignore_errors=True)
        if isinstance(assignment, Pm1Assignment | LlAssignment):
            pm1_savefiles(p).remove()
    elif isinstance(assignment, Pm1Assignment | TestAssignment):
        _thin_out_pm1(assignment)
    with suppress(OSError):  # unless it is empty
        folder_of(p).rmdir()
    done_note(p).unlink(missing_ok=True)


def _thin_out_pm1(done: Pm1Assignment | TestAssignment) -> None:
    """A card ends hundreds a day. One savefile serves higher bounds, which nobody wants of PrimeNet's routine work."""
    files = pm1_savefiles(done.exponent)
    if done.aid and not (isinstance(done, Pm1Assignment) and done.b1):
        files.remove()
    else:
        files.keep_only_newest()


def is_prime(result: Result | None) -> bool:
    return isinstance(result, PrpResult | LlResult) and result.is_prime


def abandon(test: Assignment, settings: Settings) -> None:
    """For a test that a factor has ended, or any task whose `tidy` was cut short."""
    discard_proof(test, settings)
    tidy(test, None, settings)


def discard_proof(test: Assignment, settings: Settings) -> None:
    if isinstance(test, PrpAssignment):
        proof.discard(test.exponent, folder_of(test.exponent), prp_options(settings))
