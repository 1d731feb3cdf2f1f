"""Chooses the length of a block of squarings, and decides when to check, log and save."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from owl.arithmetic.engine import Engine, Register
from owl.arithmetic.iteration_time import estimate_iteration_time
from owl.gimps.savefiles import LlState, PrpState
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.checking.recovery import Recovery

MIN_BLOCK = 10
_BLOCKS = (1000, 500, 200, 100, 50, 20, MIN_BLOCK)  # PRPLL can take over a test with any of the first three
_MAX_BLOCK_SECONDS = 2.5  # a stop takes up to two blocks: the one under way, and its check
_TIMING_SECONDS, _TIMED_SQUARINGS = 0.25, 20

# Seconds between checks. The first two come early, so that a bad device shows at once and the user sees a speed.
_EARLY_SECONDS = (0.0, 10.0)
_STEADY_SECONDS = 150.0
_MIN_SECONDS = 30.0


@dataclass(frozen=True)
class Options:
    """The user's settings for a run of squarings: -iters, -block, -log and -shift."""

    iters: int | None = None  # pause after this many more squarings
    block: int | None = None  # for new work; a savefile may have its own
    check_every: int | None = None  # in squarings; with None, checks are spaced by time
    shift: int | None = None  # for a new test

    def goal(self, k: int, total: int) -> int:
        """Return the iteration at which a run that starts at k ends."""
        return total if self.iters is None else min(total, k + self.iters)

    def new_block(self, total: int, engine: Engine, scratch: Register) -> int:
        """Return the block length for a new run: that of -block, or else one that suits the engine's speed."""
        return self.block or choose_block(total, measure_iteration_time(engine, scratch), self.check_every)


@dataclass(frozen=True)
class IterationLimit:
    """The outcome of a run that -iters has ended before its last iteration."""

    k: int
    res64: int


@dataclass
class CheckIntervals:
    """Divides `total` squarings into intervals, each of which the task ends with a check."""

    stage: str
    total: int
    check_every: int | None
    recovery: Recovery[Any]
    report: events.Report
    stop: Stop
    checks_passed: int = 0

    def run(
        self,
        start: int,
        limit: int,
        block: int,
        square: Callable[[int, int], None],
        cut_short: Callable[[], bool] = lambda: False,
    ) -> tuple[int, float]:
        """Run one interval, and return the k reached and the seconds that a squaring took.

        It calls `square(k, times)` for each block from `start` on. It ends at `limit`, when a check is due, when a stop
        is requested, or when `cut_short()` is true."""
        began, k = time.perf_counter(), start
        while k < limit:
            before, k = k, min(limit, (k // block + 1) * block)
            square(before, k - before)
            seconds = time.perf_counter() - began
            self.report(events.Progress(self.stage, k, self.total, seconds / (k - start), self.recovery.errors))
            if self.stop.requested:
                self.report(events.STOPPING)
                break
            if cut_short() or self._check_is_due(before, k, seconds):
                break
        self.recovery.wait()
        return k, (time.perf_counter() - began) / (k - start)

    def _check_is_due(self, before: int, k: int, seconds: float) -> bool:
        if self.check_every:
            return k // self.check_every > before // self.check_every
        return seconds >= seconds_between_checks(self.checks_passed, self.recovery.failures)


def measure_iteration_time(engine: Engine, scratch: Register, max_squarings: int = 0) -> float:
    """Return the approximate seconds for one squaring. A higher `max_squarings` gives a better figure."""

    def seconds_for(times: int) -> float:
        start = time.perf_counter()
        engine.square(scratch, times)
        engine.health()  # waits for the engine
        return time.perf_counter() - start

    return estimate_iteration_time(seconds_for, _TIMING_SECONDS, max(max_squarings, _TIMED_SQUARINGS))


def seconds_so_far(state: PrpState | LlState, iteration_time: float, started: float) -> float:
    """Return the test's total running time, for its savefile. Work on from `state` began at the time `started`.

    AutoPrimeNet takes seconds / k for the speed. So if the savefile recorded no time, its squarings count at the
    present speed."""
    return (state.seconds or state.k * iteration_time) + time.perf_counter() - started


def choose_block(exponent: int, iteration_time: float, check_every: int | None) -> int:
    """Return the number of squarings in a block.

    Each block costs one product and each check costs one block, so blocks are long, up to sqrt(exponent)."""
    longest = min(exponent**0.5, _MAX_BLOCK_SECONDS / max(iteration_time, 1e-9), check_every or exponent)
    fitting = [block for block in _BLOCKS if block <= longest] or [MIN_BLOCK]
    # Prefer a somewhat shorter block that divides -log, so that log lines fall on its exact multiples.
    return next((block for block in fitting[:3] if (check_every or 0) % block == 0), fitting[0])


def seconds_between_checks(checks_passed: int, checks_failed: int) -> float:
    """Return the time until the next check. It shrinks with each failure, so that the next one loses less work."""
    if checks_passed < len(_EARLY_SECONDS):
        return _EARLY_SECONDS[checks_passed]
    return max(_STEADY_SECONDS / (1 + checks_failed), _MIN_SECONDS)
