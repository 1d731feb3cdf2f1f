"""Lays out the twiddles and weights that the kernels read. The kernel that uses a table says how it is indexed."""

import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from owl.gpu.fft.places import Places, Table
from owl.gpu.fft.plan import Plan


class _Block(NamedTuple):
    """Powers of the root of unity of an order, divided by `divisor`, for the way forward or back."""

    exponents: Table
    order: int
    divisor: int = 1
    back: bool = False


def all_tables(plan: Plan) -> list[Table]:
    return [width_tables(plan), *(_shared(table, plan) for table in (line_trig, last_trig, middle_trig))]


def _shared(table: Callable[[Plan], Table], plan: Plan) -> Table:
    """Return a table that does not depend on the exponent. It is kept for the next engine, and computed again if it
    has changed in the host's memory."""
    values, crc = _with_crc(table, Plan(0, plan.shape, plan.variant))
    if zlib.crc32(values.data) == crc:
        return values
    _with_crc.cache_clear()
    return table(plan)


@lru_cache(maxsize=6)  # for two shapes, as P-1's stages take turns
def _with_crc(table: Callable[[Plan], Table], plan: Plan) -> tuple[Table, int]:
    values = table(plan)
    return values, zlib.crc32(values.data)


def width_tables(plan: Plan) -> Table:
    """Return the bytes of `tables` in weights.cl."""
    of_x, of_y, starts = weights(plan)
    of_strips = np.hstack([of_y.reshape(plan.strips, -1), starts.view(np.uint8)])
    of_strips = np.pad(of_strips, [(0, 0), (0, plan.strip_scales_bytes - of_strips.shape[1])])
    return np.concatenate([width_trig(plan), of_x.ravel(), of_strips.ravel()])


def width_trig(plan: Plan) -> Table:
    layers, (first, extra, second, last) = plan.width_layers, plan.width_layers.radices
    a, e, c = np.arange(first), np.arange(extra), np.arange(second)
    upper = c if second > 1 else a
    upper[upper.size // 2 :] -= upper.size
    steps = (a, layers.threads), (c, last), (e, second * last)
    return _twiddles(plan, *(_Block(np.outer(i, range(below)).ravel(), i.size * below) for i, below in steps))


def middle_trig(plan: Plan) -> Table:
    shape = plan.shape
    return _both_ways(plan, np.outer(_labels(plan), range(shape.middle)), shape.width * shape.middle)


def line_trig(plan: Plan) -> Table:
    shape, layers, (first, extra, second, last) = plan.shape, plan.height_layers, plan.height_layers.radices
    inputs, (first_ds, extra_ds, second_ds) = layers.segment_inputs, layers.twiddled_ds
    k = plan.segments * _group_labels(plan)[:, None]
    after_first = k + plan.lines * _first_frequencies(plan)
    a, e, c, d = np.indices((inputs, extra, second, second_ds)).reshape(4, -1)
    of_second = (after_first[:, a] + plan.lines * first * e) * c * last + k * d
    of_second = np.pad(of_second, [(0, 0), (0, layers.rounded_up(d.size) - d.size)])
    a, e, d = np.indices((inputs if extra > 1 else 0, extra, extra_ds)).reshape(3, -1)
    of_extra = after_first[:, a] * e * second * last + k * d
    y = np.add.outer(np.arange(inputs + inputs % 2) * extra * second * last, range(first_ds)).ravel()
    # Exponents are of the root of order `words`, so twice those of the transform's own.
    blocks = [
        _Block(2 * of_second, shape.words),
        _Block(2 * of_extra, shape.words),
        _Block(k * 2 * y, shape.words),
        _Block(k * _last_powers(last), shape.words),
    ]
    if shape.odd > 1:
        count = sum(block.exponents.shape[1] for block in blocks)
        gap = _Block(np.zeros((len(k), layers.rounded_up(count) - count), np.int64), 1)
        divisors = (shape.odd if ds > 1 else 1 for ds in (second_ds, extra_ds, first_ds, 1))
        blocks += [gap, *(block._replace(divisor=d, back=True) for block, d in zip(blocks, divisors, strict=True))]
    return _twiddles(plan, *blocks)


def last_trig(plan: Plan) -> Table:
    inputs, (first, extra, second, last) = plan.height_layers.segment_inputs, plan.height_layers.radices
    a, e, c = np.indices((first, extra, second))
    of_segment = a * pow(inputs, -1, plan.segments) % plan.segments
    frequencies = _first_frequencies(plan)[a] + first * (e + extra * c) + inputs * extra * second * of_segment
    return _both_ways(plan, np.outer(_last_powers(last), frequencies) * plan.lines, plan.shape.words)


def weights(plan: Plan) -> tuple[Table, Table, Table]:
    """Return `of_x`, and for each strip `of_y` and `starts`: see weights.cl."""
    places = places_of(plan)
    of_x, of_y = zip(*(channel.tables.weights(places) for channel in plan.shape.type.channels), strict=True)
    size = plan.shape.type.weights_bytes
    return _as_structs(of_x, size), _as_structs(of_y, size), places.starts.astype(np.uint32)


def places_of(plan: Plan) -> Places:
    shape = plan.shape
    gain = shape.words // 2 // shape.odd
    return Places(plan.exponent, shape.width, shape.words, plan.run, gain, shape.type.modulus, plan.segments)


def _as_structs(members: tuple[Table, ...], size: int) -> Table:
    """Return a table of C structs with a member from each table, the widest first, padded to `size` bytes."""
    joined = np.concatenate([np.ascontiguousarray(table)[..., None].view(np.uint8) for table in members], axis=-1)
    return np.pad(joined, [(0, 0)] * (joined.ndim - 1) + [(0, size - joined.shape[-1])])


def _first_frequencies(plan: Plan) -> Table:
    """Return the frequency of each output of the height pass's first layer. With segments its butterfly is one within
    each segment and one across them, and this is only the part from the first."""
    first, inputs = plan.height_layers.radices.first, plan.height_layers.segment_inputs
    frequencies: Table = np.arange(first) * pow(plan.segments, -1, inputs) % inputs * plan.segments
    return frequencies


def _last_powers(radix: int) -> Table:
    """Return twice the powers of a root that the height pass's last layer takes. The entry for power 0 holds the
    power 1/2 instead: see lines.cl."""
    return np.array([1, *range(2, 2 * radix, 2)])


def _labels(plan: Plan) -> Table:
    """Return the frequency whose twiddles each row takes, as [d][slot][side]: see layout.cl."""
    *_, second, last = plan.width_layers.radices
    band = plan.shape.width // last
    low, c = np.divmod(np.arange(band // 2), (second + 1) // 2)
    labels = np.repeat(low + band // second * c, 2).reshape(-1, 2)
    labels[0, 1] = band // 2
    return np.stack([labels + band * d for d in range(last)])


def _group_labels(plan: Plan) -> Table:
    """Return the label of each work-group of the height pass, in the order of `line_of` in lines.cl."""
    labels, odd = _labels(plan), 1 if plan.merged else plan.shape.odd
    even, slots = plan.lines // odd, labels.shape[1]
    of_slot_0 = np.add.outer(np.arange(odd) * even, np.arange(0, even // 2 + 1, slots) * odd) % plan.lines
    others = np.add.outer(np.arange(0, plan.lines, plan.shape.width), labels[:, 1:, 0])
    return np.append(of_slot_0, others).astype(np.int64)


def _both_ways(plan: Plan, exponents: Table, order: int) -> Table:
    ways = [False, True] if plan.shape.odd > 1 else [False]
    return _twiddles(plan, *(_Block(exponents.ravel(), order, back=back) for back in ways))


def _twiddles(plan: Plan, *blocks: _Block) -> Table:
    """Return the bytes of a table for each channel in turn, in which the blocks are joined row by row."""
    tables = (np.hstack([channel.tables.roots(*block) for block in blocks]) for channel in plan.shape.type.channels)
    return np.concatenate([table.ravel().view(np.uint8) for table in tables])
