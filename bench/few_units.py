"""Times the sizes of a number type on only some of Hopper's multiprocessors, with the settings that owl starts from on
a GeForce that has so many. Prints how much more a word costs in each size than in the next power of two.

An idle kernel holds the other multiprocessors, by taking all of their local memory. The caches and the memory are still
Hopper's, so this shows only what a GeForce's arithmetic would allow."""

import time
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyopencl as cl
import typer

from bench.offline import UNITS, starting_plan
from bench.sizes import exponent_for, print_table, shapes_of
from owl.gpu.fft import sources
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.plan import Defines, Plan
from owl.gpu.fft.selftest import gives_known_answer
from owl.gpu.fft.shapes import Shape
from owl.gpu.opencl.devices import Device, choose_device

FEW, MANY = 2, 42  # squarings. Runs of hundreds of launches have stalled until the idle kernel ended
RUNS = 3

# `flags` holds whether it is to end, how many groups have started, whether it ended by itself, and a zero.
_HOLD = """
kernel void hold(volatile global uint *flags) {
  volatile local uchar all[227 * 1024 - 32];
  all[flags[3]] = 0;
  atomic_inc(flags + 1);
  for (uint naps = 0; !flags[0] && naps < 50000; ++naps) __asm__ volatile("nanosleep.u32 20000;");
  if (!flags[0]) flags[2] = 1 + all[flags[3]];
}
"""


@dataclass(frozen=True)
class PlanForFewUnits(Plan):
    units: int = UNITS

    @property
    def height_defines(self) -> Defines:
        return super().height_defines | {"COMPUTE_UNITS": self.units}


class FewUnits:
    """Times engines while all but `units` of the device's multiprocessors are held."""

    def __init__(self, device: Device, units: int) -> None:
        self._device, self._held = device, device.handle.max_compute_units - units
        self._hold = cl.Kernel(cl.Program(device.context, _HOLD).build(), "hold")
        self._holding, self._signals, self._work = (cl.CommandQueue(device.context) for _ in range(3))
        self._flags = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, 16)

    def microseconds(self, plan: Plan) -> float:
        with closing(GpuEngine(self._device, plan)) as engine:
            if not gives_known_answer(engine):
                raise SystemExit(f"{plan.shape} gave a wrong answer")
            engine.passes.stream.queue = self._work  # a queue of its own might share the idle kernel's channel
            few, many = (min(self._seconds(engine, times) for _ in range(RUNS)) for times in (FEW, MANY))
        return 1e6 * (many - few) / (MANY - FEW)

    def _seconds(self, engine: GpuEngine, squarings: int) -> float:
        x, flags = engine.register(3), np.zeros(4, np.uint32)
        engine.health()  # waits for the engine
        cl.enqueue_copy(self._signals, self._flags, flags)
        self._hold(self._holding, (self._held,), (1,), self._flags)
        self._holding.flush()
        time.sleep(0.002)
        start = time.perf_counter()
        engine.square(x, squarings)
        self._work.finish()
        seconds = time.perf_counter() - start
        cl.enqueue_copy(self._signals, self._flags, np.ones(1, np.uint32))
        self._holding.finish()
        cl.enqueue_copy(self._signals, flags, self._flags)
        if flags[1] != self._held or flags[2]:
            raise SystemExit("the idle kernel did not run beside the squarings")
        return seconds


def plan_for(shape: Shape, target: str, units: int) -> Plan:
    """Return what owl would start from at the size of a usual shape."""
    plan = starting_plan(target, exponent_for(shape), str(shape), "", units, shape_is_given=False)
    return PlanForFewUnits(**vars(plan), units=units)


def main(
    fft: Annotated[list[str], typer.Argument(help="Number types, or nofp64.")],
    units: Annotated[int, typer.Option(help="The multiprocessors that work.")] = UNITS,
    target: Annotated[str, typer.Option(help="The series of GeForce, as in bench.offline.")] = "sm_86",
    least: Annotated[float, typer.Option(help="The least size, in M words.")] = 2,
    most: Annotated[float, typer.Option(help="The greatest power of two, in M words.")] = 8,
) -> None:
    device = choose_device(None)
    few_units, plans = FewUnits(device, units), [plan_for(each, target, units) for each in shapes_of(fft, least, most)]
    sources.prepare_plans(device, plans)
    for program in (program for plan in plans for program in sources.programs_of(plan)):
        sources.build(device, *program)  # all first, as a builder at work would spoil a timing
    print_table(
        f"{units} multiprocessors of {device.name}", {plan.shape: few_units.microseconds(plan) for plan in plans}
    )


if __name__ == "__main__":
    typer.run(main)
