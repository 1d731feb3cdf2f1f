"""Runs a trial-factoring assignment: resumes each goal, searches it, saves its progress and yields its result."""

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
from owl.hours import on_the_clock
from owl.stop import Stop
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.events import Notice, Progress, Report
from owl.tasks.formatting import duration, error_suffix, percent
from owl.tasks.tf.goals import LIVE_CLASSES, Goal, Position, ghz_days, goals
from owl.tasks.tf.short import search_together, short_start
from owl.tasks.tf.split import prime_factors
from owl.tasks.tf.sweep import sweep

SAVE_SECONDS = 30.0
LINE_SECONDS = 60.0  # between progress lines in the log
FIRST_LINE_SECONDS = 5.0
_UNITS = 1000  # a Progress counts thousandths of a class
_DAY = 86400  # seconds

AfterFactor = Literal["class", "level", "never"]

clock = time.perf_counter


@dataclass(frozen=True)
class TfOptions:
    after_factor: AfterFactor = "level"  # after a new factor, stop at the end of its class, its level, or never
    known: int = 1  # the product of known factors that the assignment does not list


def run_tf(
    assignment: TfAssignment, options: TfOptions, factory: SearcherFactory, folder: Path, report: Report, stop: Stop
) -> Generator[TfResult, None, None]:
    """Yield a result for each level, or one for a span of k. On a stop, save and raise Stopped.

    The first levels give one result, as many as are short together."""
    known, left = math.prod(assignment.factors, start=options.known), goals(assignment)
    is_begun = bool(left[0].checkpoints(folder).newest_first())
    if short := None if is_begun else short_start(left, factory):
        left = [short, *(goal for goal in left if goal.bit_hi > short.bit_hi)]
    for goal in left:
        search = _Search(goal, known, options, factory, Checkpointer(goal.checkpoints(folder), report, stop), report)
        result = search.run_at_once() if goal is short or goal.exponent < LEAST_EXPONENT else search.run()
        yield result
        if result.factors and options.after_factor != "never":
            return
        known *= math.prod(result.factors)


def saved_progress(folder: Path, assignment: TfAssignment) -> Progress | None:
    """Return the progress of the assignment's first goal from its newest checkpoint, or None."""
    goal = goals(assignment)[0]
    position = goal.checkpoints(folder).newest()
    if position is None or position.bits > goal.bit_hi:
        return None
    return _progress(position, position.classes)


def _progress(position: Position, done: float, k_values: int = 0) -> Progress:
    """Return the progress after `done` classes of a level that has so many values of k."""
    figures = int(done * _UNITS), LIVE_CLASSES * _UNITS, position.pace / _UNITS, position.errors
    return Progress(_stage(position.bits), *figures, k_values / (LIVE_CLASSES * position.pace) if position.pace else 0)


def progress_notice(position: Position, done: float, credit: float) -> Notice:
    """Return the log line for `done` classes of a level that earns `credit` GHz-days."""
    share = f"class {int(done):3}/{LIVE_CLASSES} {percent(int(done * _UNITS), LIVE_CLASSES * _UNITS)}"
    rate = f"{position.pace:.3f} s/class, {credit * _DAY / (LIVE_CLASSES * position.pace):.1f} GHz-d/day"
    eta = duration(on_the_clock((LIVE_CLASSES - done) * position.pace))
    return Notice(f"{_stage(position.bits)} {share}; {rate}; ETA {eta}{error_suffix(position.errors)}", is_detail=True)


def _stage(bits: int) -> str:
    return f"TF {bits - 1}-{bits}"


@dataclass
class _Search:
    """The search of one goal."""

    goal: Goal
    known: int  # the product of the factors that are already known
    options: TfOptions
    factory: SearcherFactory
    checkpointer: Checkpointer[Position]
    report: Report

    def run_at_once(self) -> TfResult:
        """Search the whole goal in one piece, and return the result."""
        self.checkpointer.check_stop()
        divisors = [q for _, q in search_together([self.goal], self.factory, self.report)]
        found = self._split(divisors, ())
        position = Position(self.goal.bit_hi + 1, factors=tuple(found))
        self._announce(found, position)
        return self._result(position)

    def run(self) -> TfResult:
        """Search from the newest checkpoint to the end of the goal, and return the result."""
        position = self.checkpointer.resume() or Position(self.goal.first_bits)
        while position.bits <= self.goal.bit_hi and not self._is_cut_short(position):
            self.checkpointer.check_stop()
            position = self._search_level(position)
        return self._result(position)

    def _search_level(self, position: Position) -> Position:
        """Search the rest of a level, and return the position reached, which has been saved.

        That is the start of the next level, unless a factor or a stop ends the search early."""
        exponent, bits, span = self.goal.exponent, position.bits, self.goal.part(position.bits)
        whole = level(exponent, bits)
        credit = ghz_days(exponent, bits - 1, bits) * (span.stop - span.start) / (whole.stop - whole.start)
        savefile, self.checkpointer.loaded = self.checkpointer.loaded, None
        start = f"resumes at class {position.classes}/{LIVE_CLASSES}, from {savefile}" if savefile else "begins"
        self.report(Notice(f"{_stage(bits)} {start}: k from {span.start} to {span.stop - 1}, {credit:,.2f} GHz-days"))
        save_due, line_due = clock() + SAVE_SECONDS, None
        with closing(sweep(exponent, span, position, self.factory, self.report)) as steps:
            for step in steps:
                found = self._split(step.divisors, position.factors)
                position = replace(step.position, factors=(*position.factors, *found))
                if position.classes == LIVE_CLASSES:
                    position = position.next_level()
                is_last = position.bits > bits or self._is_cut_short(position) or self.checkpointer.stop.requested
                if is_last or found or clock() >= save_due:
                    self.checkpointer.save(position, step.position.classes)
                    save_due = clock() + SAVE_SECONDS
                self._announce(found, position)
                self.report(_progress(step.position, step.done, span.stop - span.start))
                if is_last:
                    return position
                line_due = line_due or clock() + FIRST_LINE_SECONDS  # the first pieces are too short to time
                if clock() >= line_due:
                    self.report(progress_notice(position, step.done, credit))
                    line_due = clock() + LINE_SECONDS
        return position.next_level()  # the level had no candidates

    def _split(self, divisors: list[int], earlier: tuple[int, ...]) -> dict[int, int]:
        """Return the primes that are not among the earlier ones, each with the least divisor that holds it."""
        primes = {f: q for q in sorted(divisors, reverse=True) for f in prime_factors(q, self.goal.exponent)}
        return {f: q for f, q in primes.items() if f not in earlier}

    def _announce(self, found: dict[int, int], position: Position) -> None:
        for factor in sorted(found.keys() & self._new_factors(position)):
            within = f", which divides the candidate {found[factor]}" if found[factor] > factor else ""
            self.report(Notice(f"TF finds the factor {factor}, k = {factor // (2 * self.goal.exponent)}{within}"))

    def _new_factors(self, position: Position) -> tuple[int, ...]:
        return tuple(sorted(factor for factor in position.factors if self.known % factor))

    def _is_cut_short(self, position: Position) -> bool:
        """Return True if `-afterFactor class` ends the search here."""
        return self.options.after_factor == "class" and not position.within and bool(self._new_factors(position))

    def _result(self, position: Position) -> TfResult:
        goal = self.goal
        is_complete = goal.is_whole and position.bits > goal.bit_hi
        return TfResult(goal.exponent, goal.bit_lo, goal.bit_hi, is_complete, self._new_factors(position))
