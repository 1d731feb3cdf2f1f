"""The twiddles and weights that the kernels read. The kernel that uses a table says how it is indexed."""

from functools import cache

import gmpy2
import numpy as np
from numpy.typing import ArrayLike

from owl.gpu.fft.fields import M31, M61
from owl.gpu.fft.fields import Table as Table
from owl.gpu.fft.variant import Plan

_STEPS = 1024
_LAST_HALVES = np.array([1, *range(2, 16, 2)])  # the powers of a root that the height pass's last layer takes, doubled


@cache
def _coarse(circular: bool) -> tuple[complex, Table, Table]:
    """The rate -2 pi i or ln 2, and exp(rate * step / _STEPS) as the nearest double and what that leaves."""
    with gmpy2.context(precision=120):
        rate, kind = (gmpy2.const_pi() * -2j, complex) if circular else (gmpy2.const_log2(), float)
        exact = [gmpy2.exp(rate * step / _STEPS) for step in range(_STEPS)]
        return kind(rate), np.array([kind(v) for v in exact]), np.array([kind(v - kind(v)) for v in exact])


def _exp(numerators: ArrayLike, denominator: int, circular: bool) -> Table:
    """exp(rate * fraction) for the fractional parts, nearly always the nearest double, without long doubles."""
    rate, high, low = _coarse(circular)
    step, rest = np.divmod(np.asarray(numerators, np.int64) % denominator * _STEPS, denominator)
    values: Table = high[step] + (low[step] + high[step] * np.expm1(rest * (rate / (denominator * _STEPS))))
    return values


def roots(numerators: ArrayLike, denominator: int) -> Table:
    """exp(-2 pi i * numerator / denominator)"""
    return _exp(numerators, denominator, circular=True)


def powers_of_two(numerators: Table, denominator: int) -> Table:
    """2^(numerator / denominator)"""
    values: Table = np.ldexp(_exp(numerators, denominator, circular=False), (numerators // denominator).astype(np.intc))
    return values


def _labels(plan: Plan) -> Table:
    """The frequency whose twiddles each row takes, as [d][slot][side]: see layout.cl."""
    (first, second), band = plan.width_radices, plan.shape.width // 16
    a, c = np.divmod(np.arange(band // 2), (second + 1) // 2)
    labels = np.repeat(a + first * c, 2).reshape(-1, 2)
    labels[0, 1] = band // 2
    return np.stack([labels + band * d for d in range(16)])


def _twiddles(plan: Plan, *blocks: tuple[Table, int, int]) -> Table:
    """Each block is exponents, the order of their root of unity, and a divisor. Blocks are joined row by row.
    The integer transform has the whole for M61 and then for M31, as bytes."""
    if not plan.shape.ntt:
        return np.hstack([roots(exponents, order) for exponents, order, _ in blocks])
    tables = (np.hstack([field.roots(*block) for block in blocks]) for field in (M61, M31))
    return np.concatenate([table.ravel().view(np.uint8) for table in tables])


def _back(plan: Plan, exponents: Table, order: int) -> Table:
    """Those of the conjugates of the inverses: the same mod a power of two, and opposite mod the odd factor."""
    odd = plan.shape.odd
    even = order // odd
    back: Table = exponents % order * (1 - 2 * even * pow(even, -1, odd)) % order
    return back


def _both_ways(plan: Plan, exponents: Table, order: int) -> Table:
    ways = [exponents, _back(plan, exponents, order)] if plan.shape.odd > 1 else [exponents]
    return _twiddles(plan, (np.stack(ways), order, 1))


def width_trig(plan: Plan) -> Table:
    width, (first, second) = plan.shape.width, plan.width_radices
    a, c = np.arange(first), np.arange(second)
    upper = c if second > 1 else a
    upper[upper.size // 2 :] -= upper.size
    outer, inner = np.outer(a, range(plan.width_threads)), np.outer(c, range(16))
    return _twiddles(plan, (outer.ravel(), width, 1), (inner.ravel(), plan.width_threads, 1))


def middle_trig(plan: Plan) -> Table:
    shape = plan.shape
    return _both_ways(plan, np.outer(_labels(plan), range(shape.middle)), shape.width * shape.middle)


def line_trig(plan: Plan) -> Table:
    shape, (first, second) = plan.shape, plan.height_radices
    odd = 1 if plan.merged else shape.odd
    even = plan.lines // odd
    loners = np.add.outer(np.arange(odd) * even, np.arange(0, even // 2 + 1, shape.width // 32) * odd) % plan.lines
    others = np.add.outer(np.arange(0, plan.lines, shape.width), _labels(plan)[:, 1:, 0])
    k = np.append(loners, others).astype(np.int64)[:, None]  # in the order of `line_of` in lines.cl
    a, c = np.divmod(np.arange(plan.layer2_threads), second)
    firsts = np.add.outer(np.arange(first) * second * 16, range(0, 16 if shape.ntt else 1, 2)).ravel()
    layers = [(k + plan.lines * a) * c * 16, k * firsts, k * _LAST_HALVES]
    blocks = [(layer, shape.words, 1) for layer in layers]
    if shape.odd > 1:
        blocks.append((np.zeros((len(k), -sum(layer.shape[1] for layer in layers) % 16), np.int64), 1, 1))
        divisors = 1, shape.odd, 1
        blocks += [(_back(plan, e, shape.words), shape.words, d) for e, d in zip(layers, divisors, strict=True)]
    return _twiddles(plan, *blocks)


def last_trig(plan: Plan) -> Table:
    first, second = plan.height_radices
    a, c = np.divmod(np.arange(first * second), second)
    return _both_ways(plan, np.outer(_LAST_HALVES, a + first * c) * plan.lines, plan.shape.words)


def _places(plan: Plan) -> tuple[Table, Table, Table]:
    """Of each x in bits / width, and of each word of a strip's run in bits / words; and the latter as `starts`."""
    p, width, words = plan.exponent, plan.shape.width, plan.shape.words
    x_place = np.arange(width, dtype=np.int64) * p % width
    first_place = np.arange(plan.strips, dtype=np.int64)[:, None] * plan.run * p % words
    y_place = first_place + np.arange(plan.run + 1, dtype=np.int64) * p
    # Rounded up to a whole 1 / width, and raised so that cutting off the fraction after adding x's rounds up too.
    starts = (-(-y_place * width // words) + width - 1) * (2**20 // width)
    return x_place, y_place[:, :-1], starts


def scales(plan: Plan) -> tuple[Table, Table, Table]:
    """`x_weights`, `y_weights` and `starts` of fp64/carry.cl. Unweighting also divides by the transform's length."""
    width, words, (x_place, y_place, starts) = plan.shape.width, plan.shape.words, _places(plan)
    x_weights = np.append(powers_of_two(x_place, width), powers_of_two(-x_place, width))
    y_weights = np.hstack([powers_of_two(y_place, words) / (words // 2), powers_of_two(-y_place, words)])
    return x_weights, y_weights, (starts + ((1023 + 52) << 20)).astype(np.uint32)


def rotations(plan: Plan) -> tuple[Table, Table, Table]:
    """The same of ntt/carry.cl. Unweighting also divides by the power of two that a product has gained."""
    shape, (x_place, y_place, starts) = plan.shape, _places(plan)
    x_weights, y_weights = np.stack([x_place * (2**20 // shape.width)] * 2), []
    whole = starts[:, :-1] >> 20
    for field, first_bit in (M61, 26), (M31, 20):
        gained = (shape.words // 2 // shape.odd).bit_length() - 1 + field.product_shift
        of_x = -x_place * pow(shape.width, -1, field.bits)
        x_weights += np.stack([of_x + gained, of_x]) % field.bits << first_bit
        y_weights.append((whole - y_place * pow(shape.words, -1, field.bits)) % field.bits - whole)
    return x_weights.astype(np.uint32), np.stack(y_weights, axis=-1).astype(np.int32), starts.astype(np.uint32)
