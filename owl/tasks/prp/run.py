"""The base-3 probable-prime test of M = 2^p - 1: with x[k] = 3^(2^k) mod M, a prime M has x[p] = 9."""

from contextlib import closing
from dataclasses import dataclass, replace

from owl.arithmetic.engine import EngineFactory
from owl.errors import OwlError
from owl.gimps.assignments import PrpAssignment
from owl.gimps.results import PrpResult
from owl.gimps.savefiles import Savefiles
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.confirm import CONFIRM_LIMIT, CONFIRMED, square_exactly
from owl.tasks.checking.gerbicz import PRP_BASE, Chain
from owl.tasks.checking.recovery import open_engine
from owl.tasks.checking.schedule import IterationLimit as IterationLimit
from owl.tasks.checking.schedule import Options
from owl.tasks.checking.squarings import Squarings
from owl.tasks.proof.collector import Collector
from owl.tasks.proof.places import ProofOptions
from owl.tasks.proof.prover import Prover
from owl.tasks.prp import cofactor, residue_types
from owl.tasks.shifts import choose_shift


@dataclass(frozen=True)
class PrpOptions(ProofOptions, Options):
    """The settings of the squarings and of the proof."""


def run_prp(
    assignment: PrpAssignment,
    options: PrpOptions,
    factory: EngineFactory,
    savefiles: Savefiles,
    report: events.Report,
    stop: Stop,
) -> PrpResult | IterationLimit:
    """Run the test, and leave its proof in `proof-tmp/`. If asked to stop, save and raise Stopped."""
    p, total = assignment.exponent, residue_types.squarings(assignment)
    if p == 2:  # M2 is the base itself
        return PrpResult(p, is_prime=True, res2048=None)
    if assignment.is_direct_cofactor_test:
        return cofactor.run_cofactor(assignment, options, factory, savefiles.folder, report, stop)
    if not assignment.can_have_proof:
        options = replace(options, proof_power=0)
    checkpointer = Checkpointer(savefiles, report, stop)
    with closing(open_engine(p, factory, Chain, report)) as recovery:
        squarings = Squarings("PRP", PRP_BASE, total, options, recovery, checkpointer)
        with closing(Collector(p, squarings.state.k, savefiles.folder, options, report)) as collector:
            shift = choose_shift(checkpointer, squarings.state.k, options.shift, random_by_default=not collector.power)
            final = squarings.run(collector, shift)
        if isinstance(final, IterationLimit):
            return final

        if p <= CONFIRM_LIMIT:
            if square_exactly(PRP_BASE, total, p, checkpointer.check_stop) != final:
                raise OwlError(
                    f"gmpy2 finds another residue for {p}, so no result is written;"
                    f" delete the .prp files in {savefiles.folder} to test it afresh"
                )
            report(CONFIRMED)
        residue, is_prime = residue_types.evaluate(assignment, final, checkpointer.check_stop)
        result = PrpResult.of(assignment, residue, is_prime, recovery.words, recovery.errors)
        prover = Prover(assignment, final, savefiles.folder, options, recovery, report, stop)
        return replace(result, proof=prover.prove(collector.power), shift=shift.at(total))
