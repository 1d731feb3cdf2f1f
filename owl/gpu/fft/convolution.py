"""Cyclic convolutions across the slots of a spectrum bank: see convolve.cl."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from owl.arithmetic.spectrum_bank import SHORT_LENGTHS, Filter
from owl.gpu.fft import sources
from owl.gpu.fft.channels import FP64, M31, M61, Channel
from owl.gpu.fft.number_types import NumberType
from owl.gpu.fft.passes import Passes
from owl.gpu.fft.places import Table
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.build import Source, has_local_memory
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.enqueue import Range
from owl.gpu.opencl.stream import Launch

_POINTS = 16  # for each thread, and so the radix of the last layer
_THREADS = 128  # in a work-group, unless the length needs more: a larger group's registers would fill a GPU's core
_FP64_REGISTERS = 168  # on NVIDIA, three such groups then share a compute unit. Only FP64 gains by a cap
_LAUNCH_POINTS = 2**28  # so that a launch takes a slow card well under a second

_RADICES = (
    *((first, 1) for first in range(1, 17)),
    *((first, second) for second in (2, 4, 8, 16) for first in range(9, 17)),
)
_RADICES_OF = {first * second * _POINTS: (first, second) for first, second in _RADICES}


def lengths(number_type: NumberType) -> tuple[int, ...]:
    """Return the lengths that a convolution may have, rising. In M61, the factor 11 is too slow to be of use."""
    middles = {*number_type.middles} - ({11} if M61 in number_type.channels else set())
    return tuple(length for length, (first, _) in _RADICES_OF.items() if first in middles)


def table_bytes(number_type: NumberType, length: int) -> int:
    return sum(each.point_bytes * ((1 + each.is_modular) * len(_powers(length)) + 1) for each in number_type.channels)


def lengths_for(filter: Filter | None) -> list[int]:
    """Return the lengths of the convolutions that a bank needs for the filter."""
    return [*(n for n in SHORT_LENGTHS if n < filter.ring), filter.ring] if filter else []


def program(device: Device, plan: Plan, channel: Channel, length: int) -> Source:
    """Return the program for one channel. It serves every exponent and shape of the plan's number type."""
    (first, second), (threads, bins) = _RADICES_OF[length], _group(length)
    is_plain = not any((*plan.variant.t2_shuffle, *plan.variant.pad))
    whole = not is_plain and has_local_memory(device, channel.point_bytes * (_POINTS + 1) * threads)
    defines = {"RADIX_1": first, "RADIX_2": second, "POINTS_PER_THREAD": _POINTS, "BINS": bins, "THREADS": threads}
    defines |= {"CELL_BYTES": 16 if whole else 8, "PAD": whole, "PTX": plan.variant.ptx}
    end_around = channel == M31 and plan.end_around
    defines |= {"END_AROUND": end_around, "IMAD_SUMS": end_around and plan.variant.imad_sums}
    if plan.variant.ptx and channel == FP64 and threads == _THREADS:
        defines["REGISTERS"] = _FP64_REGISTERS
    return Source(sources.convolution_files(plan.shape.type, channel), defines)


def _group(length: int) -> tuple[int, int]:
    """Return the threads of a work-group, and the bins that it takes."""
    first, second = _RADICES_OF[length]
    threads = max(_THREADS, _POINTS * second)
    return threads, threads // (second << (first - 1).bit_length())


@cache
def _powers(length: int) -> Table:
    """Return the power of the root of unity for each of the kernel's twiddles."""
    first, second = _RADICES_OF[length]
    layers = np.outer(range(first), range(second * _POINTS)), first * np.outer(range(second), range(_POINTS))
    return np.concatenate(layers, axis=None)


class Window(NamedTuple):
    """So many places round the cycle, from `start` on, and the slots that they lie in."""

    slot: int
    start: int
    places: int
    shift: int = 0
    mirrored: bool = False


class Convolution:
    def __init__(self, passes: Passes, length: int) -> None:
        self._length = length
        self._launches = [each for channel in passes.plan.shape.type.channels for each in self._bind(passes, channel)]

    def _bind(self, passes: Passes, channel: Channel) -> list[tuple[int, Launch]]:
        """Return the launches that cover all bins of one channel, each with its first bin."""
        length, spectra = self._length, passes.spectra
        threads, bins = _group(length)
        built = sources.build(passes.device, *program(passes.device, passes.plan, channel, length))

        tables, powers = channel.tables, _powers(length)
        trig = passes.upload(np.concatenate([tables.roots(powers, length), tables.convolution_scale(length)]))
        back_trig = passes.upload(tables.roots(powers, length, back=True)) if channel.is_modular else trig
        arguments = np.uint32(spectra.bins), np.uint32(spectra.tile_points), trig, trig, back_trig, *spectra.arguments
        groups = math.ceil(spectra.bins / bins / math.ceil(spectra.bins * length / _LAUNCH_POINTS))
        # No group may lie wholly past the end: it would read the last bin while another writes it.
        needed = {start: math.ceil((spectra.bins - start) / bins) for start in range(0, spectra.bins, groups * bins)}
        ranges = (Range(cl.Kernel(built, "convolve"), min(groups, left) * threads, threads) for left in needed.values())
        return [(start, Launch(passes.stream, work, *arguments)) for start, work in zip(needed, ranges, strict=True)]

    def mirrored(self, slots: range) -> Window:
        """Return the window of the reciprocal polynomial in those slots."""
        return Window(slots.start, (1 - len(slots)) % self._length, 2 * len(slots) - 1, mirrored=True)

    def __call__(self, out: Window, f: Window, g: Window) -> None:
        """Convolve f and g into `out`. The results are sums of products, with no carries done."""
        for first_bin, launch in self._launches:
            launch.on(first_bin, *f, *g, *out)()
