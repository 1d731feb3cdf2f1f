"""Searches strips of candidates on an OpenCL device, in short launches, and gathers what they find.

A strip is a range of k within one class, for the candidates 2kp + 1."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from owl.arithmetic.binary import MIB
from owl.arithmetic.searcher import FACTOR_MARKS, SAMPLES, Findings, candidate
from owl.arithmetic.searcher.primes import LEAST_DEPTH, deepest, sieving_primes, surviving_share
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.stream import Launch, Stream, driver_errors
from owl.gpu.tf import tables
from owl.gpu.tf.variants import MAX_DEPTH, TfVariant

LAUNCH_SECONDS = 0.03  # short, so that a desktop on the same card stays responsive
MIN_TILES = 4  # in a launch, for each compute unit
MAX_STRIP = 2**32 - 2 * MAX_DEPTH  # so that every root lies past its end
TEAM_HITS = 64  # a prime that hits a tile so often is shared by a team of 32 threads
TABLE_BYTES, ROOT_BYTES = 12, 4  # for each prime
MAX_ROOTS_BYTES = 16 * MIB
SEARCH_BYTES = MIB // 4  # left for the strips, tallies and hits of a search


class GpuSearcher:
    @driver_errors()
    def __init__(self, device: Device, variant: TfVariant, exponent: int, bits: int) -> None:
        """Prepare for candidates of `bits` bits. The sieve is shallower if they are small, or memory is short."""
        self.variant, self.exponent = variant, exponent
        self._device = device
        room = device.memory.cap - device.memory.used - SEARCH_BYTES
        self.depth, max_primes = min(variant.depth, deepest(2 ** (bits - 1))), room // (TABLE_BYTES + ROOT_BYTES)
        while self.depth > LEAST_DEPTH and len(sieving_primes(exponent, self.depth)) > max_primes:
            self.depth //= 2
        primes = sieving_primes(exponent, self.depth)
        self._count = count = _round_up_to_4(len(primes))
        # The number of primes that go to teams, and the number that may hit a tile twice.
        self._bounds = [
            _round_up_to_4(int(n)) for n in np.searchsorted(primes, [variant.tile // TEAM_HITS, variant.tile])
        ]
        self._max_strips = max(1, min(room - count * TABLE_BYTES, MAX_ROOTS_BYTES) // (count * ROOT_BYTES))
        self._min_tiles = self._launch_tiles = MIN_TILES * device.handle.max_compute_units

        program = variant.build(device)
        self._find_roots, self._search = cl.Kernel(program, "find_roots"), cl.Kernel(program, "search")
        self._stream = Stream(device, words=1)
        self._table_buffers, self._search_buffers = device.memory.allocations(), device.memory.allocations()
        sizes = 8 * count, 4 * count, ROOT_BYTES * count * self._max_strips
        self._primes, self._step_inverses, self._roots = map(self._table_buffers.add, sizes)
        self._has_tables = False

    @driver_errors()
    def search(self, strips: Sequence[range], samples: int = SAMPLES) -> Findings | None:
        """Return the findings, with about `samples` survivors as hits to check, or None after a device error."""
        if not self._has_tables:
            primes, step_inverses = tables.prime_tables(self.exponent, self.depth)
            self._stream.upload(self._primes, primes)
            self._stream.upload(self._step_inverses, step_inverses)
        began, total = time.perf_counter(), sum(map(len, strips))
        survivors = total * surviving_share(self.exponent, self.depth)
        most_mark = int(min(max(FACTOR_MARKS, samples * 2**32 / survivors), 2**32)) - 1
        expected = math.ceil(survivors * (most_mark + 1) / 2**32)
        self._search_buffers.release()
        findings = self._run([part for strip in strips for part in self._parts(strip)], most_mark, 2 * expected + 256)
        self._has_tables = findings is not None
        # Before Python 3.13, `monotonic` ticks only every 16 ms on Windows, and a time of 0 would make launches long.
        tile_seconds = (time.perf_counter() - began) * self.variant.tile / total
        self._launch_tiles = max(self._min_tiles, int(LAUNCH_SECONDS / max(tile_seconds, 1e-7)))
        return findings

    def close(self) -> None:
        if not self._stream.is_hung:
            self._table_buffers.release()
            self._search_buffers.release()

    def _parts(self, strip: range) -> Iterator[range]:
        """Split a strip into parts of whole tiles and about equal length, each of which fits in a launch."""
        tile = self.variant.tile
        if tiles := -(-len(strip) // tile):
            parts = -(-tiles // min(self._launch_tiles, MAX_STRIP // tile))
            length = -(-tiles // parts) * tile
            yield from (strip[start : start + length] for start in range(0, len(strip), length))

    def _run(self, strips: list[range], most_mark: int, max_hits: int) -> Findings | None:
        """Launch the kernels. Return their findings, or None if they report a fault or give impossible hits."""
        stream, variant, u32 = self._stream, self.variant, np.uint32
        outcome, tallies, hits = np.zeros(2, u32), np.zeros((len(strips), 2), u32), np.zeros((max_hits, 3), u32)
        firsts = (candidate(self.exponent, strip.start) | len(strip) << 96 for strip in strips)
        packed = np.frombuffer(b"".join(first.to_bytes(16, "little") for first in firsts), "<u4")
        strips_buf, outcome_buf, tallies_buf, hits_buf = map(self._upload, (packed, outcome, tallies, hits))

        step, count = np.uint64(tables.step(self.exponent)), u32(self._count)
        root_args = strips_buf, step, self._primes, self._step_inverses, count, self._roots, outcome_buf
        numbers = *self._bounds, self._count, *tables.ladder(self.exponent, variant.width.limbs), most_mark, max_hits
        outputs = outcome_buf, tallies_buf, hits_buf
        search_args = strips_buf, step, self._primes, self._roots, *map(u32, numbers), *outputs
        tiles = -(-max(map(len, strips)) // variant.tile)
        strips_per_launch = min(self._max_strips, max(1, self._launch_tiles // tiles))
        for first in range(0, len(strips), strips_per_launch):
            taken = min(strips_per_launch, len(strips) - first)
            threads = -(-taken * self._count // variant.threads) * variant.threads
            Launch(stream, Range(self._find_roots, threads, variant.threads), u32(first), u32(taken), *root_args)()
            threads = taken * tiles * variant.threads
            Launch(stream, Range(self._search, threads, variant.threads), u32(first), u32(tiles), *search_args)()

        for array, buffer in (outcome, outcome_buf), (tallies, tallies_buf), (hits, hits_buf):
            stream.download(array, buffer)
        found, faults = outcome.tolist()
        rows = hits[:found].tolist()
        if faults or found > max_hits or any(s >= len(strips) or j >= len(strips[s]) for s, j, _ in rows):
            return None
        sieved, tested = tallies.sum(axis=0, dtype=np.uint64).tolist()
        return Findings(sieved, self.depth, tested, most_mark, [(strips[s][j], power) for s, j, power in rows])

    def _upload(self, array: NDArray[np.uint32]) -> cl.Buffer:
        buffer = self._search_buffers.add(array.nbytes)
        self._stream.upload(buffer, array)
        return buffer


def _round_up_to_4(count: int) -> int:
    return count + -count % 4
