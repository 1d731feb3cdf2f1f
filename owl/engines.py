"""Which engine serves an exponent. OpenCL is not touched until an exponent or a flag calls for it."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from owl.engine import Engine
from owl.exact import ExactEngine
from owl.gimps.savefiles import SavefileError, Savefiles
from owl.gpu.shapes import MIN_EXPONENT, parse_fft
from owl.settings import Settings
from owl.stop import Stop

if TYPE_CHECKING:
    from owl.gpu.source import GpuSource

log = logging.getLogger(__name__)


class Engines:
    """An EngineSource for every exponent."""

    def __init__(self, settings: Settings, stop: Stop) -> None:
        self._open = partial(open_source, settings, stop)
        # A wrong size or device number shows at once.
        if settings.fft is not None:
            parse_fft(settings.fft)
        self._gpu = None if settings.device is None else self._open()

    def __call__(self, exponent: int, above: int = 0) -> Engine:
        if exponent <= MIN_EXPONENT:
            log.info(f"{exponent} is too small for an FFT, and runs on the CPU in gmpy2")
            return ExactEngine(exponent)
        if self._gpu is None:
            self._gpu = self._open()
        return self._gpu(exponent, above)


def open_source(settings: Settings, stop: Stop) -> "GpuSource":
    from owl.gpu import devices, source

    fft = None if settings.fft is None else parse_fft(settings.fft)
    device = devices.choose_device(settings.device)
    log.info(f"Device {device.number}: {device.name}")
    if not device.is_gpu:
        log.warning("Running on the CPU, which is far slower than a GPU; `owl -h` lists the devices")
    ahead = partial(_squarings_ahead, settings)
    return source.GpuSource(device, fft, settings.carry, settings.use, settings.time, stop, ahead)


def _squarings_ahead(settings: Settings, exponent: int) -> int:
    if settings.command:
        return 0
    left, savefiles = exponent, Savefiles(Path(str(exponent)), exponent)
    for path in savefiles.newest_first():
        with suppress(SavefileError):
            left -= savefiles.load(path).k
            break
    return left if settings.iters is None else min(left, settings.iters)
