"""Times an engine's squarings, and checks every one that it times."""

from dataclasses import dataclass
from functools import partial
from statistics import median, quantiles

from owl.arithmetic.engine import Register
from owl.arithmetic.exact import divide
from owl.arithmetic.iteration_time import estimate_iteration_time
from owl.errors import DeviceError
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.selftest import dense_fraction, gives_known_answer
from owl.gpu.opencl import builders
from owl.stop import Stop
from owl.throttle import uninterrupted

RUN_SECONDS = 0.1
_QUICK_SECONDS = 0.01


@dataclass(frozen=True)
class Timing:
    seconds: float  # for one squaring: the median of the runs
    spread: float  # the range of the middle half of the runs, as a share of that
    squarings: int = 0


def quick_iteration_time(engine: GpuEngine, scratch: Register) -> float:
    builders.wait_until_started()
    return estimate_iteration_time(partial(engine.time_squarings, scratch), _QUICK_SECONDS)


@uninterrupted()
def measure(engine: GpuEngine, runs: int, stop: Stop, seed: int = 0) -> Timing:
    """Time about `runs` short runs, of which the first is warm-up. They square x and 1 / x in turn, whose product
    must still be 1 at the end. Raises DeviceError on any wrong answer."""
    if not gives_known_answer(engine, seed, engine.plan.features):
        raise DeviceError("wrong answer in the short check")
    x, a, b = dense_fraction(engine.exponent, seed)
    r, inverse = engine.register(x), engine.register(divide(b, a, engine.exponent))
    scratch = engine.register()
    engine.copy(scratch, r)
    # At least two, so that the carry between squarings runs.
    times = max(2, round(RUN_SECONDS / quick_iteration_time(engine, scratch)))
    seconds = []
    for register in [r, inverse] * max(2, runs // 2):
        stop.raise_if_requested()
        seconds.append(engine.time_squarings(register, times) / times)
    engine.multiply(r, inverse)
    product, health = engine.read(r), engine.health()
    if not health.is_good or product != 1:
        cause = "wrong answer" if product != 1 or health.checksum_failed else "too much round-off"
        raise DeviceError(f"{cause} after {times * len(seconds)} squarings (round-off {health.roundoff:.2f})")
    low, _, high = quantiles(seconds[1:], method="inclusive")
    return Timing(middle := median(seconds[1:]), (high - low) / middle, times * len(seconds))
