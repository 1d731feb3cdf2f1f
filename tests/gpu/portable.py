"""Runs each family of kernels once, in its portable form and at a tiny size, on the first device:
`python -m tests.gpu.portable [FAMILY...]`. It is short enough for a simulator."""

import sys
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import numpy as np

from owl.arithmetic.engine import Feature
from owl.arithmetic.searcher import CLASSES, FEWEST_CLASSES
from owl.arithmetic.searcher.selftest import finds_known_factors
from owl.arithmetic.spectrum_bank import Filter
from owl.gpu.fft.convolution import Convolution, Window
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.number_types import FP32_M31, FP64, M31_M61
from owl.gpu.fft.passes import Passes
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.selftest import BANK_SLOTS, bank_gives_known_answer
from owl.gpu.fft.shapes import Shape
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl.memory import Allocations
from owl.gpu.opencl.stream import Stream
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tf.variants import FP64_WIDTHS, WIDTHS, TfVariant
from owl.gpu.tuning.use import parse_use
from tests.gpu.kit import FUSED, LL, PORTABLE, SMALL, SMALL_NTT, SMALLEST, Twins, device, greatest, least, noise


@dataclass(frozen=True)
class WideSlots(Plan):
    carry_bits = 64


def using(flags):
    return Variant(**parse_use([flags]).options())


def squares(shape, variant=PORTABLE, exponent=greatest):
    with closing(GpuEngine(device(), Plan(exponent(shape), shape, variant, features=Feature.TRIPLING))) as engine:
        twins = Twins(engine)
        x, y = (twins.register(noise(engine.exponent, seed)) for seed in (1, 2))
        twins.square_and_triple(x, 3 if variant.fused_carry else 1, threes=0b101)
        twins.multiply(x, y, minus_bit=1)
        return twins.agree(x) and engine.health().is_good


def checksummed_squares(shape):
    with closing(GpuEngine(device(), WideSlots(greatest(shape), shape, FUSED, features=LL))) as engine:
        twins = Twins(engine)
        x = twins.register(noise(engine.exponent, 1))
        twins.square(x, 2, minus_bit=1)
        return twins.agree(x) and engine.health().is_good


def banks(shape, filter=None, variant=PORTABLE, slots=BANK_SLOTS):
    plan = Plan(greatest(shape) - 2 * shape.words, shape, variant, terms=15, lanes=2 if filter else 1)
    with closing(GpuBank(device(), plan, slots, filter)) as bank:
        return bank_gives_known_answer(bank, filter) and bank.health().is_good


def banks_in_eight_parts(variant):
    with patch.object(device().memory, "largest", 2**16):
        return banks(SMALL, variant=variant, slots=28)


def convolves(length, variant=PORTABLE, bins=1):
    """Convolve four slots by four, in place, in a few bins: a whole spectrum is too much for a simulator."""
    with closing(Passes(device(), Plan(greatest(SMALL), SMALL, variant), slots=8)) as passes:
        spectra = passes.spectra
        before = np.random.default_rng(1).random(2 * 8 * spectra.bins).view(complex).reshape(-1, 8, spectra.tile_points)
        passes.stream.upload(spectra.parts[0], before)
        spectra.bins = bins
        Convolution(passes, length)(Window(0, 0, 7), Window(0, 0, 4), Window(4, 0, 4))
        after, right = np.empty_like(before), before.copy()
        passes.stream.download(after, spectra.parts[0])
    for i in range(bins):
        right[0, :7, i] = np.convolve(before[0, :4, i], before[0, 4:, i])
    return np.allclose(after, right, rtol=0, atol=1e-12)


def convolves_in_two_launches():
    """Convolve three groups' worth of bins, which two launches cannot share evenly."""
    with patch("owl.gpu.fft.convolution._LAUNCH_POINTS", 288 * 5):
        return convolves(288, bins=9)


def factors(width, threads=32, rows=5, length=100, bits=None, modulus=CLASSES):
    form = TfVariant(width, threads, rows, depth=8192)
    return finds_known_factors(partial(GpuSearcher, device(), form), bits or width.bits, width.bits, length, modulus)


def factors_with_a_bitmap():
    """The bitmap has primes from 4096 on, and the strip takes several launches."""
    with patch("owl.gpu.tf.sieve_plan.MAX_PLAIN_DEPTH", 64), patch("owl.gpu.tf.searcher.LAUNCH_SECONDS", 0):
        return factors(WIDTHS[0], rows=1, length=5000)


def transforms(number_type):
    """Return families that between them take each layout both ways, and each pairing of T2_SHUFFLE and LOCAL_PAD."""
    shape = partial(Shape, type=number_type)
    small = shape(128, 1, 8)
    families = {
        "": partial(squares, small),
        "-odd": partial(squares, shape(128, 3, 8)),
        "-middle": partial(squares, shape(256, 3, 8), replace(PORTABLE, merged_middle=False)),
        "-shuffle": partial(squares, small, using("T2_SHUFFLE,WORKINGIN1,WORKINGOUT3"), least),
        "-pad": partial(squares, shape(128, 3, 8), using("LOCAL_PAD,CHAIN,WORKINGIN3,WORKINGOUT4")),
        "-tall": partial(squares, shape(128, 1, 16), using("T2_SHUFFLE,LOCAL_PAD,WORKINGIN5,WORKINGOUT1")),
        "-middle-layouts": partial(squares, shape(128, 2, 8), using("NO_MERGED_MIDDLE,WORKINGIN4,WORKINGOUT5")),
        "-short-carry": partial(squares, small, FUSED),
        "-short-carry-checksum": partial(checksummed_squares, small),
    }
    return {small.type.name + name: family for name, family in families.items()}


FAMILIES = {
    **transforms(FP64),
    "fp64-bank": partial(banks, SMALL, Filter(7, 16)),
    "fp64-bank-parts": partial(banks_in_eight_parts, using("NO_MERGED_MIDDLE,T2_SHUFFLE,LOCAL_PAD,WORKINGOUT4")),
    "fp64-bank-short-carry": partial(banks, SMALL, variant=FUSED),
    "fp64-convolve-48": partial(convolves, 48, using("T2_SHUFFLE")),
    "fp64-convolve-288": partial(convolves, 288, bins=5),
    "fp64-convolve-launches": convolves_in_two_launches,
    "fp64-convolve-768": partial(convolves, 768, using("T2_SHUFFLE")),
    **{f"fp64-convolve-{length}": partial(convolves, length) for length in (1280, 4096)},
    **transforms(M31_M61),
    **{shape.type.name: partial(squares, shape) for shape in SMALLEST[2:]},
    "fp32+m31-eight-points": partial(squares, Shape(512, 1, 64, FP32_M31), using("POINTS=8,LOCAL_PAD")),
    "fp32+m31-idle-threads": partial(squares, Shape(128, 9, 16, FP32_M31), using("POINTS=8,LOCAL_PAD")),
    "fp32+m31-bank": partial(banks, SMALLEST[2], Filter(7, 16)),
    "ntt-7": partial(squares, Shape(128, 7, 8, M31_M61)),
    "ntt-18": partial(squares, Shape(128, 18, 8, M31_M61)),  # a thread holds more than 16 points
    "ntt-bank": partial(banks, SMALL_NTT),
    "ntt-bank-odd": partial(banks, Shape(128, 3, 8, M31_M61), variant=using("NO_MERGED_MIDDLE,LOCAL_PAD")),
    **{f"tf-{width.bits}": partial(factors, width) for width in WIDTHS},
    **{f"tf-fp64-{width.bits}": partial(factors, width, modulus=FEWEST_CLASSES) for width in FP64_WIDTHS},
    "tf-bitmap": factors_with_a_bitmap,
    "tf-ladder": partial(factors, WIDTHS[3], bits=79),  # squarings that do not fill their windows
    "tf-tiles": partial(factors, WIDTHS[0], threads=64, rows=3, length=7000),  # two teams, and two tiles
}


def write_whole_buffers():
    """After the host has written a part of a buffer, Oclgrind takes the rest for uninitialised, whatever kernels do.

    It does the same with a buffer that takes the address of a released one, so none is released."""
    Allocations.release = lambda allocations: None
    upload = Stream.upload
    Stream.upload = lambda stream, buffer, data: upload(stream, buffer, bytes(data).ljust(buffer.size, b"\xff"))
    Stream.fill = lambda stream, buffer, value: upload(stream, buffer, value.tobytes() * (buffer.size // value.nbytes))


if __name__ == "__main__":
    print(device().description, flush=True)
    if "Oclgrind" in device().name:
        write_whole_buffers()
    for name in sys.argv[1:] or [name for name in FAMILIES if device().has_fp64 or not name.startswith("fp64")]:
        if not FAMILIES[name]():
            sys.exit(f"{name} is wrong")
        print(f"{name} is right", flush=True)
