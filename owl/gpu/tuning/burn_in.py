"""The plans that -selftest goes through."""

import random
from collections.abc import Iterator, Sequence
from itertools import count

from owl.gpu.backend.engine_factory import GpuFactory
from owl.gpu.fft.variant import Plan
from owl.gpu.tuning.use import KNOBS


def rounds(source: GpuFactory, exponents: Sequence[int], endless: bool) -> Iterator[Plan]:
    """A round has the plan that a task would take at each exponent, in either number type, and then a few in which
    each flag takes each of its values, as far as the user and the device allow. Every round combines them anew."""
    spaces = [typed.space(exponent) for exponent in exponents for typed in source.by_type()]
    for seed in count() if endless else [0]:
        yield from (source.plans(space)[0] for space in spaces)
        rng = random.Random(seed)
        values = {knob.field: knob.candidates(source.device.is_gpu) for knob in KNOBS}
        shuffled = {field: rng.sample(some, len(some)) for field, some in values.items()}
        for case in range(max(map(len, values.values()))):
            space = spaces[(seed + case) % len(spaces)]
            plan = space.plan({field: some[case % len(some)] for field, some in shuffled.items()})
            if space.obstacle(plan) is None:
                yield plan
