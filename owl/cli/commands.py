"""The commands that look at the device instead of doing work: -tune, -bench and -selftest."""

import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TextIO

from gmpy2 import prev_prime
from rich import box
from rich.console import Console
from rich.table import Column, Table

from owl import __version__
from owl.arithmetic.engine import MAX_EXPONENT
from owl.errors import DeviceError, OwlError
from owl.gimps.assignments import PrpAssignment, TfAssignment
from owl.gpu.backend.engine_factory import GpuFactory
from owl.gpu.backend.engines import open_source
from owl.gpu.backend.searcher_factory import GpuSearchers
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.shapes import MIN_EXPONENT, FftChoice, choose_shape, parse_fft
from owl.gpu.fft.variant import Plan
from owl.gpu.tuning.burn_in import rounds
from owl.gpu.tuning.choice import entry_of
from owl.gpu.tuning.timing import RUN_SECONDS, Timing, measure
from owl.gpu.tuning.use import spell_plan
from owl.settings import Settings
from owl.stop import Stop, Stopped
from owl.tasks.kinds import Kinds

EXPONENTS = {
    "tune": (148777061,),  # where first tests are
    "bench": (
        *(10100009, 20300003, 37000039, 57900001, 77900051, 89796247),
        *(111000007, 136279841, 148777061, 160000003, 250000013, 332200007),
    ),
    "selftest": (1300021, 10100009, 77900051, 148777061, 332200007),
}

BENCH_RUNS = 10
# Of a case. A burn-in's are long, so that the device spends little of its time waiting for builds.
SELFTEST_SECONDS, BURN_IN_SECONDS = 1.0, 20.0

log = logging.getLogger(__name__)


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    """Tables and JSON go to `out`; all else is logged."""
    assert settings.command
    if settings.tf is not None and isinstance(levels := Kinds(settings).from_flags(), TfAssignment):
        GpuSearchers(open_source(settings, stop).device, stop).tune(levels.exponent, levels.bit_hi)
        return
    exponents: tuple[int, ...] = EXPONENTS[settings.command]
    if settings.prp is not None:
        exponents = (PrpAssignment(settings.prp).exponent,)
        if settings.prp <= MIN_EXPONENT:
            raise OwlError(f"-{settings.command} needs an exponent above {MIN_EXPONENT}, as smaller ones use no FFT")
    elif settings.fft and (shape := parse_fft(settings.fft).shape):
        exponents = (int(prev_prime(min(MAX_EXPONENT, shape.max_exponent * 99 // 100))),)
        if settings.fft.count(":") < 2 and choose_shape(exponents[0], FftChoice(ntt=shape.ntt)) == shape:
            settings = replace(settings, fft=shape.type_name)  # the size has done its job, and leaves the shape open
    commands = _Commands(open_source(settings, stop), exponents, stop, out)
    match settings.command:
        case "tune":
            commands.tune()
        case "bench":
            commands.bench(settings.json)
        case "selftest":
            commands.selftest(settings.selftest or None)


@dataclass(frozen=True)
class _Commands:
    source: GpuFactory
    exponents: tuple[int, ...]
    stop: Stop
    out: TextIO

    def tune(self) -> None:
        self.source.choose_type(self.exponents[0], math.inf)
        tuner = self.source.tuner(self.exponents[0])
        with suppress(Stopped):
            tuner.thoroughly()
        outcome = "Stopped. The best so far" if self.stop.requested else "The best"
        log.info(f"{outcome} for {tuner.space.shape.size} on {self.source.device.name}:")
        log.info(spell_plan(tuner.best))

    def bench(self, as_json: bool) -> None:
        rows = []
        try:
            with suppress(Stopped):
                for exponent in self.exponents:
                    self.stop.raise_if_requested()
                    self.source.choose_type(exponent, math.inf)  # as for a whole test
                    with closing(self.source(exponent)) as engine, self._blaming(engine.plan):
                        rows.append(_row(engine, measure(engine, BENCH_RUNS, self.stop)))
        finally:  # a size that the device cannot hold does not cost the figures before it
            if as_json:
                device = self.source.device
                about = {"owl": __version__, "device": device.name, "driver": device.handle.driver_version}
                print(json.dumps(about | {"timings": rows}, indent=2), file=self.out)
            elif rows:
                Console(file=self.out).print(_table(rows))

    def selftest(self, seconds: float | None) -> None:
        """Without a time, one round."""
        began, passed, squarings = time.monotonic(), 0, 0
        deadline = began + (seconds or math.inf)
        with suppress(Stopped):
            for plan in rounds(self.source, self.exponents, endless=seconds is not None):
                self.stop.raise_if_requested()
                left = deadline - time.monotonic()
                if passed and left <= 0:
                    break
                case_seconds = min(BURN_IN_SECONDS, seconds / 10, left) if seconds else SELFTEST_SECONDS
                with self._blaming(plan), closing(GpuEngine(self.source.device, plan, self.source.profile)) as engine:
                    timing = measure(engine, round(case_seconds / RUN_SECONDS), self.stop, seed=passed)
                passed, squarings = passed + 1, squarings + timing.squarings
                log.info(f"{plan.exponent} passes {timing.squarings} squarings with {spell_plan(plan)}")
        outcome = "stopped" if self.stop.requested else "passed"
        log.info(
            f"Self-test {outcome}: no wrong answer in {passed} cases, {squarings} squarings "
            f"and {time.monotonic() - began:.0f} s"
        )

    @contextmanager
    def _blaming(self, plan: Plan) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            culprit = f"{self.source.device.name} fails at {plan.exponent} with {spell_plan(plan)}"
            raise DeviceError(f"{culprit}: {error}; try lower clocks or another driver") from error


def _row(engine: GpuEngine, timing: Timing) -> dict[str, Any]:
    shape = engine.plan.shape
    figures = {"us": round(timing.pace * 1e6, 2), "spread": round(timing.spread, 4)}
    about = {"exponent": engine.exponent, "type": shape.type_name, "size": shape.size, "words": engine.words}
    return about | figures | entry_of(engine.plan)


def _table(rows: list[dict[str, Any]]) -> Table:
    headers = "Exponent", "FFT", "Shape", "Bits a word", "us/it", "Spread"
    table = Table(*(Column(header, justify="right") for header in headers), box=box.MARKDOWN, show_edge=False)
    for row in rows:
        bits = row["exponent"] / row["words"]
        table.add_row(
            str(row["exponent"]), row["size"], row["fft"], f"{bits:.2f}", f"{row['us']:.1f}", f"{row['spread']:.1%}"
        )
    return table
