"""The direct PRP test of a cofactor C = M / F, where F is the product of the known factors.

Residue type 1 is 3^(C-1) mod C, and type 2 is its square root 3^((C-1) / 2) mod C. The device raises 3 to (C-1) / 2
mod M, a bit at a time and under the engine's checksum. The host does the rest. Such a test has no proof."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, EngineFactory, Feature, Register
from owl.arithmetic.exact import ExactEngine, reduce
from owl.errors import OwlError
from owl.gimps.assignments import PrpAssignment
from owl.gimps.results import PrpResult
from owl.stop import Stop
from owl.storage.checkpoints import Checkpoints
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.checksummed import Checksummed, Workspace, open_checksummed
from owl.tasks.checking.confirm import CONFIRM_LIMIT, CONFIRMED
from owl.tasks.checking.gerbicz import res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.checking.schedule import CheckIntervals, IterationLimit, Options
from owl.tasks.shifts import Shift, settle_shift


@dataclass(frozen=True)
class State:
    """A state that has passed its check. The names of its fields are part of the checkpoint's format."""

    factors: str  # the known ones, in decimal, with commas between
    k: int
    x: mpz  # 3 raised to the k highest bits of (C-1) / 2, mod M
    errors: int = 0
    shift: int = 0  # that the test began with. x is unshifted


def checkpoints(folder: Path, exponent: int) -> Checkpoints[State]:
    """Return the series of files `<p>-<n>.prp1`."""
    return Checkpoints(folder, exponent, "prp1", State, lambda state: state.k < exponent and state.x != 0)


def run_cofactor(
    assignment: PrpAssignment, options: Options, factory: EngineFactory, folder: Path, report: events.Report, stop: Stop
) -> PrpResult | IterationLimit:
    """Test the cofactor. If asked to stop, save and raise Stopped."""
    p, factors = assignment.exponent, ",".join(map(str, assignment.factors))
    cofactor = ((mpz(1) << p) - 1) // math.prod(assignment.factors)
    power = cofactor >> 1
    checkpointer = Checkpointer(checkpoints(folder, p), report, stop)
    saved = checkpointer.resume(lambda state: None if state.factors == factors else "it is for other known factors")
    shift = settle_shift(p, saved.shift if saved else None, options.shift, True, report)
    with closing(open_checksummed(p, factory, Feature.TRIPLING, report)) as recovery:
        state = _raise(saved or State(factors, 0, mpz(1), shift=shift.start), power, options, recovery, checkpointer)
        words = recovery.words
    if state.k < power.bit_length():
        checkpointer.fail_if_unsaved()
        return IterationLimit(state.k, res64(state.x))
    if p <= CONFIRM_LIMIT:
        if exact_power_of_3(power, p, checkpointer.check_stop) != state.x:
            raise OwlError(
                f"gmpy2 finds another residue for the cofactor of {p}, so no result is written;"
                f" delete the .prp1 files in {folder} to test it afresh"
            )
        report(CONFIRMED)
    if assignment.residue_type == 2:
        residue = state.x % cofactor
        is_prime = residue in (1, cofactor - 1)
    else:
        residue = reduce(state.x**2, p) % cofactor
        is_prime = residue == 1
    result = PrpResult.of(assignment, residue, is_prime, words, state.errors)
    return replace(result, shift=shift.at(state.k + (assignment.residue_type != 2)))


def exact_power_of_3(power: int | mpz, exponent: int, check_stop: Callable[[], None]) -> mpz:
    """Return 3^power mod 2^exponent - 1, computed on the host."""
    exact = ExactEngine(exponent)
    x = exact.register(1)
    for digit in mpz(power).digits(2):
        check_stop()
        exact.square(x, factor=3 if digit == "1" else 1)
    return exact.read(x)


def _raise(
    state: State, power: mpz, options: Options, recovery: Recovery[Workspace], checkpointer: Checkpointer[State]
) -> State:
    """Go through the bits of `power` from the given state on, to the last bit or as far as -iters allows."""
    total, report = power.bit_length(), checkpointer.report
    block = options.new_block(total, *recovery.workspace)
    goal, recovery.earlier_errors = options.goal(state.k, total), state.errors
    intervals = CheckIntervals("PRP", total, options.check_every, recovery, report, checkpointer.stop)
    report(events.Began("PRP", state.k, total, block, res64(state.x), checkpointer.loaded))

    def square(engine: Engine, x: Register, k: int, times: int) -> None:
        engine.square_and_triple(x, times, power[total - k - times : total - k])

    def save(k: int, x: mpz, iteration_time: float) -> None:
        nonlocal state
        state = replace(state, k=k, x=x, errors=recovery.errors)
        checkpointer.save(state, k)

    squarings = Checksummed(square, save, Shift(recovery.exponent, state.shift), block, recovery, intervals)
    while state.k < goal:
        checkpointer.check_stop()
        squarings.advance(state.k, state.x, goal)
    return state
