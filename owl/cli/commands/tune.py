"""-tune: finds and keeps the fastest kernels for one size, or for trial factoring."""

import logging
from typing import TextIO

from owl.cli.commands.devices import each_device, with_exponents
from owl.gimps.assignments import TfAssignment
from owl.gpu.backend import measuring
from owl.gpu.backend.searcher_factory import GpuSearcherFactory
from owl.settings import Settings
from owl.stop import Stop
from owl.tasks.kinds import Kinds

EXPONENT = 148777061  # typical of GIMPS's present first tests

log = logging.getLogger(__name__)


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    if settings.tf is not None and isinstance(levels := Kinds(settings).from_flags(), TfAssignment):
        for factory in each_device(settings, stop):
            GpuSearcherFactory(factory.device, stop).tune(levels.exponent, levels.bit_hi)
        return
    settings, (exponent,) = with_exponents(settings, [EXPONENT])
    for factory in each_device(settings, stop):
        size, flags = measuring.tune(factory, exponent)
        log.info(f"{'Stopped. The best so far' if stop.requested else 'The best'} for {size} on {factory.device.name}:")
        log.info(flags)
