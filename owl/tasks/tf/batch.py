"""Trial factoring of a batch of a range's exponents, as a kind of work."""

import math
from collections import defaultdict
from dataclasses import dataclass

from owl.gimps.assignments import TfAssignment, TfBatch
from owl.gimps.known import Factors
from owl.gimps.results import TfResult
from owl.tasks.events import Progress
from owl.tasks.kind import BatchDone, Context, Kind, Steps, folder_of
from owl.tasks.tf.goals import Goal, expected_factors
from owl.tasks.tf.run import AfterFactor, TfOptions, run_tf
from owl.tasks.tf.short import goals_at_once, search_together
from owl.tasks.tf.split import prime_factors

MAX_BATCH = 1024  # exponents


@dataclass(frozen=True)
class TfBatches(Kind[TfBatch]):
    after_factor: AfterFactor

    assignment_type = TfBatch
    writes_files = False  # its range has the record

    def run(self, assignment: TfBatch, context: Context) -> Steps:
        """Search all the exponents at once if each is short, and else one by one, with checkpoints."""
        (low, high), device = assignment.bits, context.device
        wanted = [p for p in assignment.exponents if self.after_factor == "never" or p not in context.known]
        goals = [Goal.of_levels(p, low, high) for p in wanted]
        next_size = max(1, goals_at_once(Goal.of_levels(assignment.exponents[-1], low, high), device, MAX_BATCH))
        if not all(goals_at_once(goal, device, 1) for goal in goals):
            results = [result for p in wanted for result in self._run_alone(p, assignment, context)]
            yield _done(assignment, results, next_size)
            return
        context.stop.raise_if_requested()
        context.report(Progress(f"TF {low}-{high}", 0, len(assignment.exponents), 0.0))
        divisors = search_together(goals, device, context.report) if goals else []
        yield _done(assignment, _results(goals, divisors, context.known), next_size)

    def _run_alone(self, exponent: int, batch: TfBatch, context: Context) -> list[TfResult]:
        work, folder = TfAssignment(exponent, None, *batch.bits), batch.folder / folder_of(exponent)
        options = TfOptions(self.after_factor, math.prod(context.known.get(exponent, ())))
        return [*run_tf(work, options, context.device, folder, context.report, context.stop)]


def _results(goals: list[Goal], divisors: list[tuple[int, int]], known: Factors) -> list[TfResult]:
    """Return each goal's result, with the primes of its divisors that are not known."""
    found: defaultdict[int, set[int]] = defaultdict(set)
    for p, divisor in divisors:
        found[p] |= {factor for factor in prime_factors(divisor, p) if math.prod(known.get(p, ())) % factor}
    return [TfResult(g.exponent, g.bit_lo, g.bit_hi, True, tuple(sorted(found[g.exponent]))) for g in goals]


def _done(batch: TfBatch, results: list[TfResult], next_size: int) -> BatchDone:
    expected = sum(map(expected_factors, results))
    return BatchDone(batch, None, expected=expected, is_last=True, results=results, next_size=next_size)
