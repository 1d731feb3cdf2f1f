"""The engine on an OpenCL device: which kernels make up each operation."""

import logging
import time

import pyopencl as cl
from gmpy2 import mpz

from owl.arithmetic.engine import MAX_FACTOR, Feature, Health, Register
from owl.gpu.fft.passes import NONE, Passes, register_bytes
from owl.gpu.fft.variant import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import Launch, driver_errors, run

log = logging.getLogger(__name__)


class GpuEngine:
    @driver_errors()
    def __init__(self, device: Device, plan: Plan, profile: bool = False) -> None:
        self.plan, self.exponent, self.words = plan, plan.exponent, plan.shape.words
        self.passes = passes = Passes(device, plan, slots=1, profile=profile)
        self._registers: list[cl.Buffer] = []
        self._square = [*passes.middle_in, passes.height("height_square", on_spectra=False), *passes.middle_out]
        self._keep = [*passes.middle_in, passes.height("height_keep").on(0)]
        self._multiply = [*passes.middle_in, passes.height("height_multiply").on(0, NONE), *passes.middle_out]

    @property
    def allocated(self) -> int:
        """Bytes on the device."""
        return self.passes.memory.size

    @driver_errors()
    def register(self, value: int | mpz = 0) -> Register:
        buffer = self.passes.memory.add(register_bytes(self.plan))
        self.passes.write(buffer, value)
        self._registers.append(buffer)
        return Register(len(self._registers) - 1)

    @driver_errors()
    def write(self, r: Register, value: int | mpz) -> None:
        self.passes.write(self._registers[r], value)

    @driver_errors()
    def read(self, r: Register) -> mpz:
        return self.passes.read(self._registers[r])

    @driver_errors()
    def copy(self, r: Register, source: Register) -> None:
        if r != source:
            cl.enqueue_copy(self.passes.stream.queue, self._registers[r], self._registers[source])

    @driver_errors()
    def square(self, r: Register, times: int = 1, *, factor: int = 1, minus_bit: int | None = None) -> None:
        if times < 1:
            return
        minus, sample_roundoff = _constant(minus_bit), Feature.SAMPLED_ROUNDOFF in self.plan.features
        passes = self.passes
        enter, leave = passes.enter.on(self._registers[r]), self._leave_to(r, factor, minus)
        carry = [leave, enter]
        if passes.fused and factor == 1:
            carry = [(passes.watched_width if sample_roundoff else passes.width).on(minus)]
        run([enter, *self._square])
        run([*carry, *self._square], times - 1)
        leave()

    @driver_errors()
    def square_and_triple(self, r: Register, times: int, threes: int | mpz) -> None:
        passes, factors = self.passes, [3 if threes >> bit & 1 else 1 for bit in reversed(range(times))]
        if not passes.fused:
            for factor in factors:
                self.square(r, factor=factor)
        elif factors:
            carries = {1: passes.width.on(0), 3: passes.tripling_width}
            run([passes.enter.on(self._registers[r]), *self._square])
            for factor in factors[:-1]:
                run([carries[factor], *self._square])
            self._leave_to(r, factors[-1], 0)()

    @driver_errors()
    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus_bit: int | None = None) -> None:
        leave = self._leave_to(r, factor, _constant(minus_bit))
        run([self.passes.enter.on(self._registers[other]), *self._keep])
        run([self.passes.enter.on(self._registers[r]), *self._multiply, leave])

    @driver_errors()
    def health(self) -> Health:
        return Health(self.passes.roundoff())

    @driver_errors()
    def time_squarings(self, r: Register, times: int) -> float:
        """The seconds that `square` takes, to its end on the device."""
        self.passes.stream.finish()
        start = time.perf_counter()
        self.square(r, times)
        self.passes.stream.finish(promptly=True)
        return time.perf_counter() - start

    def close(self) -> None:
        self.passes.close()

    def _leave_to(self, r: Register, factor: int, minus: int) -> Launch:
        if not 0 < factor <= MAX_FACTOR or not 0 <= minus < 2**15:
            raise ValueError(f"the constants {factor} and {minus} are not small")
        return self.passes.leave(self._registers[r], factor, minus)


def _constant(minus_bit: int | None) -> int:
    return 0 if minus_bit is None else 1 << minus_bit
