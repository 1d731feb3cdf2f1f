"""Times owl beside PRPLL's fastest number type and shape, on the first device. Prints a table, and writes JSON."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench import timing
from bench.prpll import ITERATIONS, Prpll
from bench.timing import Timing
from owl import __version__
from owl.cli.commands.bench import EXPONENTS

SECONDS_A_BIT = 1.2e-12  # roughly, in one squaring on an H200


@dataclass
class Row:
    exponent: int
    iterations: int
    timings: dict[str, Timing] = field(default_factory=dict)
    tried: dict[str, float] = field(default_factory=dict)  # the time of each of PRPLL's candidates
    errors: list[str] = field(default_factory=list)

    def attempt(self, name: str, measure: Callable[[], Timing]) -> None:
        """Measure, and keep the fastest timing under each name. A failure is noted, and the rest goes on."""
        try:
            new = measure()
        except Exception as error:
            self.fail(f"{name}: {str(error) or repr(error)}")
            return
        if name == "prpll":
            self.tried[new.fft] = new.microseconds
        if name not in self.timings or new.microseconds < self.timings[name].microseconds:
            self.timings[name] = new

    def require_one_residue(self) -> None:
        residues = {name: found.res64 for name, found in self.timings.items()}
        if len(set(residues.values())) > 1:
            self.fail(f"the residues differ, so no time counts: {residues}")
            self.timings.clear()

    def fail(self, reason: str) -> None:
        self.errors.append(reason)
        print(f"{self.exponent} {reason}", file=sys.stderr, flush=True)

    def pair(self, peer: str, own: str) -> list[str]:
        """Return both times, and the peer's over owl's."""
        theirs, ours = self.timings.get(peer), self.timings.get(own)
        ratio = f"{theirs.microseconds / ours.microseconds:.2f}" if theirs and ours else "-"
        return [self.time(peer), self.time(own), ratio]

    def time(self, name: str) -> str:
        return f"{self.timings[name].microseconds:.1f}" if name in self.timings else "-"

    def cells(self, two: bool, portable: bool) -> dict[str, str]:
        cells = {"Exponent": str(self.exponent)}
        for title, name in ("PRPLL's shape", "prpll"), ("owl's shape", "owl"):
            cells[title] = self.timings[name].fft if name in self.timings else "-"
        cells.update(zip(["PRPLL, us", "owl, us", "Ratio"], self.pair("prpll", "owl"), strict=True))
        if two:
            cells.update(zip(["PRPLL, two", "owl, two", "Ratio, two"], self.pair("prpll two", "owl two"), strict=True))
        if portable:
            cells["owl, portable"] = self.time("owl portable")
        return cells


def measure(peer: Prpll, exponent: int, seconds: float, candidates: int, two: bool, portable: bool) -> Row:
    iterations = min(ITERATIONS, key=lambda n: abs(math.log(n * exponent * SECONDS_A_BIT / seconds)))
    row, work, own_fft = Row(exponent, iterations), (exponent, iterations), None if peer.may_use_fp64 else "nofp64"
    try:
        for fft in peer.candidates(exponent, candidates):
            row.attempt("prpll", partial(peer.time, *work, fft))
    except timing.BenchError as error:
        row.fail(str(error))
    row.attempt("owl", partial(timing.time_command, *work, *(["-fft", own_fft] if own_fft else [])))
    if two:
        if best := row.timings.get("prpll"):
            row.attempt("prpll two", partial(peer.time, *work, best.fft, workers=2))
        row.attempt("owl two", partial(timing.apart, timing.time_two_at_once, *work, own_fft))
    if portable:
        row.attempt("owl portable", partial(timing.apart, timing.time_portable, *work, own_fft))
    row.require_one_residue()
    return row


def main(
    prpll: Annotated[Path, Argument(exists=True, dir_okay=False, help="PRPLL's binary, best its CUDA build.")],
    exponents: Annotated[list[int] | None, Argument(help="By default those of owl -bench.")] = None,
    output: Annotated[Path, Option(help="The JSON file, written again after each row.")] = Path("speed.json"),
    fp64: Annotated[bool, Option(help="Whether the two programs may use FP64.")] = True,
    use: Annotated[str | None, Option(help="PRPLL's -use flags; by default its best on Hopper for each type.")] = None,
    seconds: Annotated[float, Option(min=0.1, help="About how long each timing squares on an H200.")] = 3.0,
    candidates: Annotated[int, Option(min=1, help="PRPLL's shapes to try in each number type.")] = 3,
    two: Annotated[bool, Option("--two", help="Also time two tests at once, in us an iteration of either.")] = False,
    portable: Annotated[bool, Option("--portable", help="Also time owl's portable kernels.")] = False,
) -> None:
    peer, card = Prpll(prpll, fp64, use), timing.apart(timing.card)
    titles = Row(0, 0).cells(two, portable)
    print(f"{card}\n\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)
    rows: list[Row] = []
    for exponent in exponents or EXPONENTS:
        rows.append(measure(peer, exponent, seconds, candidates, two, portable))
        print(f"| {' | '.join(rows[-1].cells(two, portable).values())} |", flush=True)
        report = {
            "card": card,
            "owl": __version__,
            "fp64": fp64,
            "prpll_use": use,
            "rows": [asdict(row) for row in rows],
        }
        output.write_text(json.dumps(report, indent=1) + "\n")
    raise typer.Exit(any(row.errors for row in rows))


if __name__ == "__main__":
    typer.run(main)
