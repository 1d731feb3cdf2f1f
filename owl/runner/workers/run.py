"""From an assignment and the user's settings to the call that runs it."""

from collections.abc import Generator
from concurrent.futures import Future
from typing import assert_never

from owl.gimps import layout
from owl.gimps.assignments import (
    Assignment,
    CertAssignment,
    LlAssignment,
    Pm1Assignment,
    PrpAssignment,
    TfAssignment,
    VerifyAssignment,
)
from owl.gimps.results import Pm1Result, Result, TfResult
from owl.gpu.backend.engines import Engines
from owl.settings import Settings
from owl.stop import Stop
from owl.tasks import taskfiles
from owl.tasks.cert import run_cert
from owl.tasks.checking.schedule import IterationLimit, Options
from owl.tasks.events import Report
from owl.tasks.ll import run_ll
from owl.tasks.pm1 import Pm1Options, run_pm1
from owl.tasks.proof import verify_proof
from owl.tasks.prp import run_prp
from owl.tasks.tf import TfOptions, run_tf

Begun = Result | IterationLimit | Future[Pm1Result] | Generator[TfResult, None, None] | None


def run(work: Assignment, optional: bool, settings: Settings, engines: Engines, report: Report, stop: Stop) -> Begun:
    p, folder = work.exponent, taskfiles.folder_of(work.exponent)
    options = Options(settings.iters, settings.block, settings.log)
    engines.squarings_ahead = _squarings_ahead(work, optional, settings.iters)
    match work:
        case PrpAssignment():
            return run_prp(work, taskfiles.prp_options(settings), engines, taskfiles.prp_savefiles(p), report, stop)
        case LlAssignment():
            return run_ll(work, options, engines, taskfiles.ll_savefiles(p), report, stop)
        case CertAssignment():
            return run_cert(work, layout.require_start_file(p, settings.pool), options, engines, folder, report, stop)
        case Pm1Assignment():
            choices = Pm1Options(settings.b1, settings.b2, settings.b2_ratio, settings.stage2, optional)
            return run_pm1(work, choices, engines, engines.banks(p), folder, report, stop)
        case TfAssignment():
            return run_tf(work, TfOptions(settings.after_factor), engines.searcher, folder, report, stop)
        case VerifyAssignment():
            verify_proof(work.proof, engines, report, stop)
            return None
        case _:
            assert_never(work)


def _squarings_ahead(work: Assignment, precedes_test: bool, most: int | None) -> int:
    """Roughly, on this FFT size. They pay for tuning it."""
    match work:
        case PrpAssignment() | LlAssignment():
            saved = taskfiles.saved_progress(work)
            left = work.exponent - (saved.done if saved else 0)
            return left if most is None else min(left, most)
        case CertAssignment():
            return work.squarings
        case Pm1Assignment():
            return work.exponent if precedes_test else 0
    return 0
