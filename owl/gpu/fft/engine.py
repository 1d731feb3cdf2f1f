"""The engine on an OpenCL device: which kernels make up each operation."""

import time

import pyopencl as cl
from gmpy2 import mpz

from owl.arithmetic.engine import MAX_FACTOR, Feature, Health, Register, next_minus_bit
from owl.gpu.fft.passes import NONE, Passes, register_bytes
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import Launch, driver_errors, run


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
        """The bytes that it holds on the device."""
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
        self._require_in_range(factor, minus_bit)
        if times < 1:
            return
        run([self.passes.enter.on(self._registers[r]), *self._square])
        left = times - 1
        while left:
            following = next_minus_bit(minus_bit, self.exponent)
            alike = left if following == minus_bit else 1  # squarings with the same arguments
            run([*self._carry(r, factor, minus_bit), *self._square], alike)
            left, minus_bit = left - alike, following
        self.passes.leave(self._registers[r], factor, minus_bit)()

    @driver_errors()
    def square_and_triple(self, r: Register, times: int, threes: int | mpz) -> None:
        passes, factors = self.passes, [3 if threes >> bit & 1 else 1 for bit in reversed(range(times))]
        if not passes.fused or Feature.TRIPLING not in self.plan.features:
            for factor in factors:
                self.square(r, factor=factor)
        elif factors:
            carries = {1: passes.width.on(*passes.place_of(None)), 3: passes.tripling_width}
            run([passes.enter.on(self._registers[r]), *self._square])
            for factor in factors[:-1]:
                run([carries[factor], *self._square])
            passes.leave(self._registers[r], factors[-1])()

    @driver_errors()
    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus_bit: int | None = None) -> None:
        self._require_in_range(factor, minus_bit)
        passes, register = self.passes, self._registers[r]
        run([passes.enter.on(self._registers[other]), *self._keep])
        run([passes.enter.on(register), *self._multiply, passes.leave(register, factor, minus_bit)])

    @driver_errors()
    def health(self) -> Health:
        return self.passes.health()

    @driver_errors()
    def time_squarings(self, r: Register, times: int) -> float:
        """Return the seconds that `square` takes, to its end on the device."""
        self.passes.stream.finish()
        start = time.perf_counter()
        self.square(r, times)
        self.passes.stream.finish(promptly=True)
        return time.perf_counter() - start

    def close(self) -> None:
        self.passes.close()

    def _carry(self, r: Register, factor: int, minus_bit: int | None) -> list[Launch]:
        """Return the width pass between two squarings: the short carry if it was built for this, and else the long."""
        passes = self.passes
        if passes.fused and factor == 1 and (minus_bit is None or Feature.SUBTRACTION in self.plan.features):
            return [passes.width.on(*passes.place_of(minus_bit))]
        return [passes.leave(self._registers[r], factor, minus_bit), passes.enter.on(self._registers[r])]

    def _require_in_range(self, factor: int, minus_bit: int | None) -> None:
        if not 0 < factor <= MAX_FACTOR or not 0 <= (minus_bit or 0) < self.exponent:
            raise ValueError(f"the factor {factor} or the bit {minus_bit} is out of range")
