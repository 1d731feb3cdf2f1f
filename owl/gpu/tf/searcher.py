"""The searcher on an OpenCL device: cuts the strips into short launches, and gathers what they find."""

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
from owl.gpu.tf.forms import MOST_DEPTH, Form

LAUNCH_SECONDS = 0.03  # a desktop waits no longer for its turn
LEAST_TILES = 4  # of a launch, for each compute unit
MOST_STRIP = 2**32 - 2 * MOST_DEPTH  # so that every root lies past its end
TEAM_HITS = 64  # a prime with so many in a tile is shared by 32 threads
TABLE_BYTES, ROOT_BYTES = 12, 4  # for each prime
MOST_ROOTS_BYTES = 16 * MIB
SEARCH_BYTES = MIB // 4  # left for the strips, tallies and hits of a search


class GpuSearcher:
    @driver_errors()
    def __init__(self, device: Device, form: Form, exponent: int, bits: int) -> None:
        """For candidates of so many bits. It sieves less deep than the form says if they are small or memory is."""
        self.form, self.exponent = form, exponent
        self._device = device
        room = device.memory.cap - device.memory.used - SEARCH_BYTES
        self.depth, most_primes = min(form.depth, deepest(2 ** (bits - 1))), room // (TABLE_BYTES + ROOT_BYTES)
        while self.depth > LEAST_DEPTH and len(sieving_primes(exponent, self.depth)) > most_primes:
            self.depth //= 2
        primes = sieving_primes(exponent, self.depth)
        self._count = count = _in_fours(len(primes))
        # Where the primes for teams end, and those that may hit a tile twice.
        self._bounds = [_in_fours(int(n)) for n in np.searchsorted(primes, [form.tile // TEAM_HITS, form.tile])]
        self._most_strips = max(1, min(room - count * TABLE_BYTES, MOST_ROOTS_BYTES) // (count * ROOT_BYTES))
        self._least_tiles = self._launch_tiles = LEAST_TILES * device.handle.max_compute_units

        program = form.build(device)
        self._find_roots, self._search = cl.Kernel(program, "find_roots"), cl.Kernel(program, "search")
        self._stream = Stream(device, words=1)
        self._kept, self._passing = device.memory.allocations(), device.memory.allocations()
        sizes = 8 * count, 4 * count, ROOT_BYTES * count * self._most_strips
        self._primes, self._by_step, self._roots = map(self._kept.add, sizes)
        self._has_tables = False

    @driver_errors()
    def search(self, strips: Sequence[range], samples: int = SAMPLES) -> Findings | None:
        if not self._has_tables:
            primes, by_step = tables.prime_tables(self.exponent, self.depth)
            self._stream.upload(self._primes, primes)
            self._stream.upload(self._by_step, by_step)
        began, total = time.perf_counter(), sum(map(len, strips))
        survivors = total * surviving_share(self.exponent, self.depth)
        most_mark = int(min(max(FACTOR_MARKS, samples * 2**32 / survivors), 2**32)) - 1
        expected = math.ceil(survivors * (most_mark + 1) / 2**32)
        self._passing.release()
        findings = self._run([part for strip in strips for part in self._parts(strip)], most_mark, 2 * expected + 256)
        self._has_tables = findings is not None
        # Before Python 3.13, `monotonic` ticks only every 16 ms on Windows, and a pace of 0 would make launches long.
        pace = (time.perf_counter() - began) * self.form.tile / total
        self._launch_tiles = max(self._least_tiles, int(LAUNCH_SECONDS / max(pace, 1e-7)))
        return findings

    def close(self) -> None:
        if not self._stream.is_hung:
            self._kept.release()
            self._passing.release()

    def _parts(self, strip: range) -> Iterator[range]:
        """Whole tiles, in parts of about equal length that each fit in a launch."""
        tile = self.form.tile
        if tiles := -(-len(strip) // tile):
            parts = -(-tiles // min(self._launch_tiles, MOST_STRIP // tile))
            length = -(-tiles // parts) * tile
            yield from (strip[start : start + length] for start in range(0, len(strip), length))

    def _run(self, strips: list[range], most_mark: int, most_hits: int) -> Findings | None:
        stream, form, u32 = self._stream, self.form, np.uint32
        outcome, tallies, hits = np.zeros(2, u32), np.zeros((len(strips), 2), u32), np.zeros((most_hits, 3), u32)
        firsts = (candidate(self.exponent, strip.start) | len(strip) << 96 for strip in strips)
        packed = np.frombuffer(b"".join(first.to_bytes(16, "little") for first in firsts), "<u4")
        strips_on, outcome_on, tallies_on, hits_on = (self._put(array) for array in (packed, outcome, tallies, hits))

        step, count = np.uint64(tables.step(self.exponent)), u32(self._count)
        rooting = strips_on, step, self._primes, self._by_step, count, self._roots, outcome_on
        numbers = *self._bounds, self._count, *tables.ladder(self.exponent, form.width.limbs), most_mark, most_hits
        searching = strips_on, step, self._primes, self._roots, *map(u32, numbers), outcome_on, tallies_on, hits_on
        tiles = -(-max(map(len, strips)) // form.tile)
        together = min(self._most_strips, max(1, self._launch_tiles // tiles))
        for first in range(0, len(strips), together):
            taken = min(together, len(strips) - first)
            rooters = -(-taken * self._count // form.threads) * form.threads
            Launch(stream, Range(self._find_roots, rooters, form.threads), u32(first), u32(taken), *rooting)()
            searchers = taken * tiles * form.threads
            Launch(stream, Range(self._search, searchers, form.threads), u32(first), u32(tiles), *searching)()

        for array, buffer in (outcome, outcome_on), (tallies, tallies_on), (hits, hits_on):
            stream.download(array, buffer)
        found, faults = outcome.tolist()
        rows = hits[:found].tolist()
        if faults or found > most_hits or any(s >= len(strips) or j >= len(strips[s]) for s, j, _ in rows):
            return None
        sieved, tested = tallies.sum(axis=0, dtype=np.uint64).tolist()
        return Findings(sieved, self.depth, tested, most_mark, [(strips[s][j], power) for s, j, power in rows])

    def _put(self, array: NDArray[np.uint32]) -> cl.Buffer:
        buffer = self._passing.add(array.nbytes)
        self._stream.upload(buffer, array)
        return buffer


def _in_fours(count: int) -> int:
    return count + -count % 4
