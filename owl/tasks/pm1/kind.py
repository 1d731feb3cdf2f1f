"""P-1 as a kind of work."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from owl.gimps import known
from owl.gimps.assignments import Assignment, Pm1Assignment, TestAssignment
from owl.gimps.results import Fields, Pm1Result, is_by_owl, known_factors
from owl.storage.series import Series
from owl.tasks.formatting import new_factors, skipped_as_known
from owl.tasks.kind import Background, Context, Device, Done, Kind, Steps, folder_of
from owl.tasks.pm1.bounds import Pm1Options, tf_bits
from owl.tasks.pm1.plans import Method
from owl.tasks.pm1.probability import chance
from owl.tasks.pm1.run import FEATURES, run_pm1
from owl.tasks.pm1.state import savefiles
from owl.tasks.record import Record


@dataclass(frozen=True)
class Pm1Settings:
    """The settings of P-1, for each kind of work that runs it."""

    b1: int | None
    b2: int | None
    b2_ratio: float | None
    stage2: Method | None

    def run_pm1(self, work: Pm1Assignment, context: Context, is_optional: bool = False) -> Steps:
        """Yield the one step of a P-1, or none if it is optional and left out."""
        return self._run(work, work.factors, context, folder_of(work.exponent), is_optional)

    def run_unless_known(self, work: Pm1Assignment, context: Context, folder: Path, after_factor: str) -> Steps:
        """Yield the one step of a P-1, which has no result if the list of known factors makes it needless."""
        factors = known.merged(work.factors, context.known.get(work.exponent, ()))
        is_factored = math.prod(factors).bit_length() == work.exponent
        if is_factored or (factors != work.factors and after_factor != "never"):
            yield Done(work, None, skipped_as_known(work.exponent))
        else:
            yield from self._run(work, factors, context, folder)

    def _run(
        self, work: Pm1Assignment, factors: tuple[int, ...], context: Context, folder: Path, is_optional: bool = False
    ) -> Steps:
        device, options = context.device, Pm1Options(self.b1, self.b2, self.b2_ratio, self.stage2, is_optional)
        banks = device.banks(work.exponent)
        if gcd := run_pm1(replace(work, factors=factors), options, device, banks, folder, context.report, context.stop):
            yield Background.of(
                gcd, lambda result: Done(work, result, _verdict(result), expected_factors(result, tf_bits(work)))
            )


@dataclass(frozen=True)
class Pm1(Pm1Settings, Kind[Pm1Assignment]):
    pm1: int | tuple[int, int] | None
    after_factor: str

    assignment_type = Pm1Assignment

    def from_flags(self) -> Pm1Assignment | None:
        return Pm1Assignment(self.pm1) if isinstance(self.pm1, int) else None

    def run(self, assignment: Pm1Assignment, context: Context) -> Steps:
        return self.run_unless_known(assignment, context, folder_of(assignment.exponent), self.after_factor)

    def prepare(self, assignment: Pm1Assignment, device: Device) -> None:
        device.prepare(assignment.exponent, FEATURES)

    def flags(self, work: Pm1Assignment) -> dict[str, Any]:
        """Return the flags for those bounds that the line does not give."""
        first = {"B1": self.b1} if work.b1 is None else {}
        second = {"B2": self.b2, "rB2": self.b2_ratio} if work.b2 is None else {}
        return {flag: value for flag, value in (first | second).items() if value is not None}

    def factor_ends(self, other: Assignment) -> bool:
        return isinstance(other, TestAssignment)

    def series(self, work: Pm1Assignment) -> list[Series[Any]]:
        return [savefiles(folder_of(work.exponent), work.exponent)]

    def builds_on(self, work: Pm1Assignment, record: Record, is_same_owner: bool) -> bool:
        """Return False for another assignment's finished P-1, unless a higher bound is asked for than it reached."""
        if record.result is None or is_same_owner:
            return True
        b1, b2 = self._given_bounds(work)
        return (b1 or 0) > record.result["b1"] or (b2 or 0) > _b2_reached(record.result)

    def clean_up(self, record: Record) -> None:
        """Keep one savefile for higher bounds, but none for PrimeNet's routine P-1, of which a card does hundreds."""
        work = record.work
        files = savefiles(folder_of(work.exponent), work.exponent)
        if work.aid and not (isinstance(work, Pm1Assignment) and work.b1):
            files.remove()
        else:
            files.keep_only_newest()

    def usual_work(self, exponent: int) -> Pm1Assignment:
        return Pm1Assignment(exponent)

    def piece_done_by(self, work: Pm1Assignment, result: Fields) -> Pm1Assignment | None:
        p, b1, b2 = work.exponent, result.get("b1"), result.get("b2")
        state = savefiles(folder_of(p), p).newest() if is_by_owl(result) and b1 else None
        if not state or state.bits_left or state.b1 != b1:
            return None
        if not (state.high == b2 if b2 else state.product is None or "factors" in result):
            return None
        chooses_bounds = work.b1 is None and self.b1 is None
        is_as_asked = self._is_covered(work, result) or (chooses_bounds and "aid" in result)
        piece = work if is_as_asked else Pm1Assignment(p, b1=b1, b2=b2 or b1)
        return replace(piece, factors=known_factors(result))

    def _is_covered(self, work: Pm1Assignment, result: Fields) -> bool:
        """Return True if both bounds are given, and the result has reached them."""
        b1, b2 = self._given_bounds(work)
        return b1 is not None and b2 is not None and b1 <= result["b1"] and b2 <= _b2_reached(result)

    def _given_bounds(self, work: Pm1Assignment) -> tuple[int | None, int | None]:
        return work.b1 or self.b1, self.b2 if work.b2 is None else work.b2


def _b2_reached(result: Fields) -> int:
    """Return the bound up to which no prime was skipped. owl 0.1.0 gave a `b2` also above a gap, with no `b2-end`."""
    has_gap = "b2-start" in result and "b2-end" not in result
    return int(result["b1"] if has_gap else result.get("b2") or result["b1"])


def expected_factors(result: Pm1Result, above_bits: float) -> float:
    """Return the mean number of factors above that size that P-1 finds with the result's bounds."""
    return -math.log1p(-float(chance(result.exponent, above_bits, result.b1, [result.b2 or result.b1])[0]))


def _verdict(result: Pm1Result) -> str:
    bounds = f"B1={result.b1}" + (f", B2={result.b2}" if result.b2 else "")
    bounds += f", and stage 2 from {result.b2_start} to {result.b2_end}" if result.b2_start else ""
    return f"{result.exponent} has {new_factors(result.factors)} by P-1 with {bounds}"
