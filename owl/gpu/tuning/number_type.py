"""Which is faster for an exponent on a card that has both: FP64 or the integer transform."""

import logging
import math
from collections.abc import Callable

from owl.errors import DeviceError, OutOfMemoryError
from owl.gpu.fft.shapes import TYPE_NAMES, FftChoice, choose_shape
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import FP64_FILES, NTT_FILES
from owl.gpu.tuning import shipped, store
from owl.gpu.tuning.rates import fp64_cost
from owl.gpu.tuning.tuner import MIN_SQUARINGS, QUICK_RUNS, Tuner, timing_of
from owl.gpu.tuning.use import KernelOptions, spell_forms

# By the count of their instructions, the two draw level where an FP64 multiply-add costs about two integer ones.
SLOW_FP64 = 3.0
WORTH_SECONDS = 1800.0  # of a task, for it to pay for a second build

log = logging.getLogger(__name__)


def prefers_ntt(
    device: Device, exponent: int, squarings: float, given: KernelOptions, start: Callable[[bool], Tuner]
) -> bool:
    """By what has been measured at these sizes, here or for the card. Otherwise a task with enough squarings times
    both, and a shorter one goes by the rates of the device's arithmetic. `start` gives the kernels of a type."""
    shapes = [choose_shape(exponent, FftChoice(ntt=ntt)) for ntt in (False, True)]
    key = store.key_for(
        "type", device, FP64_FILES + NTT_FILES, " or ".join(shape.size for shape in shapes), spell_forms(given)
    )
    stored = store.read(key, lambda entry: TYPE_NAMES[entry["faster"]])
    if (known := shipped.prefers_ntt(device.name) if stored is None else stored) is not None:
        return known
    guess = fp64_cost(device) > SLOW_FP64
    if squarings < MIN_SQUARINGS:
        return guess
    try:
        paces = {guess: _pace(exponent, start, guess)}
        if paces[guess] * squarings < WORTH_SECONDS:
            return guess
        log.info(f"{exponent} times both number types on this device")
        paces[not guess] = _pace(exponent, start, not guess)
    except OutOfMemoryError:  # that says nothing of a later run
        return guess
    ntt = paces[True] < paces[False]
    for shape in shapes:
        if math.isfinite(pace := paces[shape.ntt]):
            log.info(f"{exponent} {shape.number_type} at {shape.size}: {pace * 1e6:.1f} us")
    if all(map(math.isfinite, paces.values())):
        store.write(key, {"faster": shapes[ntt].type_name})
    return ntt


def _pace(exponent: int, start: Callable[[bool], Tuner], ntt: bool) -> float:
    try:
        tuner = start(ntt)
        return timing_of(tuner.space, tuner.best, QUICK_RUNS, tuner.stop).pace
    except OutOfMemoryError:
        raise
    except DeviceError as error:
        log.info(f"{exponent} passes over the {'integer' if ntt else 'FP64'} transform: {error}")
        return math.inf
