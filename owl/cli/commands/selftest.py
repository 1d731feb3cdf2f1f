"""-selftest: checks the device's answers in many builds of the kernels, for one round or for a given time."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TextIO

from owl.cli.commands.devices import each_device, with_exponents
from owl.gpu.backend.burn_in import Case, cases
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.settings import Settings
from owl.stop import Stop, Stopped

EXPONENTS = 1300021, 10100009, 77900051, 148777061, 332200007

# How long one case runs. In a burn-in it is longer, so that the device spends little of its time waiting for builds.
CASE_SECONDS, BURN_IN_SECONDS = 1.0, 20.0

log = logging.getLogger(__name__)


@dataclass
class Tally:
    """How far a self-test has come."""

    passed: int = 0  # cases
    squarings: int = 0
    under_way: Case | None = None  # after an error, the case that has failed


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    settings, exponents = with_exponents(settings, EXPONENTS)
    for factory in each_device(settings, stop):
        run_on(factory, exponents, settings.selftest or None, Tally())


def run_on(factory: GpuEngineFactory, exponents: Sequence[int], seconds: float | None, tally: Tally) -> None:
    """Run one round, or rounds for so many seconds, and count them in `tally`. Raises DeviceError on a wrong answer."""
    began, in_a_round = time.monotonic(), sum(1 for _ in cases(factory, exponents, endless=False))
    deadline = began + (seconds or math.inf)
    try:
        with suppress(Stopped):
            for case in cases(factory, exponents, endless=seconds is not None):
                factory.stop.raise_if_requested()
                left = deadline - time.monotonic()
                if tally.passed and left <= 0:
                    break
                share = 1 - left / seconds if seconds else tally.passed / in_a_round
                log.debug("", extra={"bar": ("Self-test", share, f"{tally.passed} cases passed")})
                tally.under_way = case
                done = case.run(min(BURN_IN_SECONDS, seconds / 10, left) if seconds else CASE_SECONDS, tally.passed)
                tally.passed, tally.squarings, tally.under_way = tally.passed + 1, tally.squarings + done, None
                log.debug(f"{case.exponent} passes {done} squarings with {case.flags}")
    finally:
        log.debug("", extra={"bar": None})
    outcome = "stopped" if factory.stop.requested else "passed"
    log.info(
        f"Self-test {outcome}: no wrong answer in {tally.passed} cases, {tally.squarings} squarings "
        f"and {time.monotonic() - began:.0f} s"
    )
