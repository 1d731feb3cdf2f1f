"""Makes the spectrum bank for an exponent: a shape with room for its sums, and the best kernels known for it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from owl.arithmetic.spectrum_bank import SHORT_LENGTHS, Filter, Offer
from owl.errors import DeviceError, OutOfMemoryError
from owl.gpu.fft import convolution, spectra
from owl.gpu.fft.number_types import NumberType
from owl.gpu.fft.passes import fixed_bytes, register_bytes
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.selftest import BANK_SLOTS, bank_gives_known_answer
from owl.gpu.fft.shapes import Shape, usual_shapes
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors
from owl.gpu.tuning.estimate import estimated_microseconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GpuBankFactory:
    """The BankFactory of a device."""

    device: Device
    usual_shape: Callable[[int], Shape]  # of the exponent's engine
    number_types: Sequence[NumberType]  # that a bank may take
    plans: Callable[[int, Shape], list[Plan]]  # the best first
    profile: bool
    on_stall: Callable[[], None]

    def rings(self, exponent: int) -> Sequence[int]:
        return convolution.lengths(self.usual_shape(exponent).type)

    @driver_errors()
    def offer(self, exponent: int, degree: int = 0, above: int = 0) -> Offer:
        plans = self._plans(exponent, degree, above)
        if not plans:
            largest = usual_shapes(self.usual_shape(exponent).type)[-1]
            return Offer(largest.words, slot_bytes=1, fixed_bytes=0, most_slots=0)
        plan, memory = plans[0], self.device.memory
        each = spectra.slot_bytes(plan)
        fixed = fixed_bytes(plan) + register_bytes(plan) + (_roots_bytes(plan) if degree else 0)
        most = min(max(0, memory.cap - fixed) // each, spectra.most_slots(plan, memory.largest))
        return Offer(
            plan.shape.words, each, fixed, most, _word_cost(plan.shape) / _word_cost(self.usual_shape(exponent))
        )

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
        if plans and slots > BANK_SLOTS and self._passes_when_small(plans[-1], filter):
            raise OutOfMemoryError(f"{BANK_SLOTS} buffers work, but with {slots} {failure}")
        raise DeviceError(f"{self.device.name}: {failure}; update its OpenCL driver, or pick another with -device")

    def _passes_when_small(self, plan: Plan, filter: Filter | None) -> bool:
        try:
            self._checked(plan, BANK_SLOTS, filter).close()
        except DeviceError:
            return False
        return True

    def _checked(self, plan: Plan, slots: int, filter: Filter | None) -> GpuBank:
        bank = GpuBank(self.device, plan, max(slots, BANK_SLOTS), filter, self.profile)
        bank.passes.on_stall = self.on_stall
        try:
            if not bank_gives_known_answer(bank, filter) or not bank.health().is_good:
                raise DeviceError(f"stage 2's kernels ({plan.variant}) failed their self-test")
        except BaseException:
            bank.close()
            raise
        return bank

    def _plans(self, exponent: int, degree: int, above: int) -> list[Plan]:
        """Return the plans of the best shape, and then those of the engine's type if that is another.

        A polynomial's speed grows with the slots that fit in memory. All types with a field allow the same ring
        lengths. So if the engine's type has one, the polynomial takes whichever of them has the least time times
        bytes."""
        terms, usual = 2 * degree + 1, self.usual_shape(exponent)
        own = _smallest(
            [usual, *(s for s in usual_shapes(usual.type) if s.words > usual.words)], exponent, terms, above
        )
        others = [
            shape
            for each in (self.number_types if degree and usual.type.is_modular else ())
            if each.is_modular and each != usual.type and (usual.type.needs_fp64 or not each.needs_fp64)
            for shape in _smallest(usual_shapes(each), exponent, terms, above)
            if shape.words > above
        ]
        ranked = sorted([*own, *others], key=lambda s: estimated_microseconds(s) * s.words * s.type.point_bytes)
        plans = [plan for shape in own for plan in self.plans(exponent, shape)]
        if ranked[:1] != own:
            with suppress(DeviceError):  # the user's options may not fit the other type
                plans = [*self.plans(exponent, ranked[0]), *plans]
        return [replace(plan, terms=terms) for plan in plans if plan.shape.holds_sums(exponent, terms)]


def _smallest(shapes: Sequence[Shape], exponent: int, terms: int, above: int) -> list[Shape]:
    """Return the first shape that holds the sums in more words than `above`, or else the largest that holds them.
    The list is empty if none does."""
    fitting = [shape for shape in shapes if shape.holds_sums(exponent, terms)]
    return [shape for shape in fitting if shape.words > above][:1] or fitting[-1:]


def _word_cost(shape: Shape) -> float:
    return estimated_microseconds(shape) / shape.words


def _roots_bytes(plan: Plan) -> int:
    """Return the most memory that the tables of a bank's convolutions can take."""
    lengths = *SHORT_LENGTHS, convolution.lengths(plan.shape.type)[-1]
    return sum(convolution.table_bytes(plan.shape.type, length) for length in lengths)
