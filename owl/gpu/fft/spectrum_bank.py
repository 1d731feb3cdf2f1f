"""The spectrum bank on an OpenCL device. A slot holds a residue's spectrum, so a product starts and ends half way
through the height pass, with one width pass in between to carry it.

The last half pass of a product is put off, so that one kernel can end it and start the next. A transform that is too
small to fill the device has several lanes, and then one launch takes a product in each."""

from collections.abc import Sequence
from functools import cache

from gmpy2 import mpz

from owl.arithmetic.engine import Health
from owl.arithmetic.spectrum_bank import Factor, Filter, Slot
from owl.gpu.fft.checksum import PRODUCTS_UNCOMPARED
from owl.gpu.fft.convolution import Convolution, Window, lengths_for
from owl.gpu.fft.passes import NONE, Passes, register_bytes
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.stream import Launch, driver_errors, run

_RUNNING = -2  # in place of a slot, for a product that is under way


class GpuBank:
    @driver_errors()
    def __init__(self, device: Device, plan: Plan, slots: int, filter: Filter | None, profile: bool = False) -> None:
        self.plan, self.exponent, self.words = plan, plan.exponent, plan.shape.words
        self.passes = passes = Passes(device, plan, slots, profile)
        self._slots = range(slots)
        # For each slot, the products that have led to it since one was compared with its shadow.
        self._uncompared = dict.fromkeys([*self._slots, _RUNNING], 0)
        self._unstored = NONE  # the slot whose value still lies in the points, before the height pass
        self._keep, self._multiply = passes.height("height_keep"), passes.height("height_multiply")
        self._resume = passes.height("height_resume")
        self._copy = passes.copy_slot()
        self._times_as_large = cache(Launch.times_as_large)
        try:
            self._register = passes.memory.add(plan.lanes * register_bytes(plan))
            self._convolutions = {length: Convolution(passes, length) for length in lengths_for(filter)}
        except BaseException:
            self.close()
            raise

    @driver_errors()
    def write(self, slot: Slot, value: int | mpz) -> None:
        passes = self.passes
        self._require([slot])
        self._store()
        passes.write(self._register, value, slot)
        run([passes.enter.on(self._register, passes.checksum.carry(slot)), *passes.middle_in, self._keep.on(slot)])
        self._uncompared[slot] = 0

    @driver_errors()
    def read(self, slot: Slot) -> mpz:
        passes = self.passes
        self._require([slot])
        self._start(_RUNNING, slot, NONE, NONE)
        passes.leave(self._register, entry=passes.checksum.product(_RUNNING, slot, None))()
        return passes.read(self._register, _RUNNING)

    @driver_errors()
    def copy(self, slot: Slot, source: Slot) -> None:
        self._require([slot, source])
        self._store()
        self._copy.on(slot, source)()
        self.passes.checksum.copy(slot, source)
        self._uncompared[slot] = self._uncompared[source]

    @driver_errors()
    def multiply(self, slot: Slot, first: Slot, factors: Sequence[Factor]) -> None:
        self._require([slot, first], *(factor if isinstance(factor, tuple) else [factor] for factor in factors))
        for factor in factors[:-1]:
            self._product(_RUNNING, first, factor)
            first = _RUNNING
        self._product(slot, first, factors[-1])

    @driver_errors()
    def multiply_each(self, slots: Sequence[Slot], firsts: Sequence[Slot], factors: Sequence[Slot]) -> None:
        self._require(slots, firsts, factors)
        self._products(slots, firsts, factors)

    @driver_errors()
    def multiply_polynomials(self, product: range, f: range, g: range) -> None:
        self._require_runs(product, f, g)
        self._store()
        convolve = self._convolutions[min(n for n in self._convolutions if n >= 2 * len(product) - 1)]
        convolve(Window(product.start, 0, len(product)), convolve.mirrored(f), convolve.mirrored(g))
        self.passes.checksum.multiply_polynomials(product, f, g)
        # The carry of a long sum may not die out within a run. Its digits then suit one product, but not a sum.
        needs_second_carry = self.exponent / self.words < self.plan.shape.least_bits(
            self.plan.shape.run, 2 * len(product) - 1
        )
        for _ in range(1 + needs_second_carry):
            self._products(product, product, [None] * len(product))

    @driver_errors()
    def filter(self, ring: range, h: range, first: int, count: int) -> None:
        self._require_runs(ring, h)
        self._store()
        n, length = len(h) - 1, len(ring)
        convolve = self._convolutions[length]
        window = Window(ring.start, (first - n) % length, count + 2 * n)
        convolve(Window(ring.start, first % length, count, shift=n), convolve.mirrored(h), window)
        self.passes.checksum.filter(ring, h, first, count)
        sums = [ring[(k - n) % length] for k in range(first, first + count)]
        self._uncompared[sums[0]] = PRODUCTS_UNCOMPARED - 1  # to measure the round-off of a sum
        self._products(sums, sums, [None] * count)

    @driver_errors()
    def health(self) -> Health:
        return self.passes.health()

    def close(self) -> None:
        self.passes.close()

    def _products(self, slots: Sequence[Slot], firsts: Sequence[Slot], factors: Sequence[Slot | None]) -> None:
        """Do a product for each slot in turn, as many at once as can be. Without a factor it is only a carry."""
        start = 0
        while start < len(slots):
            part = slice(start, start + self.plan.lanes)
            if (count := self._count_together(slots[part], firsts[part], factors[part])) > 1:
                part = slice(start, start + count)
                self._in_lanes(slots[part], firsts[part], factors[part])
            else:
                self._product(slots[start], firsts[start], factors[start])
            start += count

    def _count_together(self, slots: Sequence[Slot], firsts: Sequence[Slot], factors: Sequence[Slot | None]) -> int:
        """Return how many of the first products can share their launches. One that is due to be compared goes alone."""
        slot, first, factor = slots[0], firsts[0], factors[0]
        steps = factor is not None and factors[-1] != factor
        for i, operands in enumerate(zip(slots, firsts, factors, strict=True)):
            own_factor = factor + i if steps and factor is not None else factor
            is_next = operands == (slot + i, first + i, own_factor)
            needs_result = slot <= first + i < slot + i or (own_factor is not None and slot <= own_factor < slot + i)
            if not is_next or needs_result or self._uncompared[first + i] == PRODUCTS_UNCOMPARED - 1:
                return max(i, 1)
        return len(slots)

    def _in_lanes(self, slots: Sequence[Slot], firsts: Sequence[Slot], factors: Sequence[Slot | None]) -> None:
        """Do each product in a lane of its own. The groups of the short carry wait for each other, so these take the
        long carry."""
        passes, register, count = self.passes, self._register, len(slots)
        self._store()
        entry = passes.checksum.lanes(slots, firsts, factors)
        factor = NONE if factors[0] is None else factors[0]
        for launch in (
            self._resume.on(factor, NONE, firsts[0], int(factors[0] != factors[1])),
            passes.leave(register, entry=entry),
            passes.enter.on(register, entry),
            self._keep.on(slots[0]),
        ):
            self._times_as_large(launch, count)()
        self._uncompared |= {slot: self._uncompared[first] + 1 for slot, first in zip(slots, firsts, strict=True)}

    def _product(self, slot: Slot, first: Slot, factor: Factor | None) -> None:
        """slot = first * the factor, if there is one. The result stays in the points."""
        passes, register, checksum = self.passes, self._register, self.passes.checksum
        self._start(slot, first, *(factor if isinstance(factor, tuple) else (NONE if factor is None else factor, NONE)))
        entry = checksum.product(slot, first, factor)
        self._uncompared[slot] = uncompared = (self._uncompared[first] + 1) % PRODUCTS_UNCOMPARED
        if passes.fused and uncompared:
            passes.width.on(*passes.place_of(None), entry)()
        else:  # only the long carry can be compared with its shadow, and measures its round-off
            passes.leave(register, entry=entry)()
            if not uncompared:
                checksum.compare(slot, register)
                entry = checksum.carry(slot)
            passes.enter.on(register, entry)()
        run(passes.middle_in)
        self._unstored = slot

    def _start(self, slot: Slot, first: Slot, factor: Slot, less: Slot) -> None:
        """Take a product for `slot` up to the width pass. The last result is stored on the way, if it is needed."""
        last, self._unstored = self._unstored, NONE
        if last == NONE:
            self._resume.on(factor, less, first, 0)()
        else:
            is_needed = last != _RUNNING and (last != slot or last in (factor, less))
            self._multiply.on(factor, less, last if is_needed else NONE, NONE if first == last else first)()
        run(self.passes.middle_out)

    def _store(self) -> None:
        """Store the last result in its slot, if that was put off."""
        if self._unstored != NONE:
            self._keep.on(self._unstored)()
            self._unstored = NONE

    def _require(self, *groups: Sequence[Slot]) -> None:
        """Raise ValueError if there is no such slot, as the kernels do not check that."""
        for slots in groups:
            if slots and not 0 <= min(slots) <= max(slots) < len(self._slots):
                raise ValueError(f"{slots} are not all slots")

    def _require_runs(self, *spans: range) -> None:
        if not all(span.step == 1 and span[0] in self._slots and span[-1] in self._slots for span in spans):
            raise ValueError(f"{spans} are not all runs of slots")
