"""Opens the devices that -tune, -bench and -selftest examine, and finds the exponents to examine them at."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from owl.cli.flags import UsageError
from owl.errors import OwlError
from owl.gimps.assignments import PrpAssignment
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.backend.engines import device_numbers, open_factory
from owl.gpu.backend.options import MIN_EXPONENT, exponent_for_size
from owl.settings import Settings
from owl.stop import Stop


def each_device(settings: Settings, stop: Stop) -> Iterator[GpuEngineFactory]:
    """Yield a factory for each device of -device in turn, until a stop is requested."""
    choices: list[tuple[int, ...]] = [(number,) for number in device_numbers(settings)] or [()]
    if settings.json and choices[1:]:
        raise UsageError("-json gives the figures of one device: name it with -device")
    for devices in choices:
        if stop.requested:
            break
        yield open_factory(replace(settings, devices=devices, workers=1), stop)


def with_exponents(settings: Settings, usual: Sequence[int]) -> tuple[Settings, Sequence[int]]:
    """Return the settings to run with, and the exponent of -prp or of the size of -fft, or else the usual ones."""
    if settings.prp is not None:
        exponent = PrpAssignment(settings.prp).exponent
        if exponent <= MIN_EXPONENT:
            raise OwlError(f"-{settings.command} needs an exponent above {MIN_EXPONENT}, as smaller ones use no FFT")
        return settings, [exponent]
    if settings.fft and (found := exponent_for_size(settings.fft)):
        return replace(settings, fft=found[1]), [found[0]]
    return settings, usual
