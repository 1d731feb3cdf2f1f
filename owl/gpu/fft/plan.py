"""A plan: an exponent, a shape, a variant of the kernels and their features, and all that follows from those."""

from dataclasses import dataclass

from owl.arithmetic.engine import MAX_FACTOR, Feature
from owl.gpu.fft.layers import HeightLayers, WidthLayers
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, Shape
from owl.gpu.fft.variant import PerPass, Variant

Defines = dict[str, int]


@dataclass(frozen=True)
class Plan:
    exponent: int
    shape: Shape
    variant: Variant
    terms: int = 0  # for a spectrum bank's kernels: the most products that one of its results sums
    features: Feature = Feature.NONE  # only the width pass is built differently for these

    @property
    def points_per_thread(self) -> PerPass:
        return self.variant.points_per_thread

    @property
    def merged(self) -> bool:
        return self.shape.must_merge or (self.variant.merged_middle and self.shape.height <= MAX_MERGED_HEIGHT)

    @property
    def width_layers(self) -> WidthLayers:
        return WidthLayers(self.shape.width, self.shape.columns, self.points_per_thread.width)

    @property
    def height_layers(self) -> HeightLayers:
        return HeightLayers(self.line, self.shape.height, self.points_per_thread.height)

    @property
    def threads(self) -> int:
        """The size of the largest work-group."""
        return max(self.width_layers.threads, self.height_layers.threads)

    @property
    def strips(self) -> int:
        return self.shape.row_length // self.shape.columns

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
    def channels_apart(self) -> bool:
        """Whether each channel has work-groups of its own in the height pass: see lines.cl."""
        return self.variant.ptx and len(self.shape.type.channels) > 1

    @property
    def height_launch(self) -> int:
        """The work-groups that a launch of the height pass starts."""
        return self.height_groups * (len(self.shape.type.channels) if self.channels_apart else 1)

    @property
    def width_launch(self) -> int:
        """The work-groups that a launch of the fused width pass starts."""
        return self.strips + 1

    @property
    def carry_bits(self) -> int:
        """The size of the short carry's slots."""
        fits = self.exponent / self.shape.words < self.shape.most_bits_for_carry(32, max(1, self.terms))
        return 32 if fits and self.shape.type.digit_bytes == 4 else 64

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
        applies = variant.fused_carry and variant.carry_ring < self.strips and (self.carry_bits == 32 or variant.ptx)
        return variant.carry_ring if applies else 0

    @property
    def carry_reach(self) -> int:
        """The words of a run over which the carry into it is spread."""
        return 2 if self.exponent / self.shape.words >= self.shape.least_bits(2, self.terms) else self.shape.run

    @property
    def width_local_bytes(self) -> int:
        return _padded(self.width_layers.cells, self.width_layers, self.variant.pad.width) * self._cell_bytes

    @property
    def height_local_bytes(self) -> int:
        """The tile and, with padding, the twiddles that `line_trig` in tables.py gives a group."""
        layers, (first, extra, _, last) = self.height_layers, self.height_layers.radices
        twiddles = layers.layer2_threads + first * ((extra > 1) * extra + (last if self.shape.type.is_modular else 1))
        twiddles += last + (layers.rounded_up(twiddles + last) if self.shape.odd > 1 else 0)
        pad = self.variant.pad.height
        near = _padded(twiddles, layers, pad) * self._widest_bytes if pad else 0
        return _padded(layers.cells, layers, pad) * self._cell_bytes + near

    @property
    def local_bytes(self) -> int:
        """The local memory of the kernel that needs most."""
        return max(self.width_local_bytes, self.height_local_bytes)

    @property
    def width_defines(self) -> Defines:
        """The -D flags of the width pass. They leave out the exponent, so that one build serves many."""
        fused = self.variant.fused_carry
        return self._shared_defines | {
            "POINTS_PER_THREAD": self.width_layers.points_per_thread,
            "REGISTERS": self._registers(self.width_layers, self.shape.type.point_bytes),
            "PAD": self.variant.pad.width,
            "WIDTH_THREADS": self.width_layers.threads,
            "DIGIT_BITS": 8 * self.shape.type.digit_bytes,
            "CARRY_BITS": self.carry_bits,
            "LARGE_CARRIES": self.has_large_carries,
            "CARRY_REACH": self.carry_reach,
            "KEEP_CARRIES": self.variant.keep_carries and fused,
            "CARRY_RING": self.carry_ring,
            "PREFETCH_WIDTH": self.variant.prefetch_width * fused,
            "CHECKSUM": self.has_checksum,
            "SUBTRACTION": fused and Feature.SUBTRACTION in self.features,
            "TRIPLING": 0,  # 1 in a second build of the short carry, for Feature.TRIPLING
        }

    @property
    def height_defines(self) -> Defines:
        layers = self.height_layers
        return self._shared_defines | {
            "POINTS_PER_THREAD": layers.points_per_thread,
            "REGISTERS": self._registers(layers, self._widest_bytes),
            "PAD": self.variant.pad.height,
            **dict(zip(("HEIGHT_1", "HEIGHT_EXTRA", "HEIGHT_2", "HEIGHT_3"), layers.radices, strict=True)),
            "HEIGHT_THREADS": layers.threads,
            "LAYER1_THREADS": layers.layer1_threads,
            "MERGED_MIDDLE": self.merged,
            "CHANNELS_APART": self.channels_apart,
            "WIDEST_CHANNEL_BYTES": self._widest_bytes,
            "PREFETCH_HEIGHT": self.variant.prefetch_height,
            "BANK": self.terms > 0,
        }

    @property
    def _shared_defines(self) -> Defines:
        shape, variant = self.shape, self.variant
        return {
            "WIDTH": shape.width,
            "MIDDLE": shape.middle,
            "HEIGHT": shape.height,
            "COLUMNS": shape.columns,
            **dict(zip(("WIDTH_1", "WIDTH_EXTRA", "WIDTH_2", "WIDTH_3"), self.width_layers.radices, strict=True)),
            "FUSED_CARRY": variant.fused_carry,
            "T2_SHUFFLE": variant.t2_shuffle,
            "CELL_BYTES": self._cell_bytes,
            "PTX": variant.ptx,
            "CHAIN": variant.chain,
            "OVERLAP": variant.overlap * variant.fused_carry,
            "IN_PAIRS": min(variant.layout_in.pairs, shape.width // 2),
            "IN_COLUMNS": variant.layout_in.columns,
            "OUT_PAIRS": min(variant.layout_out.pairs, shape.width // 2),
            "OUT_COLUMNS": variant.layout_out.columns,
        }

    @property
    def _widest_bytes(self) -> int:
        return self.shape.type.channels[0].point_bytes

    @property
    def _cell_bytes(self) -> int:
        return self._widest_bytes if self.variant.t2_shuffle else self._widest_bytes // 2

    def _registers(self, layers: WidthLayers | HeightLayers, point_bytes: int) -> int:
        """Return a pass's cap on registers. Where its points take fewer than 64, it is lower than the variant's, so
        that more work-groups share a multiprocessor's 65536."""
        for_points, cap = layers.points_per_thread * point_bytes // 4, self.variant.registers
        has_idle_threads = point_bytes == 8 and self.shape.odd > 1
        if for_points <= 32 and (has_idle_threads or layers.threads > 384):
            return min(cap, 64)
        if for_points <= 32 and layers.threads == 288:  # three groups of 9 warps
            return min(cap, 72)
        return min(cap, 80) if for_points < 64 and layers.threads <= 384 else cap


def _padded(cells: int, layers: WidthLayers | HeightLayers, pad: int) -> int:
    return cells + pad * cells // layers.points_per_thread
