"""Searches strips of candidates on an OpenCL device, in short launches, and gathers what they find.

A strip is a range of k within one class, for the candidates 2kp + 1. One launch may serve many exponents."""

import math
import time
from itertools import cycle, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from owl.arithmetic.binary import MIB
from owl.arithmetic.searcher import FACTOR_MARKS, SAMPLES, Findings, Strips, modulus_of, size_of
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.stream import Launch, Stream, driver_errors
from owl.gpu.tf.sieve_plan import PRIME_BYTES, ROOT_BYTES, plan_sieve, prime_table
from owl.gpu.tf.variants import MAX_DEPTH, TfVariant

LAUNCH_SECONDS = 0.03  # short, so that a desktop on the same card stays responsive
MIN_TILES = 4  # in a launch, for each compute unit
MAX_TILE_SPEED = 1e7  # tiles in a second, beyond any device
MAX_STRIP = 2**32 - 2 * MAX_DEPTH  # so that every root lies past its end
MAX_ROOTS_BYTES, MAX_BITMAP_BYTES = 64 * MIB, 512 * MIB  # for one launch
SEARCH_BYTES, EXPONENT_BYTES = MIB // 4, 600  # left for the strips, tallies and hits of a search; and for each exponent
DIVISORS = 8  # the hits that each exponent may add on average. Even small ones have about 3 in a short search
_UNUSED_BYTES = 4  # a buffer cannot be empty
_STRIP = np.dtype([("k", "<u8"), ("length", "<u4"), ("exponent", "<u4")])  # as in the kernels


class _Batch(NamedTuple):
    """The strips of one launch, and its buffers."""

    first: np.uint32
    size: np.uint32
    bitmap: cl.Buffer
    roots: cl.Buffer


class GpuSearcher:
    @driver_errors()
    def __init__(self, device: Device, variant: TfVariant, strips: Strips, speed: float = 0.0) -> None:
        """Prepare for these strips. The sieve is shallower if their candidates are small, or memory is short.

        `speed`, the candidates in a second, sets the length of the first search's launches."""
        self.variant, self._device = variant, device
        room = device.memory.cap - device.memory.used - SEARCH_BYTES - EXPONENT_BYTES * len(strips)
        self._plan = plan = plan_sieve(variant, strips, room)
        self.sieve = plan.sieve
        bitmap_bytes = min(MAX_BITMAP_BYTES, device.memory.largest, (room - plan.table_bytes) // 2)
        self._most_tiles = max(1, 8 * bitmap_bytes // variant.tile) if plan.has_bitmap else math.inf  # in a launch
        self._set_speed(speed)

        program = variant.build(device)
        self._kernels = [cl.Kernel(program, name) for name in ("find_roots", "first_presieve", "search", "check_roots")]
        self._stream = Stream(device, words=1)
        self._table_buffers, self._search_buffers = device.memory.allocations(), device.memory.allocations()
        self._primes = self._table_buffers.add(PRIME_BYTES * plan.count)
        self._has_table = False

    @driver_errors()
    def search(self, strips: Strips, samples: int = SAMPLES) -> Findings | None:
        """Return the findings, with about `samples` survivors as hits to check, or None after a device error."""
        if not self._has_table:
            self._stream.upload(self._primes, prime_table(self.sieve))
        began, total = time.perf_counter(), size_of(strips)
        survivors = total * self.sieve.surviving_share(modulus_of(strips))
        most_mark = int(min(max(FACTOR_MARKS, samples * 2**32 / survivors), 2**32)) - 1
        expected = math.ceil(survivors * (most_mark + 1) / 2**32)
        self._search_buffers.release()
        parts = [(exponent, part) for exponent, own in strips.items() for strip in own for part in self._parts(strip)]
        findings = self._run(parts, most_mark, 2 * expected + 256 + DIVISORS * len(strips))
        self._has_table = findings is not None
        # Before Python 3.13, `monotonic` ticks only every 16 ms on Windows, and a time of 0 would make launches long.
        self._set_speed(total / max(time.perf_counter() - began, 1e-6))
        return findings

    def close(self) -> None:
        if not self._stream.is_hung:
            self._table_buffers.release()
            self._search_buffers.release()

    def _set_speed(self, speed: float) -> None:
        tiles = LAUNCH_SECONDS * min(speed / self.variant.tile, MAX_TILE_SPEED)
        self._launch_tiles = int(min(max(MIN_TILES * self._device.handle.max_compute_units, tiles), self._most_tiles))

    def _parts(self, strip: range) -> list[range]:
        """Split a strip into parts of whole tiles and about equal length, each of which fits in a launch."""
        tile = self.variant.tile
        tiles = -(-len(strip) // tile)
        if (parts := -(-tiles // min(self._launch_tiles, MAX_STRIP // tile))) == 1:
            return [strip]
        length = -(-tiles // parts) * tile
        return [strip[start : start + length] for start in range(0, len(strip), length)]

    def _run(self, parts: list[tuple[int, range]], most_mark: int, max_hits: int) -> Findings | None:
        """Launch the kernels. Return their findings, or None if they report a fault or give impossible hits."""
        stream, variant, u32 = self._stream, self.variant, np.uint32
        outcome, tallies, hits = np.zeros(2, u32), np.zeros((len(parts), 2), u32), np.zeros((max_hits, 3), u32)
        strips = np.array([(part.start, len(part), exponent) for exponent, part in parts], _STRIP)
        strips_buf, outcome_buf, tallies_buf, hits_buf = map(self._upload, (strips, outcome, tallies, hits))
        tiles, classes = -(-int(strips["length"].max()) // variant.tile), parts[0][1].step
        outputs = u32(most_mark), u32(max_hits), outcome_buf, tallies_buf, hits_buf
        self._launch(self._batches(len(parts), tiles), tiles, strips_buf, classes, outputs, outcome_buf)

        searched = np.zeros_like(strips)  # a flipped bit in a strip would have moved the search elsewhere
        for array, buffer in (outcome, outcome_buf), (tallies, tallies_buf), (hits, hits_buf), (searched, strips_buf):
            stream.download(array, buffer)
        found, faults = outcome.tolist()
        rows = hits[:found].tolist()
        if faults or found > max_hits or any(s >= len(parts) or j >= len(parts[s][1]) for s, j, _ in rows):
            return None
        if (searched != strips).any() or (tallies[:, 0] != strips["length"]).any():
            return None
        sieved, tested = tallies.sum(axis=0, dtype=np.uint64).tolist()
        checked = [(parts[s][0], parts[s][1][j], power) for s, j, power in rows]
        return Findings(sieved, self.sieve.depth, tested, most_mark, checked, 1 if variant.width.fp64 else -1)

    def _batches(self, strips: int, tiles: int) -> list[_Batch]:
        """Share strips of so many tiles among launches, and allocate their buffers. Only the last may have fewer.

        With a bitmap, each launch also works for the next, so they take turns with two sets of buffers."""
        plan, memory, add = self._plan, self._device.memory, self._search_buffers.add
        sets, bitmap_bytes = (2, tiles * self.variant.tile // 8) if plan.has_bitmap else (1, _UNUSED_BYTES)
        roots_bytes = ROOT_BYTES * plan.count
        fitting = (memory.cap - memory.used) // (sets * (roots_bytes + bitmap_bytes))
        launches = -(-strips // max(1, min(self._launch_tiles // tiles, MAX_ROOTS_BYTES // roots_bytes, fitting)))
        size = -(-strips // launches)
        firsts = range(0, strips, size)
        self._buffers = [(add(size * bitmap_bytes), add(size * roots_bytes)) for _ in firsts[:sets]]
        if plan.has_bitmap:
            for bitmap, _ in self._buffers:
                self._stream.fill(bitmap, np.uint32(0))
        return [
            _Batch(np.uint32(first), np.uint32(min(size, strips - first)), *buffers)
            for first, buffers in zip(firsts, cycle(self._buffers))
        ]

    def _launch(
        self,
        batches: list[_Batch],
        tiles: int,
        strips: cl.Buffer,
        classes: int,
        search_tail: tuple[object, ...],
        outcome: cl.Buffer,
    ) -> None:
        """Enqueue the kernels for each batch. `search_tail` has the last arguments of the main one."""
        plan, group, u32 = self._plan, self.variant.threads, np.uint32
        find_roots, first_presieve, search, check_roots = self._kernels
        shape = u32(tiles), u32(plan.windows(tiles * self.variant.tile)), strips
        counts = [*map(u32, (plan.shared, plan.repeating, plan.in_tile, plan.count))]

        def for_each_tile(kernel: cl.Kernel, batch: _Batch, *arguments: object) -> None:
            Launch(self._stream, Range(kernel, int(batch.size) * tiles * group, group), *arguments)()

        def for_each_root(kernel: cl.Kernel, batch: _Batch, *more: cl.Buffer) -> None:
            threads = -(-int(batch.size) * plan.count // group) * group
            arguments = batch.first, batch.size, strips, u32(classes), self._primes, u32(plan.count), batch.roots
            Launch(self._stream, Range(kernel, threads, group), *arguments, *more)()

        first = batches[0]
        if plan.has_bitmap:
            for_each_root(find_roots, first)
            for_each_tile(first_presieve, first, first.bitmap, first.roots, *shape, self._primes, *counts[-2:])
        for batch, following in pairwise([*batches, first._replace(size=u32(0))]):
            if (unrooted := following if plan.has_bitmap else batch).size:
                for_each_root(find_roots, unrooted)
            own = batch.first, batch.bitmap, batch.roots
            for_each_tile(search, batch, *own, *following, *shape, u32(classes), self._primes, *counts, *search_tail)
            for_each_root(check_roots, batch, outcome)

    def _upload(self, array: NDArray[Any]) -> cl.Buffer:
        buffer = self._search_buffers.add(array.nbytes)
        self._stream.upload(buffer, array)
        return buffer
