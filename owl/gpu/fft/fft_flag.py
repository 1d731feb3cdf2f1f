"""Reads the value of -fft, and finds the shapes that it leaves open for an exponent."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from owl.errors import OwlError
from owl.gpu.fft.number_types import BY_NAME, FP64, NUMBER_TYPES, NumberType
from owl.gpu.fft.shapes import HEIGHTS, MAX_MERGED_HEIGHT, UNITS, WIDTHS, Shape, long_middles, usual_shapes

NO_FP64 = "nofp64"
TYPE_NAMES = (*BY_NAME, NO_FP64)  # all that -fft takes for a number type

# A shape forced this far past its limit is not worth building: its round-off, which doubles each half bit, is past 0.5.
HOPELESS_BITS = 0.75


@dataclass(frozen=True)
class FftChoice:
    """What -fft asks for: one shape, or `steps` sizes up from the least that fits, or just some number types."""

    shape: Shape | None = None
    steps: int = 0
    types: tuple[NumberType, ...] = ()  # used if `shape` is None; empty allows every type
    is_hint: bool = False  # whether a shape that is too large for the exponent gives way, or else is refused

    @property
    def fixes_size(self) -> bool:
        return bool(self.shape or self.steps)


def parse_fft(text: str) -> FftChoice:
    if re.match("~[^~]", text):
        return replace(parse_fft(text[1:]), is_hint=True)
    name, colon, rest = text.lower().partition(":")
    if text.lower() == NO_FP64:
        return FftChoice(types=tuple(each for each in NUMBER_TYPES if not each.needs_fp64))
    types, spec = ((BY_NAME[name],), rest) if name in BY_NAME else ((), text)
    if types and not colon:
        return FftChoice(types=types)
    if re.fullmatch(r"\+[0-9]{1,2}", spec):
        return FftChoice(steps=int(spec), types=types)
    number_type = types[0] if types else FP64
    shapes = usual_shapes(number_type)
    match [_number(part) for part in spec.split(":")]:
        case [Fraction() as words] if 0 < words <= shapes[-1].words:
            return FftChoice(next(shape for shape in shapes if shape.words >= words))
        case [Fraction() as width, Fraction() as middle, Fraction() as height]:
            shape = Shape(int(width), int(middle), int(height), number_type)
            if width.denominator == middle.denominator == height.denominator == 1 and shape.exists:
                return FftChoice(shape)
            raise OwlError(f"-fft {text}: {_rules(number_type)}")
    raise OwlError(
        f"-fft {text}: give {NO_FP64} or a number type ({', '.join(each.name for each in NUMBER_TYPES)}), "
        f"a size up to {shapes[-1].size} such as 7.5M or ntt:4M, a shape such as 2048:15:128, or +1"
    )


def _rules(number_type: NumberType) -> str:
    middles = f"one of {', '.join(map(str, number_type.middles))}" if number_type.is_modular else "1 to 16 or 18"
    rules = (
        f"the width must be a power of two from {WIDTHS[0]} to {WIDTHS[-1]}, the middle {middles}, "
        f"and the height a power of two from {HEIGHTS[0]} to {HEIGHTS[-1]}"
    )
    if number_type.is_mixed:
        rules += f", or to {MAX_MERGED_HEIGHT} if the middle is no power of two"
    if rows := long_middles(number_type):
        rules += f"; the middle and height may also be {', '.join(f'{middle}:{height}' for middle, height in rows)}"
    return rules


def _number(text: str) -> Fraction | None:
    found = re.fullmatch(r"([0-9]{1,10}(?:\.[0-9]{1,6})?)([KM]?)", text.upper())
    return Fraction(found[1]) * UNITS[found[2]] if found else None


def fitting_shapes(exponent: int, number_type: NumberType) -> list[Shape]:
    """Return the usual shapes that hold the exponent, smallest first."""
    if not (shapes := [shape for shape in usual_shapes(number_type) if shape.holds(exponent)]):
        raise OwlError(f"no transform holds exponent {exponent}")
    return shapes


def choose_shape(exponent: int, choice: FftChoice) -> Shape:
    """Return the shape that `choice` asks for, or else the smallest of its first type that holds the exponent."""
    forced = choice.shape
    fitting = fitting_shapes(exponent, forced.type if forced else (*choice.types, FP64)[0])
    if forced is None or exponent / forced.words > forced.most_bits() + HOPELESS_BITS:
        return fitting[min(choice.steps, len(fitting) - 1)]
    if exponent < forced.min_exponent:
        if choice.is_hint:
            return fitting[0]
        raise OwlError(
            f"-fft {forced.size} ({forced}) is too large for exponent {exponent}, which needs {fitting[0].size}"
        )
    return forced
