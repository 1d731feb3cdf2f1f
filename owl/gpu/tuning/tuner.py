"""When to tune and for how long; what is known already; and a search on the device, logged and kept."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass, replace

from owl.errors import DeviceError
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.variant import Plan
from owl.gpu.tuning import shipped, store
from owl.gpu.tuning.choice import Choice
from owl.gpu.tuning.families import families
from owl.gpu.tuning.search import Trial, search, within
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.timing import RUN_SECONDS, Timing, measure, quick_pace
from owl.gpu.tuning.use import spell_forms, spell_plan
from owl.stop import Stop, Stopped

MAX_SECONDS = 60.0
MAX_SHARE = 0.01  # of the task
MIN_SECONDS = 15.0  # less is too little for a build and two trials
MIN_SQUARINGS = 100_000  # a task with fewer is not even timed
QUICK_RUNS, THOROUGH_RUNS = 6, 20

log = logging.getLogger(__name__)
clock = time.monotonic


def recall(space: Space) -> Choice:
    """What tuning has found here, with these flags or else with none, over what is shipped for the card."""
    stored = store.load(space) or store.load(replace(space, shape_is_given=False, given={}))
    return shipped.look_up(space.device.name, space.shape) | (stored or Choice())


def pace_of(space: Space, plan: Plan) -> float:
    with closing(GpuEngine(space.device, plan)) as engine:
        return quick_pace(engine, engine.register())


def timing_of(space: Space, plan: Plan, runs: int, stop: Stop) -> Timing:
    stop.raise_if_requested()
    with closing(GpuEngine(space.device, plan)) as engine:
        return measure(engine, runs, stop)


@dataclass
class Tuner:
    space: Space
    best: Plan  # it has passed its check
    effort: float  # the seconds of search that have led to it
    stop: Stop

    @property
    def is_wanted(self) -> bool:
        return 2 * self.effort < MAX_SECONDS

    def before_task(self, squarings: int, check_seconds: float) -> None:
        """Tunes if the task can pay for a far longer search than there has been. `check_seconds` is what `best` took
        to build and check."""
        if squarings < MIN_SQUARINGS:
            return
        began = clock()
        pace = pace_of(self.space, self.best)
        budget = min(MAX_SECONDS, MAX_SHARE * squarings * pace)
        first_trial = check_seconds + QUICK_RUNS * max(RUN_SECONDS, 2 * pace)
        if budget < max(MIN_SECONDS, 2 * self.effort, 2 * first_trial):
            return
        log.info(f"{self.space.exponent} tunes {self.space.shape.size} for this device, for at most {budget:.0f} s")
        try:
            self._run(QUICK_RUNS, budget - (clock() - began), check_seconds)
        except DeviceError as error:  # the task has its own checks, and its own cures
            log.info(f"{self.space.exponent} goes on untuned: {error}")

    def thoroughly(self) -> None:
        self._run(THOROUGH_RUNS)

    def _run(self, runs: int, seconds: float | None = None, build_seconds: float = 0.0) -> None:
        space, start, began = self.space, self.best, clock()
        trials = search(start, families(space), lambda plan: timing_of(space, plan, runs, self.stop), _as_built)
        baseline = None
        try:
            for trial in trials if seconds is None else within(seconds, trials, build_seconds, clock):
                baseline = baseline or trial
                log.info(f"{space.exponent} {_describe(trial, baseline, self.best)}")
                if trial.is_best:
                    # Kept at once and as if final, so that a variant that kills the driver is not met at every start.
                    self.best = trial.plan
                    store.save(space, self.best, seconds or MAX_SECONDS)
        except Stopped:
            if baseline:
                store.save(space, self.best, min(MAX_SECONDS, self.effort + clock() - began))
            raise


def _as_built(plan: Plan) -> Plan:
    """The same for two plans that give the same kernels."""
    keep_carries = plan.variant.keep_carries and not plan.shape.ntt
    variant = replace(plan.variant, merged_middle=plan.merged, keep_carries=keep_carries)
    if not variant.fused_carry:
        variant = replace(variant, keep_carries=False, prefetch_width=0, overlap=0)
    return replace(plan, variant=variant)


def _describe(trial: Trial[Plan], baseline: Trial[Plan], best: Plan) -> str:
    """A trial's line, which names what it changes in the best plan before it."""
    plan, timing = trial.plan, trial.outcome
    changed = {field: value for field, value in vars(plan.variant).items() if value != getattr(best.variant, field)}
    changes = ", ".join(filter(None, [f"-fft {plan.shape}" if plan.shape != best.shape else "", spell_forms(changed)]))
    if isinstance(timing, DeviceError):
        return f"tune: {changes} is rejected: {timing}"
    assert isinstance(baseline.outcome, Timing)
    gain = baseline.outcome.pace / timing.pace - 1
    figures = f"{timing.pace * 1e6:8.1f} us, spread {timing.spread:5.1%}, gain {gain:+6.1%}"
    if trial is baseline:
        return f"tune: {figures}  baseline: {spell_plan(plan)}"
    return f"tune: {figures}  {changes}{' is taken' if trial.is_best else ''}"
