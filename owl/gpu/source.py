"""Makes the engine for an exponent: picks a shape, then the fastest kernels that the device builds and gets right."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from owl.engine import ROUNDOFF_LIMIT
from owl.errors import DeviceError, DeviceHangError
from owl.gpu.build import has_local_memory, has_ptx, is_nvidia
from owl.gpu.devices import Device
from owl.gpu.engine import GpuEngine, driver_errors
from owl.gpu.selftest import gives_known_answer
from owl.gpu.shapes import FftChoice, Shape, choose_shape
from owl.gpu.variant import Plan, Variant

log = logging.getLogger(__name__)

NVIDIA_REGISTERS = 128  # two groups of 256 threads then fit a multiprocessor


class TooSmallError(DeviceError):
    """The transform's round-off is too high for the exponent."""


@dataclass(frozen=True)
class GpuSource:
    device: Device
    fft: FftChoice | None = None
    carry: Literal["long", "short"] | None = None

    @driver_errors()
    def __call__(self, exponent: int, above: int = 0) -> GpuEngine:
        choice = self.fft or FftChoice()
        shape = choose_shape(exponent, choice, above)
        if choice.shape not in (None, shape) and not above:
            log.info("%d is too large for -fft %s; moving up to %s", exponent, choice.shape.size, shape.size)
        try:
            return self._open(exponent, shape)
        except TooSmallError as error:
            log.info("%d is too large for -fft %s: %s; moving up a size", exponent, shape.size, error)
            return self(exponent, above=shape.words)

    def _open(self, exponent: int, shape: Shape) -> GpuEngine:
        failure = None
        for plan in self._plans(exponent, shape):
            if failure:
                log.info("%d %s; trying plainer kernels", exponent, failure)
            try:
                check(self.device, plan)
            except (DeviceHangError, TooSmallError):
                raise
            except DeviceError as error:
                failure = error
                continue
            bits = exponent / shape.words
            log.info("%d FFT: %s %s (%.2f bits a word), %s", exponent, shape.size, shape, bits, plan.variant)
            return GpuEngine(self.device, plan)
        raise DeviceError(f"{self.device.name}: {failure}; update its OpenCL driver, or pick another with -device")

    def _plans(self, exponent: int, shape: Shape) -> Iterator[Plan]:
        """The fastest that the device seems able to run, then ever plainer ones, down to the portable path."""
        device = self.device
        # A CPU gains nothing from the short carry, and loses much when a waiting group takes the other's core.
        fused = self.carry == "short" or (self.carry is None and device.is_gpu)
        plain = Variant(fused_carry=fused)
        base = replace(plain, ptx=has_ptx(device), registers=NVIDIA_REGISTERS if is_nvidia(device) else 0)
        roomy = [replace(base, t2_shuffle=True, pad=True), replace(base, pad=True)]
        fitting = (v for v in roomy if has_local_memory(device, Plan(exponent, shape, v).local_bytes))
        for variant in dict.fromkeys([next(fitting, base), plain, Variant()]):
            yield Plan(exponent, shape, variant)


def check(device: Device, plan: Plan) -> None:
    """Builds the plan's kernels and raises unless they give a known answer."""
    engine = GpuEngine(device, plan)
    try:
        right, roundoff = gives_known_answer(engine), engine.roundoff()
    finally:
        engine.close()
    if roundoff >= ROUNDOFF_LIMIT and plan.exponent > plan.shape.max_exponent:
        raise TooSmallError(f"round-off reaches {roundoff:.2f}")
    if not right or roundoff >= ROUNDOFF_LIMIT:
        raise DeviceError(f"the kernels ({plan.variant}) failed their self-test")
