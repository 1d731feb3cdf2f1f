"""Estimates how long a shape's squaring takes, to choose a number type and a size without building them all.

The figures were measured on an H100. Only their ratios matter, and a long task times the best of each type anyway."""

from collections.abc import Iterable

from owl.gpu.fft.channels import M61
from owl.gpu.fft.fft_flag import fitting_shapes
from owl.gpu.fft.number_types import FP64, NumberType
from owl.gpu.fft.shapes import MAX_MERGED_HEIGHT, WIDTHS, Shape
from owl.gpu.tuning import shipped

# What a word costs, over one of a power of two in two passes.
_ODD_FACTOR_COSTS = {1: 1.0, 3: 1.05, 7: 1.06, 9: 1.09, 11: 1.13, 21: 1.05}  # in a type with a field
_ODD_FACTOR_COSTS_OF_LARGE_POINTS = {1: 1.0, 3: 1.06, 7: 1.09, 9: 1.08, 11: 1.17}
_ODD_FACTOR_COSTS_WITH_M61 = _ODD_FACTOR_COSTS_OF_LARGE_POINTS | {3: 1.03, 9: 1.0}
_FOUR_PASSES_COST = 1.6
_RAMP_WORDS = 2**18  # the passes' starts and ends, when much of the card is idle, cost as much as so many words

# Most cards have less bandwidth for their arithmetic than an H100, so of two types that are equally fast on an H100,
# the smaller wins.
_BYTE_COST = 0.1  # for each byte of a point


def estimated_microseconds(shape: Shape, fp64_cost: float = 1.0) -> float:
    """Return the time of a squaring. `fp64_cost` is the device's, from rates.py. Up to 1, FP64 is no bottleneck."""
    per_word = shape.type.cost + _BYTE_COST * shape.type.point_bytes
    per_word += shape.type.needs_fp64 * FP64.cost * (max(1.0, fp64_cost) - 1)
    has_large_points = _has_large_points(shape.type)
    if shape.height > MAX_MERGED_HEIGHT:
        per_word *= _FOUR_PASSES_COST
    elif shape.columns == 1:
        # With one column to a work-group there are twice the carries. They count less beside larger points.
        per_word *= 1.07 if has_large_points else 1.16
        if has_large_points and shape.width == WIDTHS[-1]:  # a thread then holds 16 of them, and spills
            per_word *= 1.1 if shape.type.point_bytes < 32 else 1.3
    elif shape.has_long_middle and shape.width < 2048:  # the height pass has too few groups to fill the card evenly
        per_word *= 1.06
    return per_word * _odd_factor_costs(shape.type)[shape.odd] * shape.words / 2**20


def _has_large_points(number_type: NumberType) -> bool:
    return number_type.point_bytes > 16


def _odd_factor_costs(number_type: NumberType) -> dict[int, float]:
    if M61 in number_type.channels:
        return _ODD_FACTOR_COSTS_WITH_M61
    return _ODD_FACTOR_COSTS_OF_LARGE_POINTS if _has_large_points(number_type) else _ODD_FACTOR_COSTS


def fastest_shape(exponent: int, number_type: NumberType, above: int = 0) -> Shape:
    """Return the usual shape that holds the exponent in the least time, which need not be the smallest. To move up a
    size, it has more words than `above` if any has."""
    fitting = fitting_shapes(exponent, number_type)
    return min([shape for shape in fitting if shape.words > above] or fitting[-1:], key=estimated_microseconds)


def ranked(card: str, exponent: int, number_types: Iterable[NumberType], fp64_cost: float) -> list[Shape]:
    """Return each type's fastest shape, the fastest first. A better shape that is shipped for the card counts too."""

    def microseconds(shape: Shape) -> float:
        own = shipped.look_up(card, shape, lambda each: each.holds(exponent)).shape
        shapes = [shape, own] if own else [shape]
        return min(estimated_microseconds(each, fp64_cost) * (1 + _RAMP_WORDS / each.words) for each in shapes)

    return sorted((fastest_shape(exponent, each) for each in number_types), key=microseconds)
