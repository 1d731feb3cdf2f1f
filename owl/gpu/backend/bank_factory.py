"""Makes the pool for an exponent: a shape with room for its sums, and the best kernels known for that shape."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from owl.arithmetic.engine import ROUNDOFF_LIMIT
from owl.arithmetic.spectrum_bank import SHORT_LENGTHS, Filter, Offer
from owl.errors import DeviceError, OutOfMemoryError
from owl.gpu.fft import spectra
from owl.gpu.fft.convolution import LENGTHS
from owl.gpu.fft.passes import fixed_bytes, register_bytes
from owl.gpu.fft.selftest import POOL_SLOTS, bank_gives_known_answer
from owl.gpu.fft.shapes import SHAPES, Shape, usual_shapes
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.fft.variant import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors

log = logging.getLogger(__name__)

_ROOTS_BYTES = spectra.POINT_BYTES * (sum(SHORT_LENGTHS) + LENGTHS[-1])


def holds_sums(shape: Shape, exponent: int, terms: int) -> bool:
    """A sum of products has the root of their number times one's round-off, which doubles with each half bit."""
    bits = exponent / shape.words
    return shape.least_bits(2 * shape.columns, terms=1) <= bits <= shape.max_bits - math.log2(terms) / 4


@dataclass(frozen=True)
class GpuBankFactory:
    """A PoolSource."""

    device: Device
    usual_shape: Callable[[int], Shape]  # of the exponent's engine
    plans: Callable[[int, Shape], list[Plan]]  # the best first
    profile: bool
    on_stall: Callable[[], None]

    def rings(self, exponent: int) -> Sequence[int]:
        return () if self.usual_shape(exponent).ntt else LENGTHS

    @driver_errors()
    def offer(self, exponent: int, degree: int = 0, above: int = 0) -> Offer:
        plans = self._plans(exponent, degree, above)
        if not plans:
            return Offer(words=SHAPES[-1].words, slot_bytes=1, fixed_bytes=0, most_slots=0)
        plan, memory = plans[0], self.device.memory
        each = spectra.slot_bytes(plan)
        fixed = fixed_bytes(plan) + register_bytes(plan) + (_ROOTS_BYTES if degree else 0)
        most = min(max(0, memory.cap - fixed) // each, spectra.most_slots(plan, memory.largest))
        return Offer(plan.shape.words, each, fixed, most)

    @driver_errors()
    def bank(self, exponent: int, slots: int, filter: Filter | None = None, above: int = 0) -> GpuBank:
        failure = f"no transform holds the sums of exponent {exponent}"
        plans = self._plans(exponent, filter.degree if filter else 0, above)
        for plan in plans:
            try:
                return self._checked(plan, slots, filter)
            except OutOfMemoryError:
                raise
            except DeviceError as error:
                failure = str(error)
                log.info("%d %s", exponent, failure)
        # Drivers have no one way of saying that a card is full, and some only give wrong data.
        if plans and slots > POOL_SLOTS and self._passes_when_small(plans[-1], filter):
            raise OutOfMemoryError(f"{POOL_SLOTS} buffers work, but with {slots} {failure}")
        raise DeviceError(f"{self.device.name}: {failure}; update its OpenCL driver, or pick another with -device")

    def _passes_when_small(self, plan: Plan, filter: Filter | None) -> bool:
        try:
            self._checked(plan, POOL_SLOTS, filter).close()
        except DeviceError:
            return False
        return True

    def _checked(self, plan: Plan, slots: int, filter: Filter | None) -> GpuBank:
        bank = GpuBank(self.device, plan, max(slots, POOL_SLOTS), filter, self.profile)
        bank.passes.on_stall = self.on_stall
        try:
            if not bank_gives_known_answer(bank, filter) or bank.health().roundoff >= ROUNDOFF_LIMIT:
                raise DeviceError(f"stage 2's kernels ({plan.variant}) failed their self-test")
        except BaseException:
            bank.close()
            raise
        return bank

    def _plans(self, exponent: int, degree: int, above: int) -> list[Plan]:
        terms, usual = 2 * degree + 1, self.usual_shape(exponent)
        shapes = [usual, *(shape for shape in usual_shapes(usual.ntt) if shape.words > usual.words)]
        fitting = [shape for shape in shapes if holds_sums(shape, exponent, terms)]
        if not fitting:
            return []
        shape = next((shape for shape in fitting if shape.words > above), fitting[-1])
        plans = [replace(plan, terms=terms) for plan in self.plans(exponent, shape)]
        return [plan for plan in plans if holds_sums(plan.shape, exponent, terms)]
