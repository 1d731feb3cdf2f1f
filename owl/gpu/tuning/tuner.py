"""Decides when to tune and for how long, runs the search on the device, and logs and stores what it finds."""

import logging
import math
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from owl.errors import DeviceError
from owl.gpu.fft import sources
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.plan import Plan
from owl.gpu.tuning import shipped, store
from owl.gpu.tuning.bar import tuning_bar
from owl.gpu.tuning.choice import Choice
from owl.gpu.tuning.families import families
from owl.gpu.tuning.search import Trial, search, within
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.timing import RUN_SECONDS, Timing, measure, quick_iteration_time
from owl.gpu.tuning.use import OPTIONS, spell_options, spell_plan
from owl.stop import Stop, Stopped
from owl.throttle import working_clock

MAX_SECONDS = 60.0
MAX_SHARE = 0.01  # of the task
MIN_SECONDS = 15.0  # less is too little for a build and two trials
MIN_SQUARINGS = 100_000  # a task with fewer is not even timed
QUICK_RUNS, THOROUGH_RUNS = 6, 20

log = logging.getLogger(__name__)
clock = working_clock


def known_choice(space: Space) -> Choice:
    """Return the card's shipped settings, overruled by what tuning has stored for these flags or else for none."""
    stored = store.load(space) or store.load(replace(space, shape_is_given=False, given={}))
    if stored and any(option.field not in stored.options for option in OPTIONS):
        stored = replace(stored, effort=0)  # its search did not know all options, so it is only the start of the next
    return shipped.look_up(space.device.name, space.shape, space.allows) | (stored or Choice())


def iteration_time_of(space: Space, plan: Plan) -> float:
    with closing(GpuEngine(space.device, plan)) as engine:
        return quick_iteration_time(engine, engine.register())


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
        """Whether a search could still be twice as long as the one that found `best`."""
        return 2 * self.effort < MAX_SECONDS

    def tune_before_task(self, squarings: int, check_seconds: float) -> None:
        """Tune if the task is long enough for twice the search so far. `check_seconds` is what `best` took
        to build and check."""
        if squarings < MIN_SQUARINGS:
            return
        began = clock()
        iteration_time = iteration_time_of(self.space, self.best)
        budget = min(MAX_SECONDS, MAX_SHARE * squarings * iteration_time)
        first_trial = check_seconds + QUICK_RUNS * max(RUN_SECONDS, 2 * iteration_time)
        if budget < max(MIN_SECONDS, 2 * self.effort, 2 * first_trial):
            return
        log.info(f"{self.space.exponent} tunes {self.space.shape.size} for this device, for at most {budget:.0f} s")
        try:
            self._run(QUICK_RUNS, budget - (clock() - began), check_seconds)
        except DeviceError as error:  # the task has its own checks, and recovers by itself
            log.info(f"{self.space.exponent} goes on untuned: {error}")

    def tune_thoroughly(self) -> None:
        self._run(THOROUGH_RUNS)

    def _run(self, runs: int, seconds: float | None = None, build_seconds: float = 0.0) -> None:
        space, start, began = self.space, self.best, clock()
        changes = families(space)
        prepare = partial(sources.prepare_plans, space.device)
        trials = search(start, changes, lambda plan: timing_of(space, plan, runs, self.stop), _as_built, prepare)
        baseline = None
        try:
            with tuning_bar(space.exponent, space.shape.size, sum(len(each.changes) for each in changes)) as bar:
                for trial in trials if seconds is None else within(seconds, trials, build_seconds, clock):
                    baseline = baseline or trial
                    log.debug(f"{space.exponent} {_describe(trial, baseline, self.best)}")
                    bar.advance(
                        _gain(trial, baseline) if trial.is_best else None, (clock() - began) / (seconds or math.inf)
                    )
                    if trial.is_best:
                        # Store it now, marked as a finished search. If a later trial crashes the driver, the next
                        # start does not repeat it.
                        self.best = trial.plan
                        store.save(space, self.best, seconds or MAX_SECONDS)
        except Stopped:
            if baseline:
                store.save(space, self.best, min(MAX_SECONDS, self.effort + clock() - began))
            raise


def _as_built(plan: Plan) -> object:
    """Return a value that is equal for two plans that give the same kernels."""
    return plan.shape, *plan.width_defines.items(), *plan.height_defines.items()


def _gain(trial: Trial[Plan], baseline: Trial[Plan]) -> float:
    assert isinstance(trial.outcome, Timing) and isinstance(baseline.outcome, Timing)
    return baseline.outcome.seconds / trial.outcome.seconds - 1


def _describe(trial: Trial[Plan], baseline: Trial[Plan], best: Plan) -> str:
    """Return a trial's log line, which names what it changes in the best plan before it."""
    plan, timing = trial.plan, trial.outcome
    changed = {field: value for field, value in vars(plan.variant).items() if value != getattr(best.variant, field)}
    changes = ", ".join(
        filter(None, [f"-fft {plan.shape}" if plan.shape != best.shape else "", spell_options(changed)])
    )
    if isinstance(timing, DeviceError):
        return f"tune: {changes} is rejected: {timing}"
    figures = f"{timing.seconds * 1e6:8.1f} us, spread {timing.spread:5.1%}, gain {_gain(trial, baseline):+6.1%}"
    if trial is baseline:
        return f"tune: {figures}  baseline: {spell_plan(plan)}"
    return f"tune: {figures}  {changes}{' is taken' if trial.is_best else ''}"
