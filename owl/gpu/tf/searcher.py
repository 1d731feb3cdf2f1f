"""Searches strips of candidates on an OpenCL device, in short launches, and gathers what they find.

A strip is a range of k within one class, for the candidates 2kp + 1. One launch may serve many exponents."""

import math
import time
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from owl.arithmetic.binary import MIB
from owl.arithmetic.searcher import FACTOR_MARKS, SAMPLES, Findings, Strips, modulus_of, size_of
from owl.arithmetic.searcher.primes import LEAST_DEPTH, Sieve, deepest
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.stream import Launch, Stream, driver_errors
from owl.gpu.tf.variants import MAX_DEPTH, TfVariant

LAUNCH_SECONDS = 0.03  # short, so that a desktop on the same card stays responsive
MIN_TILES = 4  # in a launch, for each compute unit
MAX_TILE_SPEED = 1e7  # tiles in a second, beyond any device
MAX_STRIP = 2**32 - 2 * MAX_DEPTH  # so that every root lies past its end
TEAM_HITS = 64  # a prime that hits a tile so often is shared by a team of 32 threads
PRIME_BYTES, ROOT_BYTES = 8, 4  # for each prime
MAX_ROOTS_BYTES = 64 * MIB
SEARCH_BYTES, EXPONENT_BYTES = MIB // 4, 600  # left for the strips, tallies and hits of a search; and for each exponent
DIVISORS = 8  # the hits that each exponent may add on average. Even small ones have about 3 in a short search
_STRIP = np.dtype([("k", "<u8"), ("length", "<u4"), ("exponent", "<u4")])  # as in the kernels


class GpuSearcher:
    @driver_errors()
    def __init__(self, device: Device, variant: TfVariant, strips: Strips, speed: float = 0.0) -> None:
        """Prepare for these strips. The sieve is shallower if their candidates are small, or memory is short.

        `speed`, the candidates in a second, sets the length of the first search's launches."""
        self.variant, self._device = variant, device
        room = device.memory.cap - device.memory.used - SEARCH_BYTES - EXPONENT_BYTES * len(strips)
        self.sieve = Sieve.of(strips, min(variant.depth, deepest(strips)))
        while self.sieve.depth > LEAST_DEPTH and len(self.sieve.primes) > room // (PRIME_BYTES + ROOT_BYTES):
            self.sieve = Sieve.of(strips, self.sieve.depth // 2)
        primes = self.sieve.primes
        self._count = count = _round_up_to_4(len(primes))
        # The number of primes that go to teams, and the number that may hit a tile twice.
        self._bounds = [
            _round_up_to_4(int(n)) for n in np.searchsorted(primes, [variant.tile // TEAM_HITS, variant.tile])
        ]
        self._set_speed(speed)

        program = variant.build(device)
        self._kernels = [cl.Kernel(program, name) for name in ("find_roots", "search", "check_roots")]
        self._stream = Stream(device, words=1)
        self._table_buffers, self._search_buffers = device.memory.allocations(), device.memory.allocations()
        self._primes = self._table_buffers.add(PRIME_BYTES * count)
        self._has_table = False

    @driver_errors()
    def search(self, strips: Strips, samples: int = SAMPLES) -> Findings | None:
        """Return the findings, with about `samples` survivors as hits to check, or None after a device error."""
        if not self._has_table:
            self._stream.upload(self._primes, _prime_table(self.sieve))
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
        self._launch_tiles = max(MIN_TILES * self._device.handle.max_compute_units, int(tiles))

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
        tiles = -(-int(strips["length"].max()) // variant.tile)
        room = min(self._device.memory.cap - self._device.memory.used, MAX_ROOTS_BYTES)
        most = min(self._launch_tiles // tiles, room // (ROOT_BYTES * self._count))
        launches = -(-len(parts) // max(1, most))
        strips_per_launch = -(-len(parts) // launches)
        self._roots = self._search_buffers.add(ROOT_BYTES * self._count * strips_per_launch)

        classes = u32(parts[0][1].step)
        root_args = strips_buf, classes, self._primes, u32(self._count), self._roots
        numbers, outputs = (*self._bounds, self._count, most_mark, max_hits), (outcome_buf, tallies_buf, hits_buf)
        search_args = strips_buf, classes, self._primes, self._roots, *map(u32, numbers), *outputs
        find_roots, search, check_roots = self._kernels
        for first in range(0, len(parts), strips_per_launch):
            taken, group = min(strips_per_launch, len(parts) - first), variant.threads
            for_roots, which = -(-taken * self._count // group) * group, (u32(first), u32(taken))
            Launch(stream, Range(find_roots, for_roots, group), *which, *root_args)()
            Launch(stream, Range(search, taken * tiles * group, group), u32(first), u32(tiles), *search_args)()
            Launch(stream, Range(check_roots, for_roots, group), *which, *root_args, outcome_buf)()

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

    def _upload(self, array: NDArray[Any]) -> cl.Buffer:
        buffer = self._search_buffers.add(array.nbytes)
        self._stream.upload(buffer, array)
        return buffer


@lru_cache(maxsize=8)
def _prime_table(sieve: Sieve) -> NDArray[np.uint32]:
    """Return the pair (-l, 2^32 / l) for each prime l. The last is repeated, to make the length a multiple of four."""
    primes = np.pad(sieve.primes, (0, -len(sieve.primes) % 4), "edge")
    return np.column_stack([2**32 - primes, 2**32 // primes]).astype(np.uint32)


def _round_up_to_4(count: int) -> int:
    return count + -count % 4
