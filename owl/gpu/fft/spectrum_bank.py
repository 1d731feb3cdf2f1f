"""The spectrum bank on an OpenCL device. A slot holds a residue's spectrum, so a product starts and ends half way
through the height pass, with one width pass in between to carry it."""

from collections.abc import Sequence

from gmpy2 import mpz

from owl.arithmetic.engine import Health
from owl.arithmetic.spectrum_bank import Factor, Filter, Slot
from owl.gpu.fft.checksum import PRODUCTS_UNCOMPARED
from owl.gpu.fft.convolution import Convolution, Window, lengths_for
from owl.gpu.fft.passes import NONE, Passes, register_bytes
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import driver_errors, run

_RUNNING = -1  # the shadow of the product that is under way. That of a slot has its number


class GpuBank:
    @driver_errors()
    def __init__(self, device: Device, plan: Plan, slots: int, filter: Filter | None, profile: bool = False) -> None:
        self.plan, self.exponent, self.words = plan, plan.exponent, plan.shape.words
        self.passes = passes = Passes(device, plan, slots, profile)
        self._slots = range(slots)
        self._uncompared = [0] * slots  # the products that have led to each slot since one was compared with its shadow
        self._keep, self._multiply = passes.height("height_keep"), passes.height("height_multiply")
        self._resume = passes.height("height_resume")
        self._copy = passes.copy_slot()
        try:
            self._register = passes.memory.add(register_bytes(plan))
            self._convolutions = {length: Convolution(passes, length) for length in lengths_for(filter)}
        except BaseException:
            self.close()
            raise

    @driver_errors()
    def write(self, slot: Slot, value: int | mpz) -> None:
        passes, number = self.passes, self._number(slot)
        passes.write(self._register, value, slot)
        run([passes.enter.on(self._register, passes.checksum.carry(slot)), *passes.middle_in, self._keep.on(number)])
        self._uncompared[slot] = 0

    @driver_errors()
    def read(self, slot: Slot) -> mpz:
        passes = self.passes
        run([self._resume.on(self._number(slot), NONE, NONE), *passes.middle_out])
        passes.leave(self._register, entry=passes.checksum.product(_RUNNING, slot, ()))()
        return passes.read(self._register, _RUNNING)

    @driver_errors()
    def copy(self, slot: Slot, source: Slot) -> None:
        self._copy.on(self._number(slot), self._number(source))()
        self.passes.checksum.copy(slot, source)
        self._uncompared[slot] = self._uncompared[source]

    @driver_errors()
    def multiply(self, slot: Slot, first: Slot, factors: Sequence[Factor]) -> None:
        passes, number, pairs = self.passes, self._number(slot), [self._pair(factor) for factor in factors]
        start, uncompared = self._number(first), self._uncompared[first]
        for i, pair in enumerate(pairs or [(NONE, NONE)]):
            run([self._multiply.on(*pair) if i else self._resume.on(start, *pair), *passes.middle_out])
            uncompared = (uncompared + 1) % PRODUCTS_UNCOMPARED
            entry = passes.checksum.product(_RUNNING, _RUNNING if i else first, factors[i : i + 1])
            self._carry(entry, compare=not uncompared)
        self._keep.on(number)()
        passes.checksum.copy(slot, _RUNNING)
        self._uncompared[slot] = uncompared

    @driver_errors()
    def multiply_polynomials(self, product: range, f: range, g: range) -> None:
        self._require(product, f, g)
        convolve = self._convolutions[min(n for n in self._convolutions if n >= 2 * len(product) - 1)]
        convolve(Window(product.start, 0, len(product)), convolve.mirrored(f), convolve.mirrored(g))
        self.passes.checksum.multiply_polynomials(product, f, g)
        # The carry of a long sum may not die out within a run. Its digits then suit one product, but not a sum.
        needs_second_carry = self.exponent / self.words < self.plan.shape.least_bits(
            self.plan.shape.run, 2 * len(product) - 1
        )
        for slot in [*product] * (1 + needs_second_carry):
            self.multiply(slot, slot, ())

    @driver_errors()
    def filter(self, ring: range, h: range, first: int, count: int) -> None:
        self._require(ring, h)
        n, length = len(h) - 1, len(ring)
        convolve = self._convolutions[length]
        window = Window(ring.start, (first - n) % length, count + 2 * n)
        convolve(Window(ring.start, first % length, count, shift=n), convolve.mirrored(h), window)
        self.passes.checksum.filter(ring, h, first, count)
        self._uncompared[ring[(first - n) % length]] = PRODUCTS_UNCOMPARED - 1  # to measure the round-off of a sum
        for k in range(first, first + count):
            slot = ring[(k - n) % length]
            self.multiply(slot, slot, ())

    @driver_errors()
    def health(self) -> Health:
        return self.passes.health()

    def close(self) -> None:
        self.passes.close()

    def _carry(self, entry: int, compare: bool) -> None:
        """Take the running product through the width pass. Only the long carry can compare it with its shadow, and
        measures its round-off."""
        passes, register = self.passes, self._register
        if passes.fused and not compare:
            passes.width.on(*passes.place_of(None), entry)()
        else:
            passes.leave(register, entry=entry)()
            if compare:
                passes.checksum.compare(_RUNNING, register)
            passes.enter.on(register, passes.checksum.carry(_RUNNING))()
        run(passes.middle_in)

    def _pair(self, factor: Factor) -> tuple[int, int]:
        if isinstance(factor, tuple):
            return self._number(factor[0]), self._number(factor[1])
        return self._number(factor), NONE

    def _number(self, slot: Slot) -> int:
        """Return the slot's number, or raise ValueError if there is no such slot: kernels do not check it."""
        return self._slots.index(slot)

    def _require(self, *spans: range) -> None:
        if not all(span.step == 1 and span[0] in self._slots and span[-1] in self._slots for span in spans):
            raise ValueError(f"{spans} are not all runs of slots")
