"""The Lucas-Lehmer test: with s[0] = 4 and s[k+1] = s[k]^2 - 2 mod M, M is prime if and only if s[p-2] = 0.

No check covers every squaring. A state is saved once it has passed the quick ones, and the device goes on from it
while the host takes its Jacobi symbol. The device stops at s[p-3]: gmpy2 does the last step, so that no fault of the
device can give a zero."""

import time
from contextlib import closing
from dataclasses import dataclass

from gmpy2 import mpz

from owl.engine import ROUNDOFF_LIMIT, Engine, EngineSource
from owl.gimps.assignments import LlAssignment
from owl.gimps.results import LlResult
from owl.gimps.savefiles import LlSavefiles, LlState
from owl.stop import Stop
from owl.tasks import events, schedule
from owl.tasks.confirm import CONFIRM_LIMIT, square_exactly
from owl.tasks.gerbicz import Chain, res64
from owl.tasks.guard import Guard, guard_engine
from owl.tasks.jacobi import is_stuck
from owl.tasks.keeper import Keeper
from owl.tasks.ll_ledger import Ledger
from owl.tasks.schedule import Options, Paused, Stretches

START = mpz(4)
_PROBE_BLOCK = 32
# If M is prime, an unseen error in squaring k brings s to 0 too soon with a chance of about 2^-k, and no state saved
# after it could ever finish. So the first squarings are done twice.
_OPENING = 64
_POLL_SECONDS = 0.05


def run_ll(
    assignment: LlAssignment,
    options: Options,
    source: EngineSource,
    savefiles: LlSavefiles,
    report: events.Report,
    stop: Stop,
) -> LlResult | Paused:
    """Raises Stopped, with its progress saved, if asked to stop."""
    p = assignment.exponent
    if p == 2:  # the test is for odd exponents
        return LlResult(p, is_prime=True, res64=0)
    keeper = Keeper(savefiles, report, stop)
    with closing(guard_engine(p, source, _Rig, report)) as guard, closing(Ledger(START, keeper, guard)) as ledger:
        last = _Test(options, guard, keeper, ledger).run()
        if isinstance(last, Paused):
            return last
        final, errors = square_exactly(last, 1, p, keeper.heed_stop, minus=2), guard.errors
        if p <= CONFIRM_LIMIT:
            exact = square_exactly(START, p - 2, p, keeper.heed_stop, minus=2)
            report(events.Confirmed() if exact == final else events.Corrected())
            final, errors = exact, errors + (exact != final)
        return LlResult(p, bool(final == 0), res64(final), guard.machine.words, errors)


class _Rig:
    """s, and beside it a few squarings under Gerbicz's check. The Jacobi check would pass half of the states of a
    device that errs all the time; this probe passes none."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.s = engine.register()
        self.probe = Chain(engine)
        self._agreed = True
        engine.rehearse(self.s, "watched")

    def load(self, residue: mpz) -> bool:
        self.engine.write(self.s, residue)
        self.probe.restore(mpz(1), _PROBE_BLOCK)
        return bool(self.engine.read(self.s) == residue)

    def square(self, k: int, times: int) -> None:
        """A bit that flips inside a transform spreads to all words, and shows as round-off in that squaring alone."""
        engine, s = self.engine, self.s
        if twice := min(times, max(0, _OPENING - k)):
            before = engine.read(s)
            engine.square(s, twice, minus=2, watched=True)
            first = engine.read(s)
            engine.write(s, before)
            engine.square(s, twice, minus=2, watched=True)
            self._agreed &= engine.read(s) == first
        if times > twice:
            engine.square(s, times - twice, minus=2, watched=True)

    def read(self) -> mpz | None:
        """s, unless the device shows a fault."""
        residue = self.engine.read(self.s)
        self.probe.begin_block()
        self.probe.square(_PROBE_BLOCK)
        is_sound = self._agreed and not is_stuck(residue, self.engine.exponent) and self.probe.verify(_PROBE_BLOCK)
        return residue if is_sound and self.engine.read(self.s) == residue else None


@dataclass
class _Test:
    options: Options
    guard: Guard[_Rig]
    keeper: Keeper[LlState]
    ledger: Ledger

    def run(self) -> mpz | Paused:
        """s[p-3]"""
        guard, keeper, ledger, options = self.guard, self.keeper, self.ledger, self.options
        p, state = ledger.state.exponent, ledger.state
        block = options.block or schedule.choose_block(
            p, schedule.measure_pace(guard.rig.engine, guard.rig.s), options.check_every
        )
        keeper.report(events.Began("LL", state.k, p - 2, block, res64(state.residue), keeper.loaded))
        stretches = Stretches("LL", p - 2, options.check_every, guard, keeper.report, keeper.stop)
        goal = options.goal(state.k, p - 2)
        limit = min(goal, p - 3)
        while True:
            keeper.heed_stop()
            ledger.settle(last=ledger.state.k >= limit)
            if ledger.state.k < limit:
                self._advance(stretches, limit, block)
            elif ledger.is_settled:
                break
            else:
                time.sleep(_POLL_SECONDS)
        if goal == p - 2:
            return ledger.state.residue
        keeper.fail_if_unsaved()
        return Paused(goal, res64(ledger.state.residue))

    def _advance(self, stretches: Stretches, limit: int, block: int) -> None:
        guard, ledger, state, start = self.guard, self.ledger, self.ledger.state, time.monotonic()
        if guard.stale and not guard.rig.load(state.residue):
            ledger.failed(state.k)
            return
        guard.stale = False
        k, pace = stretches.run(state.k, limit, block, guard.rig.square, cut_short=lambda: not ledger.settle())
        if guard.stale:  # the Jacobi check of an earlier state has failed meanwhile
            return
        squared, residue = time.monotonic(), guard.rig.read()
        if residue is None or guard.wait() >= ROUNDOFF_LIMIT:  # a wrong rounding might never show
            ledger.failed(k)
            return
        ledger.add(LlState(state.exponent, k, residue, schedule.seconds_so_far(state, pace, start)))
        stretches.checks_passed += 1
        seconds = time.monotonic() - squared
        self.keeper.report(events.Checked("LL", k, stretches.total, res64(residue), pace, seconds, guard.errors))
