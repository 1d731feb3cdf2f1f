"""-selftest: checks the device's answers in many builds of the kernels, for one round or for a given time."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from owl.cli.commands.devices import each_device, with_exponents
from owl.gpu.backend.burn_in import cases
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.settings import Settings
from owl.stop import Stop, Stopped

EXPONENTS = 1300021, 10100009, 77900051, 148777061, 332200007

# How long one case runs. In a burn-in it is longer, so that the device spends little of its time waiting for builds.
CASE_SECONDS, BURN_IN_SECONDS = 1.0, 20.0

log = logging.getLogger(__name__)


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    settings, exponents = with_exponents(settings, EXPONENTS)
    for factory in each_device(settings, stop):
        _run_on(factory, exponents, settings.selftest or None)


def _run_on(factory: GpuEngineFactory, exponents: Sequence[int], seconds: float | None) -> None:
    began, passed, squarings = time.monotonic(), 0, 0
    deadline = began + (seconds or math.inf)
    with suppress(Stopped):
        for case in cases(factory, exponents, endless=seconds is not None):
            factory.stop.raise_if_requested()
            left = deadline - time.monotonic()
            if passed and left <= 0:
                break
            done = case.run(min(BURN_IN_SECONDS, seconds / 10, left) if seconds else CASE_SECONDS, seed=passed)
            passed, squarings = passed + 1, squarings + done
            log.info(f"{case.exponent} passes {done} squarings with {case.flags}")
    outcome = "stopped" if factory.stop.requested else "passed"
    log.info(
        f"Self-test {outcome}: no wrong answer in {passed} cases, {squarings} squarings "
        f"and {time.monotonic() - began:.0f} s"
    )
