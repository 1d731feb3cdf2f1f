"""Finds the fastest number type for an exponent on a card: from what is known, by timing, or by an estimate."""

import logging
import math
from collections.abc import Callable, Sequence

from owl.errors import DeviceError, OutOfMemoryError
from owl.gpu.fft.fft_flag import FftChoice, choose_shape
from owl.gpu.fft.number_types import BY_NAME, FP64, M31_M61, NumberType
from owl.gpu.fft.shapes import Shape
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning import estimate, shipped, store
from owl.gpu.tuning.rates import SLOW_FP64_COST, fp64_cost
from owl.gpu.tuning.tuner import MIN_SQUARINGS, QUICK_RUNS, Tuner, timing_of

SECONDS_A_BUILD = 1800.0  # a task times one more type for each such span of its length

log = logging.getLogger(__name__)


def rank_types(
    device: Device,
    exponent: int,
    number_types: Sequence[NumberType],
    squarings: float,
    given: str,
    start: Callable[[NumberType], Tuner],
    prepare: Callable[[NumberType], None],
) -> list[NumberType]:
    """Return the types, the fastest first, for a task of this many squarings.

    The first is what has been measured at these sizes, here or for the card. Otherwise a long task times as many types
    as it can pay for, and a short one goes by the estimate. `start` builds a type's kernels, with the `given` options,
    and `prepare` begins that in the background."""
    has_fp64 = any(each.needs_fp64 for each in number_types)
    shapes = estimate.ranked(
        device.name, exponent, number_types, _fp64_cost(device, exponent, given) if has_fp64 else 1.0
    )
    ranking = [shape.type for shape in shapes]
    sizes = ", ".join(sorted(f"{shape.type.name}:{shape.size}" for shape in shapes))
    key = store.key_for("type", device, store.files_of(*number_types), sizes, given)
    stored = store.read(key, lambda entry: (BY_NAME[entry["faster"]], int(entry.get("timed", len(shapes)))))
    best, timed = stored or (shipped.fastest_type(device.name, exponent), len(shapes))
    if best in ranking:
        shapes.sort(key=lambda shape: shape.type != best)
    else:
        timed = 0
    if timed < len(shapes) and squarings >= MIN_SQUARINGS:
        times = _time_types(exponent, shapes, squarings, timed, start, prepare)
        shapes.sort(key=lambda shape: (times.get(shape) == math.inf, times.get(shape, math.inf)))
        if len(times) > 1 and all(map(math.isfinite, times.values())):
            store.write(key, {"faster": shapes[0].type.name, "timed": len(times)})
    return [shape.type for shape in shapes]


def _time_types(
    exponent: int,
    shapes: list[Shape],
    squarings: float,
    timed_before: int,
    start: Callable[[NumberType], Tuner],
    prepare: Callable[[NumberType], None],
) -> dict[Shape, float]:
    """Return the time of a squaring for as many of the shapes as the task pays for, if that is more than were timed
    before, and else only for the first. Kernels that fail take infinity."""
    try:
        times = {shapes[0]: _iteration_time(exponent, shapes[0].type, start)}
        count = 1 + int(min(len(shapes) - 1, times[shapes[0]] * squarings / SECONDS_A_BUILD))
        if count <= max(1, timed_before):
            return times
        log.info(f"{exponent} times {count} number types on this device")
        for shape in shapes[1:count]:
            prepare(shape.type)
        times |= {shape: _iteration_time(exponent, shape.type, start) for shape in shapes[1:count]}
    except OutOfMemoryError:  # that says nothing of a later run
        return {}
    for shape, seconds in times.items():
        if math.isfinite(seconds):
            log.info(f"{exponent} {shape.type.label} at {shape.size}: {seconds * 1e6:.1f} us")
    return times


def _iteration_time(exponent: int, number_type: NumberType, start: Callable[[NumberType], Tuner]) -> float:
    try:
        tuner = start(number_type)
        return timing_of(tuner.space, tuner.best, QUICK_RUNS, tuner.stop).seconds
    except OutOfMemoryError:
        raise
    except DeviceError as error:
        log.info(f"{exponent} passes over {number_type.label}: {error}")
        return math.inf


def _fp64_cost(device: Device, exponent: int, given: str) -> float:
    """Return the device's cost of FP64. If owl 0.1.0 has timed its two types at this exponent's sizes, its outcome
    counts for more than the rates of two small loops."""
    sizes = " or ".join(choose_shape(exponent, FftChoice(types=(each,))).size for each in (FP64, M31_M61))
    key = store.key_for("type", device, (), sizes, given, released="type")
    faster = store.read(key, lambda entry: BY_NAME[entry["faster"]])
    if faster is None:
        return fp64_cost(device)
    return min(fp64_cost(device), 1.0) if faster == FP64 else max(fp64_cost(device), SLOW_FP64_COST)
