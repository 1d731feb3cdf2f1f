"""The device's side of -tune and -bench."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from owl.errors import DeviceError
from owl.gpu.backend import speeds
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.plan import Plan
from owl.gpu.opencl.devices import Device
from owl.gpu.tuning.choice import entry_of
from owl.gpu.tuning.timing import measure
from owl.gpu.tuning.use import spell_plan
from owl.stop import Stopped

BENCH_RUNS = 10


def tune(factory: GpuEngineFactory, exponent: int) -> tuple[str, str]:
    """Time every number type and tune the fastest, until done or stopped. Return its size, and its best flags."""
    factory.choose_type(exponent, math.inf)
    tuner = factory.tuner(exponent)
    with suppress(Stopped):
        tuner.tune_thoroughly()
    return tuner.space.shape.size, spell_plan(tuner.best)


def bench(factory: GpuEngineFactory, exponent: int) -> dict[str, Any]:
    """Time the kernels that a whole test of the exponent would get, and return the row that -bench -json prints."""
    factory.choose_type(exponent, squarings=exponent)
    with closing(factory(exponent)) as engine, errors_name_plan(factory.device, engine.plan):
        timing, shape = measure(engine, BENCH_RUNS, factory.stop), engine.plan.shape
    speeds.keep(factory.device.name, 1, speeds.Measurements({exponent: timing.seconds}, 0, factory.device.memory.cap))
    about = {"exponent": exponent, "type": shape.type.name, "size": shape.size, "words": shape.words}
    return about | {"us": round(timing.seconds * 1e6, 2), "spread": round(timing.spread, 4)} | entry_of(engine.plan)


@contextmanager
def errors_name_plan(device: Device, plan: Plan) -> Iterator[None]:
    """Add the device and the plan's flags to any DeviceError."""
    try:
        yield
    except DeviceError as error:
        culprit = f"{device.name} fails at {plan.exponent} with {spell_plan(plan)}"
        raise DeviceError(f"{culprit}: {error}; try lower clocks or another driver") from error
