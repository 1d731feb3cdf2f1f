"""Cyclic convolutions across the slots of a pool: see convolve.cl."""

import math
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from owl.gpu.fft import tables
from owl.gpu.fft.passes import Passes
from owl.gpu.opencl.build import build_files, has_local_memory
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.program import CONVOLUTION_FILES
from owl.gpu.opencl.stream import Launch

LENGTHS = (*range(16, 257, 16), *(16 * first * second for second in (2, 4, 8, 16) for first in range(9, 17)))

_THREADS = 128  # where that holds a line: with its many registers, a larger group would have a GPU's core to itself
_LAUNCH_POINTS = 2**28  # so that a launch takes a slow card well under a second


class Window(NamedTuple):
    slot: int
    start: int
    places: int
    shift: int = 0
    mirrored: bool = False


class Convolution:
    def __init__(self, passes: Passes, length: int) -> None:
        second = 1 << max(0, math.ceil(math.log2(length / 256)))
        first = length // (16 * second)
        threads = max(_THREADS, 16 * second)
        bins = threads // (second << (first - 1).bit_length())
        variant = passes.plan.variant
        whole = variant.t2_shuffle and has_local_memory(passes.device, 16 * 17 * threads)
        defines = {"RADIX_1": first, "RADIX_2": second, "BINS": bins, "THREADS": threads, "REGISTERS": 0}
        defines |= {"T2_SHUFFLE": int(whole), "PAD": int(whole), "PTX": int(variant.ptx), "CHAIN": 0, "NTT": 0}
        kernel = cl.Kernel(build_files(passes.device, CONVOLUTION_FILES, defines), "convolve")

        spectra, trig = passes.spectra, passes.upload(tables.roots(range(length), length))
        launches = math.ceil(spectra.bins * length / _LAUNCH_POINTS)
        groups = math.ceil(spectra.bins / bins / launches)
        arguments = np.uint32(spectra.bins), np.uint32(spectra.tile_points), trig, trig, trig, *spectra.arguments
        # No group may lie wholly past the end: it would read the last bin while another writes it.
        needed = {first: math.ceil((spectra.bins - first) / bins) for first in range(0, spectra.bins, groups * bins)}
        self._launches = {
            first: Launch(passes.stream, Range(kernel, min(groups, left) * threads, threads), *arguments)
            for first, left in needed.items()
        }
        self._length = length

    def mirrored(self, slots: range) -> Window:
        return Window(slots.start, (1 - len(slots)) % self._length, 2 * len(slots) - 1, mirrored=True)

    def __call__(self, out: Window, f: Window, g: Window) -> None:
        """The results are sums of products, with no carries done."""
        for first_bin, launch in self._launches.items():
            launch.on(first_bin, *f, *g, *out)()
