"""A plan: an exponent, a shape, a variant of the kernels and their features, and all that follows from those."""

import math
from dataclasses import dataclass

from owl.arithmetic.engine import MAX_FACTOR, Feature
from owl.gpu.fft.channels import M31, M61
from owl.gpu.fft.layers import HeightLayers, WidthLayers
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape
from owl.gpu.fft.variant import PerPass, Variant

Defines = dict[str, int]

_BITS_WITH_RARE_WIDE_CARRIES = 1.3  # 32 bits then still hold 3.5 standard deviations of a carry

# By the points that a thread holds. A greater width would take over 256 threads, and a smaller one too few.
_WIDTHS_FOR_FOUR_COLUMNS = {16: (256, 512, 1024), 8: (512,)}

# Two channels of 8 bytes fit in the instruction cache together, but then take more registers. The other odd factors
# leave many of the height pass's threads idle, and gain more from a fourth work-group on a multiprocessor.
_CHANNELS_TOGETHER_AT = 1, 7


@dataclass(frozen=True)
class Plan:
    exponent: int
    shape: Shape
    variant: Variant
    terms: int = 0  # for a spectrum bank's kernels: the most products that one of its results sums
    features: Feature = Feature.NONE  # only the width pass is built differently for these
    lanes: int = 1  # the most products that a bank does in one launch. More than one need a merged middle

    @property
    def points_per_thread(self) -> PerPass:
        return self.variant.points_per_thread

    @property
    def merged(self) -> bool:
        return self.shape.must_merge or (self.variant.merged_middle and self.shape.height <= MAX_MERGED_HEIGHT)

    @property
    def joined(self) -> bool:
        """Whether squarings take one kernel for both passes, which must then be built alike: see squarings.cl."""
        variant = self.variant
        are_alike = all(each.width == each.height for each in vars(variant).values() if isinstance(each, PerPass))
        threads_suit = variant.ptx or self.width_layers.threads == self.height_layers.threads
        is_asked_for = variant.join_passes and variant.fused_carry and not self.terms
        return is_asked_for and self.merged and are_alike and threads_suit

    @property
    def columns(self) -> int:
        """The columns that a work-group of the width pass takes."""
        suits_four = self.shape.width in _WIDTHS_FOR_FOUR_COLUMNS[self.points_per_thread.width]
        return 4 if self.variant.four_columns and suits_four else self.shape.columns

    @property
    def run(self) -> int:
        """The neighbouring words that a thread of the width pass holds."""
        return 2 * self.columns

    @property
    def width_layers(self) -> WidthLayers:
        return WidthLayers(self.shape.width, self.columns, self.points_per_thread.width)

    @property
    def height_layers(self) -> HeightLayers:
        height, is_modular = self.shape.height, self.shape.type.is_modular
        # On NVIDIA, three groups of 144 threads then fit where two of 256 did. Only FP64 has been found to gain.
        pairs_nines = self.variant.ptx and height == MAX_MERGED_HEIGHT and not is_modular
        pairs_nines |= self.shape.has_long_middle  # a middle of 36 would otherwise take 1024 threads
        return HeightLayers(self.line, height, self.points_per_thread.height, self.segments, is_modular, pairs_nines)

    @property
    def threads(self) -> int:
        """The size of the largest work-group."""
        return max(self.width_layers.threads, self.height_layers.threads)

    @property
    def strips(self) -> int:
        return self.shape.row_length // self.columns

    @property
    def segments(self) -> int:
        """The odd factor that the prime-factor algorithm takes without twiddles, or 1: see segments.cl."""
        return self.shape.odd_factor if self.merged else 1

    @property
    def line(self) -> int:
        """The points that the height pass transforms together."""
        return self.shape.row_length if self.merged else self.shape.height

    @property
    def lines(self) -> int:
        return self.shape.words // 2 // self.line

    @property
    def height_groups(self) -> int:
        """The pairs of lines, each of which makes one tile of a spectrum."""
        return self.lines // 2 + (1 if self.merged else self.shape.odd)

    @property
    def channels_apart(self) -> int:
        """1 or 2 if each channel has work-groups of its own in the height pass, and else 0: see lines.cl."""
        shape = self.shape
        if not self.variant.ptx or len(shape.type.channels) == 1:
            return 0
        if shape.has_long_middle:
            # Above 21, both channels do not fit in the registers. A small width needs more groups to fill the card.
            are_together = (shape.middle, shape.height) == (21, 128) and shape.width > 512
        else:
            are_together = self._widest_bytes == 8 and shape.odd in _CHANNELS_TOGETHER_AT
        return max(self.variant.channels_apart, int(not are_together))

    @property
    def height_launch(self) -> int:
        """The work-groups that a launch of the height pass starts."""
        return self.height_groups * (len(self.shape.type.channels) if self.channels_apart else 1)

    @property
    def height_warm_up(self) -> int:
        """The work-groups that only fetch the code of the height pass: see lines.cl. Only M61's is long enough."""
        return 2 if self.warm_up and M61 in self.shape.type.channels else 0

    @property
    def shifts_warps(self) -> bool:
        """Whether the height pass's work-groups choose which of their warps idle: see lines.cl. Only M61 gains."""
        layers = self.height_layers
        six_of_eight = layers.threads == 256 and 160 < layers.layer2_threads <= 192
        return six_of_eight and self.variant.ptx and bool(self.variant.pad.height) and M61 in self.shape.type.channels

    @property
    def end_around(self) -> bool:
        return self.variant.end_around and M31 in self.shape.type.channels

    @property
    def imad_sums(self) -> PerPass:
        """Whether some of M31's sums go to the multiplier: see m31.cl. The width pass gains only with `end_around`."""
        applies = self.variant.imad_sums and M31 in self.shape.type.channels
        return PerPass(applies and self.end_around, applies)

    @property
    def width_launch(self) -> int:
        """The work-groups that a launch of the fused width pass starts."""
        return self.warm_up + self.strips + 1

    @property
    def warm_up(self) -> int:
        """The work-groups that only fetch the code of the width pass: see short_carry.cl."""
        return self.variant.warm_up if self.variant.fused_carry and not self.joined else 0

    @property
    def carry_bits(self) -> int:
        """The size of integer that holds every carry, before any multiplication by 3."""
        return 32 if self._bits_past_short_carries < 0 else 64

    @property
    def slot_bits(self) -> int:
        """The size of the short carry's slots. A carry that outgrows one takes a wide slot, which must stay rare."""
        allowed = 0 if Feature.TRIPLING in self.features else _BITS_WITH_RARE_WIDE_CARRIES
        return 32 if self._bits_past_short_carries < allowed else 64

    @property
    def slot_sizes(self) -> list[int]:
        """The bits of the short carry's slots, and of its wide slots if it needs those too."""
        return sorted({self.slot_bits, 64 if Feature.TRIPLING in self.features else self.carry_bits})

    @property
    def draws_turns(self) -> bool:
        """Whether the short carry's groups take their turns from a counter. OVERLAP was found to be faster so."""
        return not self.joined and (not self.variant.ptx or self.variant.overlap > 0)

    @property
    def uses_parity(self) -> bool:
        """Whether the words are so long that a square needs their parities: see parity.cl."""
        is_too_long = self.exponent / self.shape.words > self.shape.most_bits(terms=1)
        return is_too_long and self.shape.type.can_use_parity and not self.terms

    @property
    def has_checksum(self) -> bool:
        return self.terms > 0 or Feature.CHECKSUM in self.features

    @property
    def has_large_carries(self) -> bool:
        """Whether the number type's words are so long that a carry can pass 2^60."""
        return self.shape.most_bits() > self.shape.most_bits_for_carry(61, MAX_FACTOR**2)

    @property
    def carry_ring(self) -> int:
        """The strips after which the short carry's slots are used again, or 0. Slots of 64 bits need PTX for that."""
        variant = self.variant
        applies = variant.fused_carry and variant.carry_ring < self.strips and (self.slot_bits == 32 or variant.ptx)
        return variant.carry_ring if applies else 0

    @property
    def points_bytes(self) -> int:
        """The size of one number's points between the passes."""
        return self.shape.words // 2 * self.shape.type.point_bytes

    @property
    def point_buffers(self) -> int:
        return 1 if self.variant.layout_in == self.variant.layout_out else 2

    @property
    def kept_sixteenths(self) -> int:
        """The share of the points that the L2 cache is to keep, in the cache's own steps of 1/16: see access.cl."""
        return min(16, math.ceil(16 * self.variant.keep_points * 2**20 / (self.point_buffers * self.points_bytes)))

    @property
    def carry_reach(self) -> int:
        """The words of a run over which the carry into it is spread."""
        return 2 if self.exponent / self.shape.words >= self.shape.least_bits(2, self.terms) else self.shape.run

    @property
    def strip_scales_bytes(self) -> int:
        """The size of StripScales in weights.cl."""
        size = 2 * self.run * self.shape.type.weights_bytes + 4 * (self.run + 1)
        return size + -size % 16

    @property
    def width_local_bytes(self) -> int:
        return self._width_tile_bytes + self.variant.ptx * self.strip_scales_bytes

    @property
    def height_local_bytes(self) -> int:
        return self._height_tile_bytes + self._near_twiddles_bytes

    @property
    def local_bytes(self) -> int:
        """The local memory of the kernel that needs most."""
        if self.joined:
            tile = max(self._width_tile_bytes, self._height_tile_bytes)
            return tile + self._near_twiddles_bytes + self.strip_scales_bytes
        return max(self.width_local_bytes, self.height_local_bytes)

    @property
    def width_defines(self) -> Defines:
        """The -D flags of the width pass. They leave out the exponent, so that one build serves many."""
        fused = self.variant.fused_carry
        return self._shared_defines | {
            "POINTS_PER_THREAD": self.width_layers.points_per_thread,
            "REGISTERS": self._registers(self.width_layers, self.shape.type.point_bytes),
            "PAD": self.variant.pad.width,
            "T2_SHUFFLE": self.variant.t2_shuffle.width,
            "CELL_BYTES": self._cell_bytes.width,
            "WIDTH_THREADS": self.width_layers.threads,
            "DIGIT_BITS": 8 * self.shape.type.digit_bytes,
            "CARRY_BITS": self.carry_bits,
            "SLOT_BITS": self.slot_bits * fused,
            "DRAWS_TURNS": self.draws_turns and fused,
            "LARGE_CARRIES": self.has_large_carries,
            "IMAD_SUMS": self.imad_sums.width,
            "CARRY_REACH": self.carry_reach,
            "KEEP_CARRIES": self.variant.keep_carries and fused,
            "CARRY_RING": self.carry_ring,
            "PREFETCH_WIDTH": self.variant.prefetch_width * fused,
            "WARM_UP": self.warm_up,
            "CHECKSUM": self.has_checksum,
            "NEARLY_INT_CARRIES": self.has_checksum and self.carry_bits == 64 and self._carry_sums_fit,
            "SUBTRACTION": fused and Feature.SUBTRACTION in self.features,
            "TRIPLING": 0,  # 1 in a second build of the short carry, for Feature.TRIPLING
            "JOINED": self.joined,
        }

    @property
    def height_defines(self) -> Defines:
        layers = self.height_layers
        return self._shared_defines | {
            "POINTS_PER_THREAD": layers.points_per_thread,
            "REGISTERS": self._registers(layers, self._widest_bytes),
            "PAD": self.variant.pad.height,
            "T2_SHUFFLE": self.variant.t2_shuffle.height,
            "CELL_BYTES": self._cell_bytes.height,
            **dict(zip(("HEIGHT_1", "HEIGHT_EXTRA", "HEIGHT_2", "HEIGHT_3"), layers.radices, strict=True)),
            "HEIGHT_THREADS": layers.threads,
            **dict(zip(("LAYER1_DS", "EXTRA_DS", "LAYER2_DS"), layers.twiddled_ds, strict=True)),
            "LAYER1_THREADS": layers.layer1_threads,
            "MERGED_MIDDLE": self.merged,
            "CHANNELS_APART": self.channels_apart,
            "HEIGHT_WARM_UP": self.height_warm_up,
            "SHIFTS_WARPS": self.shifts_warps,
            "IMAD_SUMS": self.imad_sums.height,
            "WIDEST_CHANNEL_BYTES": self._widest_bytes,
            "PREFETCH_HEIGHT": self.variant.prefetch_height,
            "BANK": self.terms > 0,
        }

    @property
    def joined_defines(self) -> Defines:
        width, height = self.width_defines, self.height_defines
        registers = max(width["REGISTERS"], height["REGISTERS"])
        return height | width | {"REGISTERS": registers, "TRIPLING": Feature.TRIPLING in self.features}

    @property
    def _shared_defines(self) -> Defines:
        shape, variant = self.shape, self.variant
        return {
            "WIDTH": shape.width,
            "MIDDLE": shape.middle,
            "HEIGHT": shape.height,
            "COLUMNS": self.columns,
            "SEGMENTS": self.segments,
            "SEGMENTS_INVERSE": pow(self.segments, -1, shape.width),
            "PIECE_COLUMNS": self.height_layers.radices.last if self.segments > 1 else 1,
            **dict(zip(("WIDTH_1", "WIDTH_EXTRA", "WIDTH_2", "WIDTH_3"), self.width_layers.radices, strict=True)),
            "FUSED_CARRY": variant.fused_carry,
            "PTX": variant.ptx,
            "PORTABLE": variant == Variant(),
            "CHAIN": variant.chain,
            "END_AROUND": self.end_around,
            "KEPT_SIXTEENTHS": self.kept_sixteenths,
            "PARITY": self.uses_parity,
            "OVERLAP": variant.overlap * variant.fused_carry,
            "IN_PAIRS": min(variant.layout_in.pairs, shape.width // 2),
            "IN_COLUMNS": variant.layout_in.columns,
            "OUT_PAIRS": min(variant.layout_out.pairs, shape.width // 2),
            "OUT_COLUMNS": variant.layout_out.columns,
        }

    @property
    def _carry_sums_fit(self) -> bool:
        """Whether a thread's sum of a carry from each run, times weights of 30 bits, fits in 64. At this limit it
        overflows in fewer than one test in 100,000, which then moves up a size."""
        return self._bits_past_short_carries < 0.7 - math.log2(max(self.width_layers.radices.first, 8) / 8) / 2

    @property
    def _bits_past_short_carries(self) -> float:
        """How many bits a word has beyond those with which its carries fit in 32."""
        if self.shape.type.digit_bytes > 4:
            return math.inf
        return self.exponent / self.shape.words - self.shape.most_bits_for_carry(32, max(1, self.terms))

    @property
    def _width_tile_bytes(self) -> int:
        return _padded(self.width_layers.cells, self.width_layers, self.variant.pad.width) * self._cell_bytes.width

    @property
    def _height_tile_bytes(self) -> int:
        return _padded(self.height_layers.cells, self.height_layers, self.variant.pad.height) * self._cell_bytes.height

    @property
    def _near_twiddles_bytes(self) -> int:
        """The local memory for the twiddles that `line_trig` in tables.py gives a group. Only padding has them."""
        layers = self.height_layers
        twiddles = layers.twiddles + (layers.rounded_up(layers.twiddles) if self.shape.odd > 1 else 0)
        return _padded(twiddles, layers, pad=True) * self._widest_bytes if self.variant.pad.height else 0

    @property
    def _widest_bytes(self) -> int:
        return self.shape.type.channels[0].point_bytes

    @property
    def _cell_bytes(self) -> PerPass:
        return PerPass(*(self._widest_bytes // (1 if whole else 2) for whole in self.variant.t2_shuffle))

    def _registers(self, layers: WidthLayers | HeightLayers, point_bytes: int) -> int:
        """Return a pass's cap on registers. Where its points take fewer than 64, it may be lower than the variant's,
        so that more work-groups share a multiprocessor's 65536: two, or with `few_registers` three or four."""
        for_points, cap = layers.points_per_thread * point_bytes // 4, self.variant.registers
        if for_points >= 64:
            return cap
        warps = -(-layers.threads // 32)
        gains_from_four = point_bytes == 8 and self.channels_apart == 1 and warps <= 8
        groups = 2 if not self.variant.few_registers or warps > 9 else 4 if gains_from_four else 3
        quarter = -(-groups * max(8, warps) // 4)  # each quarter of a multiprocessor holds whole warps
        return min(cap, 2**14 // (32 * quarter) // 8 * 8)


def _padded(cells: int, layers: WidthLayers | HeightLayers, pad: int) -> int:
    return cells + pad * cells // layers.points_per_thread
