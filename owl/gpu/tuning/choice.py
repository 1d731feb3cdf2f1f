"""Settings known to be good, in the form that the store and the shipped file share: the values of three flags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import Shape
from owl.gpu.tuning.use import CARRY, KernelOptions, parse_use, spell_use


@dataclass(frozen=True)
class Choice:
    shape: Shape | None = None
    options: KernelOptions = field(default_factory=dict)
    effort: float = 0.0  # the seconds of search that it stands for

    def __or__(self, over: "Choice") -> "Choice":
        return Choice(over.shape or self.shape, {**self.options, **over.options}, max(self.effort, over.effort))


def read_choice(entry: Mapping[str, Any], effort: float) -> Choice:
    shape = parse_fft(entry["fft"]).shape if "fft" in entry else None
    use = re.sub(r"\bPAD\b", "LOCAL_PAD", entry.get("use", ""))  # its name in owl 0.1.0
    return Choice(shape, parse_use([use]).options(entry.get("carry")), effort)


def entry_of(plan: Plan) -> dict[str, str]:
    return {"fft": str(plan.shape), "carry": CARRY.text(plan.variant), "use": spell_use(plan.variant)}
