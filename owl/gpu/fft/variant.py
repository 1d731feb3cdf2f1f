"""One build of the kernels: a shape, the forms that its code takes, and all that follows from the two."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from owl.arithmetic.engine import Feature
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape

# A 32-bit carry must hold this many standard deviations: it then overflows once in some thousands of tests.
CARRY_DEVIATIONS = 8.5


class Layout(NamedTuple):
    """Points lie in patches of so many pairs of rows by so many columns: powers of two, and at most 8 columns."""

    pairs: int
    columns: int


SQUARE = Layout(2, 2)


@dataclass(frozen=True)
class Variant:
    """The defaults are the portable path: OpenCL C 1.2 in 32 KB of local memory, where no group waits for another."""

    fused_carry: bool = False  # carry inside the width pass, each group waiting for the one before
    merged_middle: bool = True  # where the height allows it
    t2_shuffle: bool = False  # exchange whole complex values, in twice the local memory
    pad: bool = False  # avoid bank conflicts with spare cells, in a little more local memory
    ptx: bool = False  # NVIDIA's inline assembly
    registers: int = 0  # NVIDIA's cap for each thread, or 0
    chain: bool = False  # get some twiddles as products, rather than from a table
    keep_carries: bool = False  # hold the short carry's slots in the L2 cache
    prefetch_width: int = 0  # how many work-groups ahead the pass fetches into the L2 cache, or 0
    prefetch_height: int = 0
    overlap: int = 0  # how many work-groups at the end of a pass fetch for the next, or 0
    layout_in: Layout = SQUARE  # of the points going into the middle
    layout_out: Layout = SQUARE  # and coming out; another layout takes a second buffer

    def __str__(self) -> str:
        forms = {"merged": self.merged_middle, "T2_SHUFFLE": self.t2_shuffle, "LOCAL_PAD": self.pad, "PTX": self.ptx}
        return ", ".join([f"{'short' if self.fused_carry else 'long'} carry", *(n for n, on in forms.items() if on)])


@dataclass(frozen=True)
class Plan:
    exponent: int
    shape: Shape
    variant: Variant
    terms: int = 0  # for a pool's kernels: the most products that one of its results sums
    features: Feature = Feature.NONE
    tripling: bool = False  # for the fused width pass alone, multiplying by 3
    sample_roundoff: bool = False  # for the same, measuring the round-off of a part of each strip

    @property
    def merged(self) -> bool:
        return self.variant.merged_middle and self.shape.height <= MAX_MERGED_HEIGHT

    @property
    def point_bytes(self) -> int:
        return 16 + 8 if self.shape.ntt else 16

    @property
    def digit_bytes(self) -> int:
        return 8 if self.shape.ntt else 4

    @property
    def run(self) -> int:
        """The neighbouring words that a thread of the width pass holds."""
        return 2 * self.shape.columns

    @property
    def strips(self) -> int:
        return self.shape.row_length // self.shape.columns

    @property
    def width_threads(self) -> int:
        return self.shape.width * self.shape.columns // 16

    @property
    def width_radices(self) -> tuple[int, int]:
        """Of the first two layers; the last has 16."""
        return 16 // self.shape.columns, self.width_threads // 16

    @property
    def line(self) -> int:
        """The points that the height pass transforms together."""
        return self.shape.row_length if self.merged else self.shape.height

    @property
    def lines(self) -> int:
        return self.shape.words // 2 // self.line

    @property
    def height_groups(self) -> int:
        return self.lines // 2 + (1 if self.merged else self.shape.odd)

    @property
    def height_launch(self) -> int:
        """The work-groups that a launch of the height pass starts: see FIELDS_APART in lines.cl."""
        return self.height_groups * (2 if self.shape.ntt and self.variant.ptx else 1)

    @property
    def width_launch(self) -> int:
        """The work-groups that a launch of the fused width pass starts."""
        return self.strips + 1

    @property
    def height_radices(self) -> tuple[int, int]:
        """Of the first two layers; the last has 8."""
        second = min(16, self.shape.height // 8)
        return self.line // (8 * second), second

    @property
    def height_threads(self) -> int:
        """As few as hold the two lines, with 16 points each in the later layers."""
        first, second = self.height_radices
        return self.layer2_threads if first > 16 else max(16, second << (first - 1).bit_length())

    @property
    def layer2_threads(self) -> int:
        """The threads with work in the second layer of the height pass."""
        return math.ceil(self.line / 128) * 16

    @property
    def carry_bits(self) -> int:
        deviation = self.shape.spread * 2 ** (self.exponent / self.shape.words)
        deviation *= math.sqrt(max(1, self.terms))
        return 32 if deviation * CARRY_DEVIATIONS < 2**31 and not self.shape.ntt else 64

    @property
    def carry_reach(self) -> int:
        return 2 if self.exponent / self.shape.words >= self.shape.least_bits(2, self.terms) else self.run

    @property
    def local_bytes(self) -> int:
        """What the kernel that needs most local memory needs."""
        cell = 16 if self.variant.t2_shuffle else 8
        width, height = 16 * self.width_threads * cell, 16 * self.layer2_threads * cell
        twiddles = 16 * (self.layer2_threads + (160 if self.shape.ntt else 32)) * (2 if self.shape.odd > 1 else 1)
        return max(width, height + twiddles) * 17 // 16 if self.variant.pad else max(width, height)

    @property
    def defines(self) -> dict[str, int]:
        """The -D flags. They leave out the exponent, so that one build serves many."""
        shape, variant = self.shape, self.variant
        return {
            "NTT": int(shape.ntt),
            "WIDTH": shape.width,
            "MIDDLE": shape.middle,
            "HEIGHT": shape.height,
            "COLUMNS": shape.columns,
            "WIDTH_1": self.width_radices[0],
            "WIDTH_2": self.width_radices[1],
            "HEIGHT_1": self.height_radices[0],
            "HEIGHT_2": self.height_radices[1],
            "HEIGHT_THREADS": self.height_threads,
            "CARRY_BITS": self.carry_bits,
            "CARRY_REACH": self.carry_reach,
            "POOL": int(self.terms > 0),
            "WATCHED": int(self.sample_roundoff),
            "TRIPLING": int(self.tripling),
            "FUSED_CARRY": int(variant.fused_carry),
            "MERGED_MIDDLE": int(self.merged),
            "T2_SHUFFLE": int(variant.t2_shuffle),
            "PAD": int(variant.pad),
            "PTX": int(variant.ptx),
            "REGISTERS": variant.registers,
            "CHAIN": int(variant.chain),
            "KEEP_CARRIES": int(variant.keep_carries),
            "PREFETCH_WIDTH": variant.prefetch_width,
            "PREFETCH_HEIGHT": variant.prefetch_height,
            "OVERLAP": variant.overlap,
            "IN_PAIRS": min(variant.layout_in.pairs, shape.width // 2),
            "IN_COLUMNS": variant.layout_in.columns,
            "OUT_PAIRS": min(variant.layout_out.pairs, shape.width // 2),
            "OUT_COLUMNS": variant.layout_out.columns,
        }
