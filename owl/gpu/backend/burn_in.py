"""The cases that -selftest goes through."""

import random
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count

from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.backend.measuring import errors_name_plan
from owl.gpu.fft import sources
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.plan import Plan
from owl.gpu.tuning import timing
from owl.gpu.tuning.search import LOOK_AHEAD
from owl.gpu.tuning.use import OPTIONS, spell_plan


@dataclass(frozen=True)
class Case:
    factory: GpuEngineFactory
    plan: Plan

    @property
    def exponent(self) -> int:
        return self.plan.exponent

    @property
    def flags(self) -> str:
        return spell_plan(self.plan)

    def run(self, seconds: float, seed: int) -> int:
        """Square for about so long, and return the number of squarings. Raises DeviceError if any was wrong."""
        device, stop = self.factory.device, self.factory.stop
        with errors_name_plan(device, self.plan), closing(GpuEngine(device, self.plan, self.factory.profile)) as engine:
            return timing.measure(engine, round(seconds / timing.RUN_SECONDS), stop, seed).squarings


def cases(factory: GpuEngineFactory, exponents: Sequence[int], endless: bool) -> Iterator[Case]:
    """Yield one round of cases, or rounds without end. The kernels of the next few are being built meanwhile."""
    upcoming = deque[Case]()
    for plan in _plans(factory, exponents, endless):
        sources.prepare_plans(factory.device, [plan])
        upcoming.append(Case(factory, plan))
        if len(upcoming) > LOOK_AHEAD:
            yield upcoming.popleft()
    yield from upcoming


def _plans(factory: GpuEngineFactory, exponents: Sequence[int], endless: bool) -> Iterator[Plan]:
    """Yield the plans of the cases. A round has the plan that a task would take at each exponent, in each number type,
    and then a few in which each option takes each of its values, as far as the user and the device allow. Every round
    combines the values anew."""
    spaces = [factory.space(exponent, number_type=each) for exponent in exponents for each in factory.allowed_types]
    for seed in count() if endless else [0]:
        yield from (factory.plans(space)[0] for space in spaces)
        rng = random.Random(seed)
        values = {option.field: option.candidates(factory.device.is_gpu) for option in OPTIONS}
        shuffled = {field: rng.sample(some, len(some)) for field, some in values.items()}
        for case in range(max(map(len, values.values()))):
            space = spaces[(seed + case) % len(spaces)]
            plan = space.plan({field: some[case % len(some)] for field, some in shuffled.items()})
            if space.obstacle(plan) is None:
                yield plan
