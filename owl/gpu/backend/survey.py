"""The device's side of -report: finds a card's best settings, and writes them in the form of the shipped ones."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from glob import escape

from owl.gpu.backend import speeds
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.backend.measuring import BENCH_RUNS
from owl.gpu.fft.plan import Plan
from owl.gpu.tuning import tuner
from owl.gpu.tuning.choice import entry_of
from owl.gpu.tuning.timing import Timing
from owl.gpu.tuning.use import spell_options

NEARBY = 1.05  # the fastest number type is taken to hold for exponents within this ratio


@dataclass(frozen=True)
class Finding:
    """The best kernels for one exponent."""

    plan: Plan
    timing: Timing
    size: str  # under which owl looks settings up; the plan's own may be a larger one
    has_compared_types: bool


def find_best(factory: GpuEngineFactory, exponent: int) -> Finding:
    """Time every number type, tune the fastest as -tune does, and time the outcome."""
    factory.choose_type(exponent, math.inf)
    search = factory.tuner(exponent)
    search.tune_thoroughly()
    timing, device = tuner.timing_of(search.space, search.best, BENCH_RUNS, factory.stop), factory.device
    speeds.keep(device.name, 1, speeds.Measurements({exponent: timing.seconds}, 0, device.memory.cap))
    return Finding(search.best, timing, search.space.shape.size, device.is_gpu and factory.fft is None)


def fixed_options(factory: GpuEngineFactory) -> str:
    """Return the options of the kernels that the user has fixed, which the search leaves as they are."""
    return spell_options(factory.use.options(factory.carry))


def model_of(card: str) -> str:
    """Return the card's name without the list in brackets in which Mesa gives the computer's own build of Linux."""
    return re.sub(r" \([^()]*,.*\)$", "", card)


def as_shipped(card: str, findings: Sequence[Finding]) -> str:
    """Return the text of the card's file of shipped settings."""
    names = [card if model_of(card) == card else f"{escape(model_of(card))} (*"]
    times = [[each.plan.exponent, round(each.timing.seconds * 1e6, 1)] for each in findings]
    entries = [{"names": names, "speeds": times}, *({"names": names, **_entry(each)} for each in findings)]
    # These values are spelled alike in JSON and TOML.
    lines = ([f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()] for entry in entries)
    return "\n\n".join("\n".join(["[[card]]", *each]) for each in lines)


def _entry(finding: Finding) -> dict[str, object]:
    exponent, shape = finding.plan.exponent, finding.plan.shape
    entry: dict[str, object] = {"type": shape.type.name, "sizes": [finding.size], **entry_of(finding.plan)}
    if finding.has_compared_types:
        nearby = [round(exponent / NEARBY), max(exponent, min(round(exponent * NEARBY), shape.max_exponent))]
        entry |= {"faster": shape.type.name, "exponents": nearby}
    return entry
