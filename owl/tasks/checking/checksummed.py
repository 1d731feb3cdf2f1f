"""Runs squarings that the engine's checksum vouches for: the core of a Lucas-Lehmer test and of a direct cofactor
test."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, EngineFactory, Feature, Register
from owl.tasks import events
from owl.tasks.checking.gerbicz import res64
from owl.tasks.checking.recovery import Recovery, open_engine
from owl.tasks.checking.schedule import CheckIntervals
from owl.tasks.shifts import Shift

Workspace = tuple[Engine, Register]


def open_checksummed(
    exponent: int, factory: EngineFactory, features: Feature, report: events.Report
) -> Recovery[Workspace]:
    """Open an engine that has the checksum besides these features, with one register."""
    factory = partial(factory, features=features | Feature.CHECKSUM)
    return open_engine(exponent, factory, lambda engine: (engine, engine.register()), report)


@dataclass
class Checksummed:
    """Takes a residue from one check to the next. Only the device's copy is shifted."""

    square: Callable[[Engine, Register, int, int], None]  # given k and `times`, advances the register from k
    save: Callable[[int, mpz, float], None]  # takes k, its residue and the seconds that a squaring took
    shift: Shift
    block: int
    recovery: Recovery[Workspace]
    intervals: CheckIntervals

    def advance(self, k: int, residue: mpz, limit: int, is_abandoned: Callable[[], bool] = lambda: False) -> None:
        """Run from the residue of iteration k to the next check, and save the new one if it passes.

        `is_abandoned` is asked after each block. If it returns True, it must have set `recovery.needs_reload`."""
        recovery, intervals, (engine, register) = self.recovery, self.intervals, self.recovery.workspace
        if recovery.needs_reload:
            engine.write(register, self.shift.apply(residue, k))
            recovery.needs_reload = False
        square = partial(self.square, engine, register)
        reached, iteration_time = intervals.run(k, limit, self.block, square, cut_short=is_abandoned)
        if recovery.needs_reload:
            return
        squared, shifted = time.perf_counter(), engine.read(register)
        if not recovery.passes_checksum():
            recovery.failed(reached, k)
            return
        recovery.passed(reached)
        intervals.checks_passed += 1
        self.save(reached, residue := self.shift.undo(shifted, reached), iteration_time)
        seconds, stage, total = time.perf_counter() - squared, intervals.stage, intervals.total
        intervals.report(
            events.Checked(stage, reached, total, res64(residue), iteration_time, seconds, recovery.errors)
        )
        if reached < limit:
            recovery.move_up_if_needed()
