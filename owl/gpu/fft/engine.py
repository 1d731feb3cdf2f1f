"""The engine on an OpenCL device: which kernels make up each operation."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, repeat

import pyopencl as cl
from gmpy2 import mpz

from owl.arithmetic.engine import MAX_FACTOR, Feature, Health, Register, next_minus_bit
from owl.gpu.fft.checksum import SQUARINGS_UNCOMPARED, Step
from owl.gpu.fft.passes import NONE, Passes, register_bytes
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors, run

_FACTOR = -1  # the shadow of the second factor of a product. That of a register has its number


class GpuEngine:
    @driver_errors()
    def __init__(self, device: Device, plan: Plan, profile: bool = False) -> None:
        self.plan, self.exponent, self.words = plan, plan.exponent, plan.shape.words
        self.passes = passes = Passes(device, plan, slots=1, profile=profile)
        self._subtracts = Feature.SUBTRACTION in plan.features
        self._factors = (1, 3) if Feature.TRIPLING in plan.features else (1,)
        self._registers: list[cl.Buffer] = []
        self._square = [*passes.middle_in, passes.height_square(), *passes.middle_out]
        self._keep = [*passes.middle_in, passes.height("height_keep").on(0)]
        self._multiply = [*passes.middle_in, passes.height("height_multiply").on(0, *[NONE] * 3), *passes.middle_out]

    @property
    def allocated(self) -> int:
        """The bytes that it holds on the device."""
        return self.passes.memory.size

    @driver_errors()
    def register(self, value: int | mpz = 0) -> Register:
        buffer = self.passes.memory.add(register_bytes(self.plan))
        self.passes.write(buffer, value, len(self._registers))
        self._registers.append(buffer)
        return Register(len(self._registers) - 1)

    @driver_errors()
    def write(self, r: Register, value: int | mpz) -> None:
        self.passes.write(self._registers[r], value, r)

    @driver_errors()
    def read(self, r: Register) -> mpz:
        return self.passes.read(self._registers[r], r)

    @driver_errors()
    def copy(self, r: Register, source: Register) -> None:
        if r != source:
            cl.enqueue_copy(self.passes.stream.queue, self._registers[r], self._registers[source])
            self.passes.checksum.copy(r, source)

    @driver_errors()
    def square(self, r: Register, times: int = 1, *, factor: int = 1, minus_bit: int | None = None) -> None:
        self._require_in_range(factor, minus_bit)
        steps = repeat((factor, None)) if minus_bit is None else self._subtractions(factor, minus_bit)
        self._squarings(r, list(islice(steps, max(0, times))))

    @driver_errors()
    def square_and_triple(self, r: Register, times: int, threes: int | mpz) -> None:
        self._squarings(r, [(3 if threes >> bit & 1 else 1, None) for bit in reversed(range(times))])

    @driver_errors()
    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus_bit: int | None = None) -> None:
        if r == other and self.plan.uses_parity:  # without its parities, a square has too much round-off
            self.square(r, factor=factor, minus_bit=minus_bit)
            return
        self._require_in_range(factor, minus_bit)
        passes, register, checksum = self.passes, self._registers[r], self.passes.checksum
        checksum.copy(_FACTOR, other)
        run([passes.enter.on(self._registers[other], checksum.carry(_FACTOR)), *self._keep])
        run([passes.enter.on(register, checksum.carry(r)), *self._multiply])
        (entry,) = checksum.products(r, _FACTOR, [(factor, minus_bit)])
        passes.leave(register, factor, minus_bit, entry)()
        checksum.compare(r, register)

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

    def _subtractions(self, factor: int, minus_bit: int | None) -> Iterator[Step]:
        while True:
            yield factor, minus_bit
            minus_bit = next_minus_bit(minus_bit, self.exponent)

    def _squarings(self, r: Register, steps: list[Step]) -> None:
        """Do a squaring for each step. With the checksum, r is compared with its shadow every so often."""
        passes, register, checksum = self.passes, self._registers[r], self.passes.checksum
        most = SQUARINGS_UNCOMPARED if self.plan.has_checksum else len(steps) + 1
        for first in range(0, len(steps), most):
            run([passes.enter.on(register, checksum.carry(r)), *self._square])
            part = steps[first : first + most]
            entries = checksum.products(r, r, part)
            self._carry_and_square(register, part[:-1], entries[:-1])
            passes.leave(register, *part[-1], entries[-1])()
            checksum.compare(r, register)

    def _carry_and_square(self, register: cl.Buffer, steps: list[Step], entries: Sequence[int]) -> None:
        """Do the width pass that ends a squaring, and the next squaring's height pass, for each step."""
        passes = self.passes
        if passes.joined and all(map(self._suits_short_carry, set(steps))):
            passes.joined.run(steps, entries)
            return
        for (step, entry), alike in groupby(zip(steps, entries, strict=True)):  # squarings with the same arguments
            factor, minus_bit = step
            if passes.widths and self._suits_short_carry(step):
                carry = [passes.widths[factor].on(*passes.place_of(minus_bit), entry)]
            else:
                carry = [passes.leave(register, factor, minus_bit, entry), passes.enter.on(register, entry)]
            run([*carry, *self._square], len(list(alike)))

    def _suits_short_carry(self, step: Step) -> bool:
        """Return True if the short carry is in use, and was built for this step."""
        factor, minus_bit = step
        return self.passes.fused and factor in self._factors and (minus_bit is None or self._subtracts)

    def _require_in_range(self, factor: int, minus_bit: int | None) -> None:
        if not 0 < factor <= MAX_FACTOR or not 0 <= (minus_bit or 0) < self.exponent:
            raise ValueError(f"the factor {factor} or the bit {minus_bit} is out of range")
