"""A plan's kernels, bound to their tables and work space. An engine and a spectrum bank are both built on this."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
from gmpy2 import mpz

from owl.arithmetic.engine import Feature, Health
from owl.arithmetic.exact import reduce
from owl.gpu.fft import checksum, limbs, sources, tables
from owl.gpu.fft.checksum import Checksum, NoChecksum
from owl.gpu.fft.joined import MOST_SQUARINGS, JoinedPasses
from owl.gpu.fft.places import Table
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.spectra import Spectra
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.profile import Profile
from owl.gpu.opencl.stream import Launch, Stream

NONE = -1  # in place of a slot

log = logging.getLogger(__name__)


def register_bytes(plan: Plan) -> int:
    shape = plan.shape
    return shape.type.digit_bytes * shape.words + 8 * shape.words // plan.run


def fixed_bytes(plan: Plan) -> int:
    """Return all that Passes allocates for a plan without features, apart from spectra."""
    points = plan.point_buffers * plan.lanes * plan.points_bytes + _parity_bytes(plan)
    carries = sum(_carries_bytes(plan, bits) for bits in plan.slot_sizes) + 4 if plan.variant.fused_carry else 0
    checks = checksum.device_bytes(plan) if plan.has_checksum else 0
    return points + carries + checks + 8 + _table_bytes(replace(plan, exponent=0, terms=0, lanes=1))


def _parity_bytes(plan: Plan) -> int:
    """Return the size of what follows the points: see common/parity.cl."""
    return 128 + plan.shape.words // 4 if plan.uses_parity else 0


def _carries_bytes(plan: Plan, bits: int) -> int:
    """Return the size of a slot for each run, one for the first strip, and the ring's flags."""
    return (plan.shape.words // plan.run + 1 + plan.carry_ring) * bits // 8


@lru_cache(maxsize=16)
def _table_bytes(plan: Plan) -> int:
    """Return the size of the tables, which does not depend on the exponent."""
    return sum(table.nbytes for table in tables.all_tables(plan))


def build_width(device: Device, plan: Plan, tripling: bool = False) -> cl.Program:
    return sources.build(device, *sources.width_program(plan, tripling))


def build_height(device: Device, plan: Plan) -> cl.Program:
    return sources.build(device, *sources.height_program(plan))


class Passes:
    def __init__(self, device: Device, plan: Plan, slots: int, profile: bool = False) -> None:
        self.plan, self.device, self._words = plan, device, plan.shape.words
        self.fused = plan.variant.fused_carry
        self.on_stall: Callable[[], None] = lambda: None
        self._width_program, self._height_program = build_width(device, plan), build_height(device, plan)
        digits_bytes = plan.shape.words * plan.shape.type.digit_bytes
        self._profile = Profile(plan.points_bytes, digits_bytes, plan.exponent // 8) if profile else None
        self._was_read = False
        self._most_joined = 1 if profile or not plan.joined else MOST_SQUARINGS  # a profile wants launches alike
        self.stream = Stream(device, plan.shape.words * self._most_joined, self._profile)
        self.memory = device.memory.allocations()
        try:
            self._bind(slots)
        except BaseException:
            self.close()
            raise

    def _bind(self, slots: int) -> None:
        plan, shape = self.plan, self.plan.shape
        # The points between the passes. Numbers on their way to and from the host pass through it too.
        points_bytes = plan.lanes * plan.points_bytes
        self._data = data = self.memory.add(points_bytes + _parity_bytes(plan))
        if plan.uses_parity:
            self.stream.fill(data, np.int32(0))
        out = data if plan.point_buffers == 1 else self.memory.add(points_bytes)
        self._status = self.upload(np.zeros(2, np.int32))
        width_tables, line_trig, last_trig, middle_trig = map(self.upload, tables.all_tables(plan))
        exponent, program = np.uint32(plan.exponent), self._width_program
        self._unpack = self._launch(program, "unpack", shape.words, None, data, exponent)
        self._pack = self._launch(program, "pack", limbs.packed_count(plan.exponent), None, data, exponent)

        sizes = plan.strips * plan.width_layers.threads, plan.width_layers.threads
        self.checksum: Checksum | NoChecksum = NoChecksum()
        checks: tuple[Any, ...] = np.uint32(0), None, None  # the first is the log's entry, which `on` may set
        if plan.has_checksum:
            checksum_log = self.memory.add(checksum.LOG_BYTES)
            checks = np.uint32(0), checksum_log, self.upload(checksum.weight_tables(plan))
            sum_words = self._launch(program, "sum_words", *sizes, *checks, width_tables, exponent)
            self.checksum = Checksum(plan, self.stream, checksum_log, sum_words)
        self._width_arguments = *checks, data, out, width_tables, exponent
        self.enter = self._launch(program, "enter", *sizes, *self._width_arguments)
        self._leave = self._launch(program, "leave", *sizes, *self._width_arguments, self._status)
        self._height_arguments = data, out, line_trig, last_trig
        self.widths: dict[int, Launch] = {}  # the short carry's kernels, by the factor that each multiplies by
        self.joined: JoinedPasses | None = None  # instead of those
        if self.fused:
            self._bind_short_carry()

        self.spectra = Spectra(self.memory, plan, slots, self.device.memory.largest)
        self.middle_in, self.middle_out = [], []
        if not plan.merged:
            sizes = shape.width * shape.height, min(256, 8 * shape.height)
            self.middle_in = [self._launch(self._height_program, "middle_in", *sizes, data, middle_trig)]
            self.middle_out = [self._launch(self._height_program, "middle_out", *sizes, out, middle_trig)]

    def _bind_short_carry(self) -> None:
        plan, threads = self.plan, self.plan.width_layers.threads
        self._carries = {bits: self.memory.add(_carries_bytes(plan, bits)) for bits in plan.slot_sizes}
        self._counter = self.memory.add(4)
        self._clear_carries()
        # A buffer costs the host time in each launch, so the kernel gets only those that it uses.
        wide_slots = self._carries[64] if len(self._carries) > 1 else None
        counter = self._counter if plan.draws_turns or plan.joined else None
        arguments = *self._width_arguments, self._status, self._carries[plan.slot_bits], wide_slots, counter
        if plan.joined:
            program = sources.build(self.device, *sources.joined_program(plan))
            launch = (plan.width_launch + plan.height_launch) * plan.threads, plan.threads
            one = self._launch(program, "squarings", *launch, *arguments, *self._height_arguments[2:])
            self.joined = JoinedPasses(one, self.place_of, self._most_joined)
            return
        launch = plan.width_launch * threads, threads
        self.width = self._launch(self._width_program, "width", *launch, *arguments).on(*self.place_of(None))
        self.widths[1] = self.width
        if Feature.TRIPLING in plan.features:
            program = build_width(self.device, plan, tripling=True)
            self.widths[3] = self._launch(program, "width", *launch, *arguments).on(*self.place_of(None))

    def height(self, name: str) -> Launch:
        """Return a kernel of the height pass that works on stored spectra."""
        return self._height(name, self.plan.height_launch, *self.spectra.arguments)

    def height_square(self) -> Launch:
        return self._height("height_square", self.plan.height_warm_up + self.plan.height_launch)

    def _height(self, name: str, groups: int, *more: Any) -> Launch:
        threads = self.plan.height_layers.threads
        return self._launch(self._height_program, name, groups * threads, threads, *self._height_arguments, *more)

    def copy_slot(self) -> Launch:
        return self._launch(
            self._height_program, "copy_slot", self.spectra.slot_bytes // 16, None, *self.spectra.arguments
        )

    def leave(self, register: cl.Buffer, factor: int = 1, minus_bit: int | None = None, entry: int = 0) -> Launch:
        return self._leave.on(register, factor, *self.place_of(minus_bit), entry)

    def place_of(self, bit: int | None) -> tuple[int, int]:
        """Return the word that holds a bit of the residue, and its place in that word. For None, return no word."""
        exponent, words = self.plan.exponent, self._words
        if bit is None:
            return words, 0
        word = bit * words // exponent
        return word, bit + -word * exponent // words

    def upload(self, table: Table) -> cl.Buffer:
        buffer = self.memory.add(table.nbytes)
        self.stream.upload(buffer, np.ascontiguousarray(table).ravel().view(np.uint8))
        return buffer

    def write(self, register: cl.Buffer, value: int | mpz, shadow: int) -> None:
        value = reduce(value, self.plan.exponent)
        self.stream.upload(self._data, limbs.to_limbs(value, self.plan.exponent))
        self._unpack.on(register)()
        self.checksum.written(shadow, register, value)
        if self.fused:
            self._clear_carries()  # a fault can leave one behind, and going back to a known value must cure that too

    def read(self, register: cl.Buffer, shadow: int) -> mpz:
        self._pack.on(register)()
        self.stream.download(self._packed, self._data)
        self._was_read = True
        value, multiple = limbs.from_packed(self._packed, self.plan.exponent)
        self.checksum.compare(shadow, register, value, multiple)
        return value

    def health(self) -> Health:
        """Return what the kernels have measured. A stall of the short carry spoils the residue, and so gives a
        round-off of 0.5."""
        status = np.empty(2, np.int32)
        self.stream.download(status, self._status)
        self.stream.fill(self._status, np.int32(0))
        if self._profile and self._was_read:  # a task reads its residue for each log line, and then comes here
            self._was_read = False
            for line in self._profile.take_lines():
                log.info("%d time: %s", self.plan.exponent, line)
        (roundoff, stalled), checksum_failed = status, self.checksum.has_failed()
        if stalled and self.fused:
            log.info("%d the short carry stalled on this device; going on with the long carry", self.plan.exponent)
            self.fused = False
            self.on_stall()
            return Health(0.5, checksum_failed)
        return Health(min(0.5, int(roundoff) / 2**31), checksum_failed)

    def close(self) -> None:
        if not self.stream.is_hung:
            self.memory.release()

    @cached_property
    def _packed(self) -> Table:
        return np.empty(5 * limbs.packed_count(self.plan.exponent), np.int8)

    def _launch(self, program: cl.Program, name: str, threads: int, group: int | None, *arguments: Any) -> Launch:
        return Launch(self.stream, Range(cl.Kernel(program, name), threads, group), *arguments)

    def _clear_carries(self) -> None:
        for bits, carries in self._carries.items():
            self.stream.fill(carries, np.dtype(f"int{bits}").type(-(2 ** (bits - 1))))
        self.stream.fill(self._counter, np.uint32(0))
