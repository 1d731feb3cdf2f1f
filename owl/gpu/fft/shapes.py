"""The transform's shapes, which exponents each can hold, and the choice among them."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction

from owl.errors import OwlError

MIN_EXPONENT = 10_000  # the smallest shape holds every exponent above this

WIDTHS = tuple(2**i for i in range(7, 13))
MIDDLES = (*range(1, 17), 18)  # merged at height 128, 18 needs 288 work-items: no size depends on it
NTT_MIDDLES = tuple(middle for middle in MIDDLES if 16 * 9 * 7 * 11 % middle == 0)  # both fields have such roots
HEIGHTS = tuple(2**i for i in range(3, 12))
MAX_MERGED_HEIGHT = 128  # up to here, a work-group of 256 threads holds two whole rows

# A shape forced this far past its limit is not worth building: its round-off, which doubles each half bit, is past 0.5.
HOPELESS_BITS = 0.75

TYPE_NAMES = {"fp64": False, "ntt": True}  # as -fft takes them, each with its `Shape.ntt`

_UNITS = {"": 1, "K": 2**10, "M": 2**20}


@dataclass(frozen=True)
class Shape:
    width: int
    middle: int
    height: int
    ntt: bool = False  # whether the transform is in integers, mod M31 and M61, rather than in FP64

    def __str__(self) -> str:
        return f"{'ntt:' if self.ntt else ''}{self.width}:{self.middle}:{self.height}"

    @property
    def type_name(self) -> str:
        return "ntt" if self.ntt else "fp64"

    @property
    def number_type(self) -> str:
        return "M31+M61" if self.ntt else "FP64"

    @property
    def odd(self) -> int:
        """The odd factor of an integer transform's length. Its roots of unity need tables of their own to go back."""
        return self.middle // (self.middle & -self.middle) if self.ntt else 1

    @property
    def row_length(self) -> int:
        return self.middle * self.height

    @property
    def words(self) -> int:
        return 2 * self.width * self.row_length

    @property
    def size(self) -> str:
        """The words as users write them, such as 7.5M."""
        unit = "M" if self.words >= _UNITS["M"] else "K"
        return f"{self.words / _UNITS[unit]:g}{unit}"

    @property
    def columns(self) -> int:
        """How many a work-group of the width pass takes. A thread holds twice as many neighbouring words."""
        return 1 if self.width > 2048 else 2

    @property
    def spread(self) -> float:
        """The standard deviation of a square's word, in squares of the base. It sums words / 2 pairs of digits, twice
        each, and weights add a factor of up to 3 / (2 ln 2)."""
        return math.sqrt(2 * self.words) / 12 * 3 / (2 * math.log(2))

    @property
    def max_bits(self) -> float:
        """The bits a word at which round-off has a standard deviation of at most 0.05: see bench/roundoff.py.
        The integer transform's round-off is the size of a word, as a share of M31 * M61."""
        if self.ntt:
            return (31 + 61 + math.log2(0.05 / self.spread)) / 2
        return 24.6 - 0.28 * math.log2(self.words)

    def least_bits(self, reach: int, terms: int = 0) -> float:
        """The bits a word from which a carry dies out within `reach` words.

        A carry is about sqrt(words) / 2 digits, and each word but the last takes its bits off that. What is left must
        stay under a third of a digit even after a multiplication by 3, or the excess feeds on itself.
        A pool's sums of so many `terms` grow by the root of that, but it never multiplies by 3.
        """
        return (math.log2(self.words * (terms or 9)) / 2 + 3 - math.log2(3)) / (reach - 1)

    @property
    def min_bits(self) -> float:
        return self.least_bits(2 * self.columns)

    @property
    def min_exponent(self) -> int:
        return math.ceil(self.min_bits * self.words)

    @property
    def max_exponent(self) -> int:
        return math.floor(self.max_bits * self.words)


_WIDTHS_AND_HEIGHTS = (
    *((128, 8), (128, 16), (256, 16), (256, 32), (512, 32), (512, 64), (1024, 64), (1024, 128), (2048, 128)),
    *((4096, 128), (2048, 512), (2048, 1024), (2048, 2048)),
)

# One shape for each size, smallest first. Middles 9 to 16 keep neighbours within 12.5% of each other.
SHAPES = (
    *(Shape(128, middle, 8) for middle in (1, 2, 4, 6, 8)),
    *(Shape(width, middle, height) for width, height in _WIDTHS_AND_HEIGHTS for middle in range(9, 17)),
)
NTT_SHAPES = tuple(replace(shape, ntt=True) for shape in SHAPES if shape.middle in NTT_MIDDLES)  # within 25%


def usual_shapes(ntt: bool) -> tuple[Shape, ...]:
    return NTT_SHAPES if ntt else SHAPES


@dataclass(frozen=True)
class FftChoice:
    """What `-fft` asks for: one shape, or so many sizes up from the one that owl would take, or just a number type."""

    shape: Shape | None = None
    steps: int = 0
    ntt: bool | None = None  # where there is no shape to say so
    is_hint: bool = False  # whether a shape that is too large for the exponent gives way, or else is refused

    @property
    def fixes_size(self) -> bool:
        return bool(self.shape or self.steps)


def parse_fft(text: str) -> FftChoice:
    if re.match("~[^~]", text):
        return replace(parse_fft(text[1:]), is_hint=True)
    name, colon, rest = text.lower().partition(":")
    ntt, spec = (TYPE_NAMES[name], rest) if name in TYPE_NAMES else (None, text)
    if ntt is not None and not colon:
        return FftChoice(ntt=ntt)
    if re.fullmatch(r"\+[0-9]{1,2}", spec):
        return FftChoice(steps=int(spec), ntt=ntt)
    match [_number(part) for part in spec.split(":")]:
        case [Fraction() as words] if 0 < words <= SHAPES[-1].words:
            return FftChoice(next(shape for shape in usual_shapes(bool(ntt)) if shape.words >= words))
        case [Fraction() as width, Fraction() as middle, Fraction() as height]:
            if width in WIDTHS and middle in (NTT_MIDDLES if ntt else MIDDLES) and height in HEIGHTS:
                return FftChoice(Shape(int(width), int(middle), int(height), bool(ntt)))
            middles = f"one of {', '.join(map(str, NTT_MIDDLES))}" if ntt else "1 to 16 or 18"
            raise OwlError(
                f"-fft {text}: the width must be a power of two from {WIDTHS[0]} to {WIDTHS[-1]}, the middle "
                f"{middles}, and the height a power of two from {HEIGHTS[0]} to {HEIGHTS[-1]}"
            )
    raise OwlError(
        f"-fft {text}: give fp64 or ntt, a size up to {SHAPES[-1].size} such as 7.5M or ntt:4M, "
        "a shape such as 2048:15:128, or +1"
    )


def _number(text: str) -> Fraction | None:
    found = re.fullmatch(r"([0-9]{1,10}(?:\.[0-9]{1,6})?)([KM]?)", text.upper())
    return Fraction(found[1]) * _UNITS[found[2]] if found else None


def choose_shape(exponent: int, choice: FftChoice, above: int = 0) -> Shape:
    """The shape that `choice` asks for or, to move up a size, the first that fits and has more words than `above`."""
    shapes = usual_shapes(choice.shape.ntt if choice.shape else bool(choice.ntt))
    fitting = [shape for shape in shapes if shape.min_exponent <= exponent <= shape.max_exponent]
    if not fitting:
        raise OwlError(f"no transform holds exponent {exponent}")
    if above:
        return next((shape for shape in fitting if shape.words > above), fitting[-1])
    forced = choice.shape
    if forced is None or exponent / forced.words > forced.max_bits + HOPELESS_BITS:
        return fitting[min(choice.steps, len(fitting) - 1)]
    if exponent < forced.min_exponent:
        if choice.is_hint:
            return fitting[0]
        raise OwlError(
            f"-fft {forced.size} ({forced}) is too large for exponent {exponent}, which needs {fitting[0].size}"
        )
    return forced
