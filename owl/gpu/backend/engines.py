"""Opens what computes for an exponent. OpenCL is not touched until an exponent or a flag calls for it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from owl.arithmetic.binary import reuse_freed_memory
from owl.arithmetic.engine import Engine, Feature
from owl.arithmetic.exact import ExactBankFactory, ExactEngine
from owl.arithmetic.searcher import Searcher, Strips
from owl.arithmetic.spectrum_bank import BankFactory
from owl.gpu.backend import speeds
from owl.gpu.backend.known_device import KnownDevice, require_answer
from owl.gpu.backend.options import MIN_EXPONENT, DeviceOptions, parse_fft
from owl.stop import Stop

if TYPE_CHECKING:
    from owl.gpu.backend.engine_factory import GpuEngineFactory
    from owl.gpu.backend.searcher_factory import GpuSearcherFactory

log = logging.getLogger(__name__)


class Engines:
    """One worker's EngineFactory for every exponent. It also opens the worker's spectrum banks and searchers."""

    def __init__(
        self,
        options: DeviceOptions,
        stop: Stop,
        known: KnownDevice | None = None,
        on_learning: Callable[[KnownDevice], None] = lambda known: None,
    ) -> None:
        """With `known`, take that device, whatever number it has now. `on_learning` gets the value for a successor."""
        self._known, self._on_learning = known, on_learning
        self.squarings_ahead = 0  # the task's estimate, which sets the time for tuning
        self._options = options
        self._stop = stop
        self._is_alone = options.workers == 1  # or else the other workers would spoil a tuner's timings
        self._gpu: GpuEngineFactory | None = None
        self._prepared: set[tuple[str, Feature]] = set()
        self._searchers: GpuSearcherFactory | None = None

    def __call__(self, exponent: int, above: int = 0, features: Feature = Feature.NONE) -> Engine:
        if exponent <= MIN_EXPONENT:
            log.info(f"{exponent} is too small for an FFT, and runs on the CPU in gmpy2")
            return ExactEngine(exponent)
        return self.open()(exponent, above, features)

    def prepare(self, exponent: int, features: Feature = Feature.NONE) -> None:
        # Before the first engine, choosing a number type times the device, which a running task would spoil.
        if exponent > MIN_EXPONENT and self._gpu and self._gpu.has_chosen_type:
            if (neighbours := (f"{exponent:.3g}", features)) in self._prepared:  # they nearly always share kernels
                return
            self._prepared.add(neighbours)
            self._gpu.prepare(exponent, features)

    def prepare_searcher(self, bits: int) -> None:
        if self._gpu:
            self._open_searchers().prepare(bits)

    def banks(self, exponent: int) -> BankFactory:
        return ExactBankFactory() if exponent <= MIN_EXPONENT else self.open().banks

    def searcher(self, strips: Strips, after_error: bool = False) -> Searcher:
        return self._open_searchers().searcher(strips, after_error)

    def search_speed(self, bits: int) -> float:
        return self._open_searchers().search_speed(bits)

    def keep_speed(self, measured: speeds.Measurements) -> None:
        """Store a speed that a task has reached on the device."""
        if self._gpu:
            device = self._gpu.device
            speeds.keep(device.name, self._options.workers, replace(measured, memory=device.memory.cap))

    def _open_searchers(self) -> "GpuSearcherFactory":
        if self._searchers is None:
            from owl.gpu.backend.searcher_factory import GpuSearcherFactory

            self._searchers = GpuSearcherFactory(self.open().device, self._stop, may_tune=self._is_alone)
        return self._searchers

    def open(self) -> "GpuEngineFactory":
        if self._gpu is None:
            number = self._known.present_number() if self._known else None
            self._gpu = open_factory(
                self._options, self._stop, lambda exponent: self.squarings_ahead * self._is_alone, number
            )
            self._known = self._known or KnownDevice.of(self._gpu.device)
            self._on_learning(self._known)
            if self._known.has_stalled:
                self._gpu.avoid_short_carry()
        return self._gpu

    def report_stall(self) -> None:
        """Call `on_learning` if the short carry has stalled."""
        if self._gpu and self._known and self._gpu.has_stalled:
            self._on_learning(replace(self._known, has_stalled=True))

    def require_answer(self) -> None:
        """Raise DeviceError if the device has been opened, and is lost."""
        if self._gpu:
            require_answer(self._gpu.device)


def open_factory(
    options: DeviceOptions,
    stop: Stop,
    squarings_ahead: Callable[[int], int] = lambda exponent: 0,
    number: int | None = None,
) -> "GpuEngineFactory":
    """Open the device with that number, or else the one of the options."""
    from owl.gpu.backend import engine_factory
    from owl.gpu.opencl import devices

    fft = None if options.fft is None else parse_fft(options.fft)
    device = devices.choose_device(options.device if number is None else number)
    log.info(f"Device {device.number}: {device.name}", extra={"card": (device.number, device.name)})
    if not device.is_gpu:
        log.warning("Running on the CPU, which is far slower than a GPU; `owl -h` lists the devices")
    reuse_freed_memory()
    device.memory.limit(options.max_alloc, options.workers)
    return engine_factory.GpuEngineFactory(device, fft, options.carry, options.use, options.time, stop, squarings_ahead)


def device_numbers(options: DeviceOptions) -> tuple[int, ...]:
    """Return the devices that -device names. Raises OwlError for a wrong number or -fft, before any work starts."""
    if options.fft is not None:
        parse_fft(options.fft)
    if options.devices != "all" and len(options.devices) < 2:
        return options.devices
    from owl.gpu.opencl.devices import choose_device, list_devices

    if options.devices != "all":
        return tuple(choose_device(number).number for number in options.devices)
    return tuple(device.number for device in list_devices() if device.is_gpu) or (choose_device(None).number,)


def describe_devices() -> list[str]:
    """Return a line for each device, with its number."""
    from owl.gpu.opencl.devices import list_devices

    return [f"{device.number}: {device.description}" for device in list_devices()]
