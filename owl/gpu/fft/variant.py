"""The options that choose among the forms of the kernels. None of them changes a residue."""

from dataclasses import dataclass
from typing import NamedTuple


class Layout(NamedTuple):
    """Points lie in patches of so many pairs of rows by so many columns: powers of two, and at most 8 columns."""

    pairs: int
    columns: int


class PerPass(NamedTuple):
    """An option's value in each of the two passes."""

    width: int
    height: int


SQUARE, TALL = Layout(2, 2), Layout(4, 2)
NEITHER, ONLY_WIDTH, BOTH = PerPass(False, False), PerPass(True, False), PerPass(True, True)
SIXTEEN_POINTS, EIGHT_POINTS = PerPass(16, 16), PerPass(8, 8)


@dataclass(frozen=True)
class Variant:
    """The defaults are the portable path: OpenCL C 1.2 in 32 KB of local memory, where no group waits for another."""

    fused_carry: bool = False  # carry inside the width pass, each group waiting for the one before
    join_passes: bool = False  # do several squarings in one launch, where the plan allows it
    merged_middle: bool = True  # where the height allows it
    points_per_thread: PerPass = SIXTEEN_POINTS  # 8 take half the registers, twice the threads and often a layer more
    four_columns: bool = False  # for a work-group of the width pass, where the width allows it: half the carries
    t2_shuffle: PerPass = NEITHER  # exchange whole complex values, in twice the local memory
    pad: PerPass = NEITHER  # avoid bank conflicts with spare cells, in a little more local memory
    ptx: bool = False  # NVIDIA's inline assembly
    registers: int = 0  # NVIDIA's cap for each thread, or 0
    few_registers: bool = False  # a lower cap for a pass that holds few points, even if it then spills a few
    channels_apart: int = 0  # height groups for each channel: 0 where the shape needs them, 1 always, 2 alternating
    end_around: bool = False  # reduce mod M31 by the carry out of 32 bits, rather than by a minimum
    imad_sums: bool = False  # give some of M31's sums to NVIDIA's multiplier
    chain: bool = False  # get some twiddles as products, rather than from a table
    carry_ring: int = 0  # the strips after which the short carry uses its slots again, or 0 for never
    keep_carries: bool = False  # hold the short carry's slots in the L2 cache
    keep_points: int = 0  # about how many MB of the points the L2 cache holds from one pass to the next
    prefetch_width: int = 0  # how many work-groups ahead the pass fetches into the L2 cache, or 0
    prefetch_height: int = 0
    overlap: int = 0  # how many work-groups at the end of a pass fetch for the next, or 0
    warm_up: int = 0  # how many more work-groups start the short carry's pass, only to fetch its code
    layout_in: Layout = SQUARE  # of the points going into the middle
    layout_out: Layout = SQUARE  # and coming out; another layout takes a second buffer

    def __str__(self) -> str:
        names = {"merged": self.merged_middle, "T2_SHUFFLE": any(self.t2_shuffle), "LOCAL_PAD": any(self.pad)}
        names |= {"PTX": self.ptx}
        return ", ".join([f"{'short' if self.fused_carry else 'long'} carry", *(n for n, on in names.items() if on)])
