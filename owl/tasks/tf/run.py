"""Takes each goal from its checkpoint to its result."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from owl.arithmetic.searcher import LEAST_EXPONENT, SearcherFactory, level
from owl.gimps.assignments import TfAssignment
from owl.gimps.results import TfResult
from owl.stop import Stop
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.events import Notice, Progress, Report
from owl.tasks.formatting import duration, error_suffix, percent
from owl.tasks.tf.goals import LIVE_CLASSES, Goal, Place, ghz_days, goals
from owl.tasks.tf.split import prime_factors
from owl.tasks.tf.sweep import sweep

SAVE_SECONDS = 30.0
LINE_SECONDS = 60.0
FIRST_LINE_SECONDS = 5.0
UNITS = 1000  # of progress, in a class
_DAY = 86400  # seconds

AfterFactor = Literal["class", "level", "never"]

clock = time.monotonic


@dataclass(frozen=True)
class TfOptions:
    after_factor: AfterFactor = "level"  # what is finished before the work ends, once there is a new factor


def run_tf(
    assignment: TfAssignment, options: TfOptions, source: SearcherFactory, folder: Path, report: Report, stop: Stop
) -> Generator[TfResult, None, None]:
    """A result for each level, or one for a span of k."""
    known = math.prod(assignment.factors)
    for goal in goals(assignment):
        search = _Search(goal, known, options, source, Checkpointer(goal.checkpoints(folder), report, stop), report)
        result = search.outright() if goal.exponent < LEAST_EXPONENT else search.run()
        yield result
        if result.factors and options.after_factor != "never":
            return
        known *= math.prod(result.factors)


def clean_up(folder: Path, assignment: TfAssignment) -> None:
    """For when the result of its first goal is on record."""
    goals(assignment)[0].checkpoints(folder).remove()


def saved_progress(folder: Path, assignment: TfAssignment) -> Progress | None:
    """How far its first goal has come, by the newest checkpoint."""
    goal = goals(assignment)[0]
    place = goal.checkpoints(folder).newest()
    if place is None or place.bits > goal.bit_hi:
        return None
    return _progress(place, place.classes)


def _progress(place: Place, done: float) -> Progress:
    return Progress(_stage(place.bits), int(done * UNITS), LIVE_CLASSES * UNITS, place.pace / UNITS, place.errors)


def progress_notice(place: Place, done: float, credit: float) -> Notice:
    """Return the log line for `done` classes of a level that earns `credit` GHz-days."""
    share = f"class {int(done):3}/{LIVE_CLASSES} {percent(int(done * UNITS), LIVE_CLASSES * UNITS)}"
    rate = f"{place.pace:.3f} s/class, {credit * _DAY / (LIVE_CLASSES * place.pace):.1f} GHz-d/day"
    eta = duration((LIVE_CLASSES - done) * place.pace)
    return Notice(f"{_stage(place.bits)} {share}; {rate}; ETA {eta}{error_suffix(place.errors)}")


def _stage(bits: int) -> str:
    return f"TF {bits - 1}-{bits}"


@dataclass
class _Search:
    goal: Goal
    known: int  # the product of the factors that are not news
    options: TfOptions
    source: SearcherFactory
    checkpointer: Checkpointer[Place]
    report: Report

    def outright(self) -> TfResult:
        """M is so small that the host factors it whole."""
        exponent = self.goal.exponent
        factors = prime_factors(2**exponent - 1, exponent) - {2**exponent - 1}
        inside = sorted(factor for factor in factors if factor // (2 * exponent) in self.goal.span)
        return self._result(Place(self.goal.bit_hi + 1, factors=tuple(inside)))

    def run(self) -> TfResult:
        place = self.checkpointer.resume() or Place(self.goal.first_bits)
        while place.bits <= self.goal.bit_hi and not self._is_cut_short(place):
            self.checkpointer.check_stop()
            place = self._level(place)
        return self._result(place)

    def _level(self, place: Place) -> Place:
        """Ends at the next level, or where it is cut short or asked to stop. That place is saved."""
        exponent, bits, span = self.goal.exponent, place.bits, self.goal.part(place.bits)
        whole = level(exponent, bits)
        credit = ghz_days(exponent, bits - 1, bits) * (span.stop - span.start) / (whole.stop - whole.start)
        savefile, self.checkpointer.loaded = self.checkpointer.loaded, None
        start = f"resumes at class {place.classes}/{LIVE_CLASSES}, from {savefile}" if savefile else "begins"
        self.report(Notice(f"{_stage(bits)} {start}: k from {span.start} to {span.stop - 1}, {credit:,.2f} GHz-days"))
        save_due, line_due = clock() + SAVE_SECONDS, None
        with closing(sweep(exponent, span, place, self.source, self.report)) as steps:
            for step in steps:
                found = {f: q for q in step.divisors for f in prime_factors(q, exponent) if f not in place.factors}
                place = replace(step.place, factors=(*place.factors, *found))
                if place.classes == LIVE_CLASSES:
                    place = place.next_level()
                is_last = place.bits > bits or self._is_cut_short(place) or self.checkpointer.stop.requested
                if is_last or found or clock() >= save_due:
                    self.checkpointer.save(place, step.place.classes)
                    save_due = clock() + SAVE_SECONDS
                for factor in sorted(found.keys() & self._news(place)):
                    within = f", which divides the candidate {found[factor]}" if found[factor] > factor else ""
                    self.report(Notice(f"TF finds the factor {factor}, k = {factor // (2 * exponent)}{within}"))
                self.report(_progress(step.place, step.done))
                if is_last:
                    return place
                line_due = line_due or clock() + FIRST_LINE_SECONDS  # the first pieces are too short to tell the pace
                if clock() >= line_due:
                    self.report(progress_notice(place, step.done, credit))
                    line_due = clock() + LINE_SECONDS
        return place.next_level()  # it holds no candidate

    def _news(self, place: Place) -> tuple[int, ...]:
        return tuple(sorted(factor for factor in place.factors if self.known % factor))

    def _is_cut_short(self, place: Place) -> bool:
        return self.options.after_factor == "class" and not place.within and bool(self._news(place))

    def _result(self, place: Place) -> TfResult:
        goal = self.goal
        is_complete = goal.is_whole and place.bits > goal.bit_hi
        return TfResult(goal.exponent, goal.bit_lo, goal.bit_hi, is_complete, self._news(place))
