"""The shapes of the transform, and the exponents that each can hold."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product

from owl.arithmetic.engine import MAX_EXPONENT, MAX_FACTOR
from owl.gpu.fft.number_types import FP64, SPREAD, NumberType

MIN_EXPONENT = 10_000  # the smallest shape holds every exponent above this

WIDTHS = tuple(2**i for i in range(7, 13))
HEIGHTS = tuple(2**i for i in range(3, 12))
MAX_MERGED_HEIGHT = 128  # up to here, a work-group of 256 threads holds two whole rows

# Middles above 18, each with its height. 21 gives a size between those of the middles 9 and 11, and the others let a
# large size have half the width. Most need over 256 work-items, which not every device has, so no usual shape has one.
LONG_MIDDLES = (21, 64), (21, 128), (24, 128), (28, 128), (32, 128), (36, 128)

# A carry's integer must hold this many standard deviations: it then overflows once in some thousands of tests.
CARRY_DEVIATIONS = 8.5

# Parity halves the round-off of a square, which is worth half a bit. A product of two different numbers has no known
# parity, but less round-off to begin with, which is worth a quarter of a bit: see bench/roundoff.py.
PARITY_BITS = 0.25

UNITS = {"": 1, "K": 2**10, "M": 2**20}


@dataclass(frozen=True)
class Shape:
    width: int
    middle: int
    height: int
    type: NumberType = FP64

    def __str__(self) -> str:
        return f"{'' if self.type == FP64 else f'{self.type.name}:'}{self.width}:{self.middle}:{self.height}"

    @property
    def odd_factor(self) -> int:
        return self.middle // (self.middle & -self.middle)

    @property
    def odd(self) -> int:
        """The odd factor of the length if the type has a field, and else 1. Such roots need tables for the way back."""
        return self.odd_factor if self.type.is_modular else 1

    @property
    def has_long_middle(self) -> bool:
        return (self.middle, self.height) in long_middles(self.type)

    @property
    def must_merge(self) -> bool:
        """Whether the middle has to be a part of the height pass. After an odd middle of its own, a field and floating
        point would pair different lines: see `line_of` in lines.cl."""
        return self.has_long_middle or (self.type.is_mixed and self.odd > 1)

    @property
    def exists(self) -> bool:
        fits_its_middle = self.middle in self.type.middles and not (self.must_merge and self.height > MAX_MERGED_HEIGHT)
        return self.width in WIDTHS and self.height in HEIGHTS and (fits_its_middle or self.has_long_middle)

    @property
    def row_length(self) -> int:
        return self.middle * self.height

    @property
    def words(self) -> int:
        return 2 * self.width * self.row_length

    @property
    def size(self) -> str:
        """The words as users write them, such as 7.5M."""
        unit = "M" if self.words >= UNITS["M"] else "K"
        return f"{self.words / UNITS[unit]:g}{unit}"

    @property
    def columns(self) -> int:
        """The columns that a work-group of the width pass takes at least: two, if 256 threads can hold them."""
        return 1 if 2 * self.width > 256 * self.type.points_per_thread else 2

    @property
    def run(self) -> int:
        """The neighbouring words that a thread of the width pass holds at least."""
        return 2 * self.columns

    def most_bits(self, terms: int = 0) -> float:
        """Return the most bits a word for an engine, or for a spectrum bank that sums `terms` products.

        A sum's round-off is the root of their number times a product's, and round-off doubles with each half bit.
        Carries must also fit in 64 bits, even if tripled."""
        by_roundoff = self.type.base_bits - self.type.bits_lost * math.log2(self.words)
        by_roundoff += -math.log2(terms) / 4 if terms else PARITY_BITS * self.type.can_use_parity
        return min(by_roundoff, self.most_bits_for_carry(64, max(terms, MAX_FACTOR**2)))

    def most_bits_for_carry(self, carry_bits: int, terms: int) -> float:
        """Return the most bits a word at which the carries of a sum of `terms` products fit in a signed integer."""
        return carry_bits - 1 - math.log2(CARRY_DEVIATIONS * SPREAD * math.sqrt(self.words * terms))

    def least_bits(self, reach: int, terms: int = 0) -> float:
        """Return the bits a word from which a carry dies out within `reach` words.

        A carry is about sqrt(words) / 2 digits, and each word but the last takes its bits off that. What is left must
        stay under a third of a digit even after a multiplication by 3, or the excess grows with each squaring.
        A spectrum bank's sums grow by the root of `terms`, but it never multiplies by 3.

        Digits that are split off as integers also have a mean of -1/2, which adds up to words / 2 to each word of a
        product. Of that, less than 1 may be left after all `reach` words.
        """
        for_spread = (math.log2(self.words * (terms or MAX_FACTOR**2)) / 2 + 3 - math.log2(3)) / (reach - 1)
        for_mean = math.log2(self.words * (terms or MAX_FACTOR) / 2) / reach
        return max(for_spread, for_mean) if self.type.is_modular else for_spread

    @property
    def min_exponent(self) -> int:
        return math.ceil(self.least_bits(self.run) * self.words)

    @property
    def max_exponent(self) -> int:
        return math.floor(self.most_bits() * self.words)

    def holds(self, exponent: int) -> bool:
        return self.min_exponent <= exponent <= self.max_exponent

    def holds_sums(self, exponent: int, terms: int) -> bool:
        """Return True if a spectrum bank of this shape can sum `terms` products."""
        return self.least_bits(self.run, terms=1) <= exponent / self.words <= self.most_bits(terms)


def long_middles(number_type: NumberType) -> tuple[tuple[int, int], ...]:
    """Return the type's LONG_MIDDLES. Two work-groups of them fit on a compute unit only with 8-byte points."""
    return LONG_MIDDLES if all(channel.point_bytes == 8 for channel in number_type.channels) else ()


@cache
def all_shapes(number_type: NumberType) -> tuple[Shape, ...]:
    rows = *product(number_type.middles, HEIGHTS), *long_middles(number_type)
    shapes = (Shape(width, middle, height, number_type) for width in WIDTHS for middle, height in rows)
    return tuple(shape for shape in shapes if shape.exists)


_WIDTHS_AND_HEIGHTS = (
    *((128, 8), (128, 16), (256, 16), (256, 32), (512, 32), (512, 64), (1024, 64), (1024, 128), (2048, 128)),
    *((4096, 128), (2048, 512), (2048, 1024), (2048, 2048)),
)


@cache
def usual_shapes(number_type: NumberType) -> tuple[Shape, ...]:
    """Return one shape for each size, smallest first. Middles of 9 to 16 keep neighbours within 12.5% of each other,
    or within 25% in a field."""
    sides = [(128, middle, 8) for middle in (1, 2, 4, 6, 8)]
    sides += [(width, middle, height) for width, height in _WIDTHS_AND_HEIGHTS for middle in range(9, 17)]
    shapes = (Shape(*each, number_type) for each in sides)
    return tuple(shape for shape in shapes if shape.exists and shape.min_exponent <= MAX_EXPONENT)
