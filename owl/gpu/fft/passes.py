"""One build's kernels, bound to their tables and work space: what an engine and a pool are both made of."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
from gmpy2 import mpz

from owl.gpu.fft import limbs, tables
from owl.gpu.fft.spectra import Spectra
from owl.gpu.fft.variant import Plan
from owl.gpu.opencl.build import build
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.profile import Profile
from owl.gpu.opencl.stream import Launch, Stream

NONE = -1  # in place of a slot

log = logging.getLogger(__name__)


def register_bytes(plan: Plan) -> int:
    return plan.digit_bytes * plan.shape.words + 8 * plan.shape.words // plan.run


def _data_bytes(plan: Plan) -> int:
    return plan.shape.words // 2 * plan.point_bytes


def _carries_bytes(plan: Plan, bits: int) -> int:
    return (plan.shape.words // plan.run + 1) * bits // 8


def _tables(plan: Plan) -> list[tables.Table]:
    kinds = tables.width_trig, tables.line_trig, tables.last_trig, tables.middle_trig
    return [*(kind(plan) for kind in kinds), *(tables.rotations(plan) if plan.shape.ntt else tables.scales(plan))]


def fixed_bytes(plan: Plan) -> int:
    """All that Passes allocates for the plan, apart from spectra."""
    buffers = 1 if plan.variant.layout_in == plan.variant.layout_out else 2
    carries = _carries_bytes(plan, plan.carry_bits) + 4 if plan.variant.fused_carry else 0
    return buffers * _data_bytes(plan) + carries + 8 + _table_bytes(replace(plan, terms=0))


@lru_cache(maxsize=16)
def _table_bytes(plan: Plan) -> int:
    return sum(table.nbytes for table in _tables(plan))


class Passes:
    def __init__(self, device: Device, plan: Plan, slots: int, profile: bool = False) -> None:
        self.plan, self.device = plan, device
        self.fused = plan.variant.fused_carry
        self._program = build(device, plan)
        self._profile = Profile(plan) if profile else None
        self._was_read = False
        self.on_stall: Callable[[], None] = lambda: None
        self.stream = Stream(device, plan.shape.words, self._profile)
        self.memory = device.memory.allocations()
        try:
            self._bind(slots)
        except BaseException:
            self.close()
            raise

    def _bind(self, slots: int) -> None:
        plan, words = self.plan, self.plan.shape.words
        # The points between the passes. Numbers on their way to and from the host pass through it too.
        self._data = data = self.memory.add(_data_bytes(plan))
        out = data if plan.variant.layout_in == plan.variant.layout_out else self.memory.add(data.size)
        self._status = self.upload(np.zeros(2, np.int32))
        width_trig, line_trig, last_trig, middle_trig, *scales = map(self.upload, _tables(plan))
        exponent = np.uint32(plan.exponent)
        self._unpack = self.launch("unpack", words, None, data, exponent)
        self._pack = self.launch("pack", limbs.packed_count(plan.exponent), None, data, exponent)

        sizes = plan.strips * plan.width_threads, plan.width_threads
        self._width_arguments = data, out, width_trig, width_trig, *scales, exponent
        self.enter = self.launch("enter", *sizes, *self._width_arguments)
        self._leave = self.launch("leave", *sizes, *self._width_arguments, self._status)
        self._carries: dict[int, cl.Buffer] = {}  # by their bits
        if self.fused:
            self._counter = self.memory.add(4)
            self.width = self._fused_width(plan)

        self.spectra = Spectra(self.memory, plan, slots, self.device.memory.largest)
        self._height_arguments = data, out, line_trig, last_trig
        self.middle_in, self.middle_out = [], []
        if not plan.merged:
            sizes = plan.shape.width * plan.shape.height, min(256, 8 * plan.shape.height)
            self.middle_in = [self.launch("middle_in", *sizes, data, middle_trig)]
            self.middle_out = [self.launch("middle_out", *sizes, out, middle_trig)]

    @cached_property
    def tripling_width(self) -> Launch:
        """A build of its own, which only P-1 needs."""
        return self._fused_width(replace(self.plan, tripling=True))

    @cached_property
    def watched_width(self) -> Launch:
        """A build of its own, which only LL needs."""
        return self._fused_width(replace(self.plan))

    def _fused_width(self, plan: Plan) -> Launch:
        carries = self._carries_of(plan.carry_bits)
        wide = self._carries_of(64) if plan.tripling else carries
        program = self._program if plan == self.plan else build(self.device, plan)
        work = Range(cl.Kernel(program, "width"), plan.width_launch * plan.width_threads, plan.width_threads)
        hand_over = self._status, carries, self._counter, wide
        return Launch(self.stream, work, np.int32(0), *self._width_arguments, *hand_over)

    def _carries_of(self, bits: int) -> cl.Buffer:
        if bits not in self._carries:
            self._carries[bits] = self.memory.add(_carries_bytes(self.plan, bits))
            self._clear_carries()
        return self._carries[bits]

    def height(self, name: str, on_spectra: bool = True) -> Launch:
        threads, spectra = self.plan.height_threads, self.spectra.arguments if on_spectra else ()
        return self.launch(name, self.plan.height_launch * threads, threads, *self._height_arguments, *spectra)

    def leave(self, register: cl.Buffer, factor: int = 1, minus: int = 0) -> Launch:
        return self._leave.on(register, factor, minus)

    def launch(self, name: str, threads: int, group: int | None, *arguments: Any) -> Launch:
        return Launch(self.stream, Range(cl.Kernel(self._program, name), threads, group), *arguments)

    def upload(self, table: tables.Table) -> cl.Buffer:
        buffer = self.memory.add(table.nbytes)
        self.stream.upload(buffer, np.ascontiguousarray(table))
        return buffer

    def write(self, register: cl.Buffer, value: int | mpz) -> None:
        self.stream.upload(self._data, limbs.to_limbs(value, self.plan.exponent))
        self._unpack.on(register)()
        if self.fused:
            self._clear_carries()  # a fault can leave one behind, and going back to a known value must cure that too

    def read(self, register: cl.Buffer) -> mpz:
        self._pack.on(register)()
        self.stream.download(self._packed, self._data)
        self._was_read = True
        return limbs.from_packed(self._packed, self.plan.exponent)

    @cached_property
    def _packed(self) -> tables.Table:
        return np.empty(5 * limbs.packed_count(self.plan.exponent), np.int8)

    def roundoff(self) -> float:
        """As an Engine's. A stall of the fused carry, which spoils the residue, gives 0.5."""
        status = np.empty(2, np.int32)
        self.stream.download(status, self._status)
        self.stream.fill(self._status, np.int32(0))
        if self._profile and self._was_read:  # a task reads its residue for each log line, and then comes here
            self._was_read = False
            for line in self._profile.take_lines():
                log.info("%d time: %s", self.plan.exponent, line)
        worst, stalled = status
        if stalled and self.fused:
            log.info("%d the short carry stalled on this device; going on with the long carry", self.plan.exponent)
            self.fused = False
            self.on_stall()
            return 0.5
        # The word's multiple of M61, or else the high half of a double, where NaN too gives 0.5.
        return min(
            0.5, int(worst) / 2**31 if self.plan.shape.ntt else np.array([0, worst], np.int32).view(float).item()
        )

    def close(self) -> None:
        if not self.stream.is_hung:
            self.memory.release()

    def _clear_carries(self) -> None:
        for bits, carries in self._carries.items():
            self.stream.fill(carries, np.dtype(f"int{bits}").type(-(2 ** (bits - 1))))
        self.stream.fill(self._counter, np.uint32(0))
