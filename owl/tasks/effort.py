"""Estimates how much computing a piece of work takes, in units that hold for every card. This needs no device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from owl.arithmetic.searcher import level
from owl.arithmetic.spectrum_bank import Costs, Filter, Offer, SpectrumBank
from owl.errors import OutOfMemoryError
from owl.gimps import proofs
from owl.gimps.assignments import (
    Assignment,
    CertAssignment,
    LlAssignment,
    Pm1Assignment,
    Pm1Batch,
    PrpAssignment,
    TfAssignment,
    TfBatch,
    VerifyAssignment,
    usual_tf_bits,
)
from owl.tasks.events import Progress
from owl.tasks.pm1 import bounds, costs
from owl.tasks.pm1.bounds import Pm1Options
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.plans import Method

# `bounds.choose` takes too long to be called for each line of a queue. This is a fit to its choices.
_B1_SHARE, _B1_SHARE_AT, _B1_SHARE_POWER = 0.0047, 148e6, -0.2  # B1 / (p * tests saved), and how it goes with p
_B1_PER_TF_BIT = 0.95  # the factor for each bit of trial factoring beyond the usual
_STAGE_2_SHARE = 1.2  # of stage 1's time
_BITS_A_WORD, _BITS_A_WORD_FOR_SUMS = 17.7, 15.5


@dataclass(frozen=True)
class Effort:
    squarings: float = 0.0
    k_values: float = 0.0  # of trial factoring, counting those that the sieve removes


def effort(work: Assignment, options: Pm1Options, memory: int, after: Progress | None = None) -> Effort:
    """Return the effort of the whole piece, or of all that follows the stage which `after` is in.

    `memory` is the bytes that P-1 may take. Checks and a test's proof, about 1% together, are left out."""
    match work:
        case PrpAssignment() | LlAssignment():
            return Effort(0 if after else work.exponent)
        case CertAssignment():
            return Effort(0 if after else work.squarings)
        case VerifyAssignment():
            return Effort(0 if after else _verification(work))
        case Pm1Assignment():
            stage_1, stage_2 = _pm1_squarings(work, options, memory)
            return Effort(stage_1 + stage_2 if after is None else stage_2 if after.stage == "P1" else 0)
        case TfBatch() | Pm1Batch():  # a range is in no queue, and takes its ETA from its own pace
            return Effort()
        case TfAssignment():
            low, high = work.k_span or (0, 2**64)
            done = after.stage.rpartition("-")[2] if after else ""  # a stage is named as in `TF 76-77`
            first = level(work.exponent, (int(done) if done.isdecimal() else work.bit_lo) + 1).start
            return Effort(k_values=max(0, min(high + 1, level(work.exponent, work.bit_hi).stop) - max(low, first)))


def _verification(work: VerifyAssignment) -> float:
    """Return the squarings of the last claim, and those of two powerings by 64 bits for each level, done twice."""
    power = proofs.power_of(work.proof)
    return (work.exponent >> power) + 4 * 64 * costs.EXTENSION_BIT * power


def _pm1_squarings(work: Pm1Assignment, options: Pm1Options, memory: int) -> tuple[float, float]:
    """Return the cost of each stage in squarings, if no factor is found."""
    p, b2 = work.exponent, options.b2 if work.b2 is None else work.b2
    extra_bits = bounds.tf_bits(work) - usual_tf_bits(p)
    share = _B1_SHARE * (p / _B1_SHARE_AT) ** _B1_SHARE_POWER * _B1_PER_TF_BIT ** min(max(extra_bits, -15), 15)
    b1 = work.b1 or options.b1 or min(share * p * (work.tests_saved or 1), bounds.MAX_B1)
    stage_1 = costs.BITS_PER_B1 * b1
    if b2 is None and options.ratio is None:
        return stage_1, _STAGE_2_SHARE * stage_1
    low, high = max(b1, work.b2_start or 0), min(b1 * (options.ratio or 1) if b2 is None else b2, bounds.MAX_B2)
    if high <= low:
        return stage_1, 0
    rounded = _rounded(p, 1.2), _rounded(low, 8), _rounded(high - low, 2)
    return stage_1, (high - low) * _stage_2_cost(*rounded, memory, options.method)


@cache
def _stage_2_cost(exponent: int, low: int, length: int, memory: int, method: Method | None) -> float:
    """Return the squarings for each unit of B2 in a range of this length, or 0 if no stage 2 fits the memory."""
    try:
        return float(Planner(exponent, _TypicalBanks(memory), method).min_squarings(low, low + length)) / length
    except OutOfMemoryError:
        return 0.0


def _rounded(number: float, base: float) -> int:
    """Return the nearest power of the base, so that similar lines share one plan."""
    return math.ceil(base ** round(math.log(number, base)))


@dataclass(frozen=True)
class _TypicalBanks:
    """A BankFactory with the sizes of FP64, which serves only for planning."""

    memory: int

    def rings(self, exponent: int) -> Sequence[int]:
        return sorted({middle << shift for middle in range(8, 17) for shift in range(1, 9)})

    def offer(self, exponent: int, degree: int = 0, above: int = 0) -> Offer:
        words = 1 + int(exponent / (_BITS_A_WORD_FOR_SUMS if degree else _BITS_A_WORD))
        most_slots, size = self.memory // (8 * words) - 4, words * _BITS_A_WORD / exponent
        return Offer(words, 8 * words, 32 * words, most_slots, Costs().times(size))

    def prepare(self, exponent: int, filter: Filter | None = None) -> None:
        pass

    def bank(self, exponent: int, slots: int, filter: Filter | None = None, above: int = 0) -> SpectrumBank:
        raise OutOfMemoryError("there is no device")
