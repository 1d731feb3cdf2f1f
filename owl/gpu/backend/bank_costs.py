"""Estimates how long a spectrum bank's operations take, and how many lanes it should have.

Times are in the microseconds of tuning/estimate.py, and are fitted to `python -m bench.pm1` in all six number types,
between an H100 and an H200. A product takes as long as a squaring, and then some time for each byte of the slots that
it reads or stores. So in a dense number type it costs fewer squarings than in FP64."""

from owl.arithmetic.spectrum_bank import Costs
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import Shape
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.estimate import estimated_microseconds

_MOVE = 0.45  # for each MB of a slot
_BUTTERFLY = {"fp64": 0.09, "fp32": 0.125, "m31": 0.19, "m61": 0.4}  # for each MB of a slot in that channel

# These times do not grow with the size. On a card with fewer compute units than an H100, they count for less.
_H100_UNITS = 132
_SQUARING_RAMP, _PRODUCT_RAMP = 5.0, 10.0  # the starts and ends of two kernels, when much of the card is idle
_JOINED_SQUARING = 8.0  # the least that one takes
_SQUARING_LAUNCHES, _PRODUCT_LAUNCHES = 18.0, 32.0  # what the host takes over one, if it has launches of its own

_WORDS_FOR_A_UNIT = 2**15  # so many keep a compute unit busy
_LEAST_LANES, _MOST_LANES = 4, 32
_LANES_SHARE = 0.02  # of the slots that would fit; each lane takes the memory of about three


def costs_of(device: Device, shape: Shape, engine: Plan) -> Costs:
    """Return the costs of a bank with that shape, in squarings by an engine with that plan."""
    speed = min(1.0, device.handle.max_compute_units / _H100_UNITS)
    least = _JOINED_SQUARING if engine.joined else _SQUARING_LAUNCHES
    squaring = max(estimated_microseconds(engine.shape) + speed * _SQUARING_RAMP, speed * least)
    return _microseconds(shape, speed).times(1 / squaring)


def polynomial_cost(shape: Shape) -> float:
    """Return a typical output's time times a slot's bytes, as a polynomial's speed grows with the slots that fit."""
    costs = _microseconds(shape, speed=0)
    return (4 * costs.product(moves=1) + 30 * costs.butterfly) * shape.words * shape.type.point_bytes


def lanes_for(device: Device, plan: Plan) -> int:
    """Return how many products fill the device, or 1 if that is too few to gain."""
    fitting = int(_LANES_SHARE * device.memory.cap / plan.points_bytes)
    lanes = min(device.handle.max_compute_units * _WORDS_FOR_A_UNIT // plan.shape.words, fitting, _MOST_LANES)
    return lanes if plan.merged and lanes >= _LEAST_LANES else 1


def _microseconds(shape: Shape, speed: float) -> Costs:
    million_points, arithmetic = shape.words / 2e6, estimated_microseconds(shape)
    move = _MOVE * million_points * shape.type.point_bytes
    return Costs(
        factor=arithmetic + move + speed * _PRODUCT_RAMP,
        move=move,
        launches=speed * _PRODUCT_LAUNCHES,
        lane=arithmetic + 2 * move,
        butterfly=sum(_BUTTERFLY[each.name] * million_points * each.point_bytes for each in shape.type.channels),
    )
