"""Which engine serves an exponent. OpenCL is not touched until an exponent or a flag calls for it."""

import logging

from owl.engine import Engine, EngineSource
from owl.exact import ExactEngine
from owl.gpu.shapes import MIN_EXPONENT, parse_fft
from owl.settings import Settings

log = logging.getLogger(__name__)


class Engines:
    """An EngineSource for every exponent."""

    def __init__(self, settings: Settings) -> None:
        self._fft = None if settings.fft is None else parse_fft(settings.fft)
        self._carry = settings.carry
        self._device_number = settings.device
        self._gpu = None if settings.device is None else self._open_device()  # a wrong number shows at once

    def __call__(self, exponent: int, above: int = 0) -> Engine:
        if exponent <= MIN_EXPONENT:
            log.info(f"{exponent} is too small for an FFT, and runs on the CPU in gmpy2")
            return ExactEngine(exponent)
        if self._gpu is None:
            self._gpu = self._open_device()
        return self._gpu(exponent, above)

    def _open_device(self) -> EngineSource:
        from owl.gpu import devices, source

        device = devices.choose_device(self._device_number)
        log.info(f"Device {device.number}: {device.name}")
        if not device.is_gpu:
            log.warning("Running on the CPU, which is far slower than a GPU; `owl -h` lists the devices")
        return source.GpuSource(device, self._fft, self._carry)
