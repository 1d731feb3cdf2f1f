"""Times owl beside PRPLL's fastest number type and shape, on the first device. Prints a table, and writes JSON.

Compiling takes far longer than timing, so it runs on all cores at once. While a program is timed, nothing else runs."""

import json
import math
import multiprocessing
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Annotated

import typer
from gmpy2 import next_prime
from typer import Argument, Option

from bench import timing
from bench.prpll import ITERATIONS, Prpll
from bench.timing import Timing
from owl import __version__
from owl.cli.commands.bench import EXPONENTS

SECONDS_A_BIT = 1.2e-12  # roughly, in one squaring on Hopper
RANDOM_RANGE = 20_000_000, 400_000_000


@dataclass(eq=False)
class Row:
    exponent: int
    fp64: bool  # whether the programs may use it
    iterations: int
    limits: tuple[str, ...]  # those within which owl is also timed
    prpll_fft: str = ""
    timings: dict[str, Timing] = field(default_factory=dict)
    tried: dict[str, float] = field(default_factory=dict)  # the rough time of each of PRPLL's candidates
    errors: list[str] = field(default_factory=list)

    @property
    def owl_fft(self) -> str | None:
        return None if self.fp64 else "nofp64"

    def attempt(self, name: str, measure: Callable[[], Timing]) -> None:
        """Measure, and keep the timing under the name. A failure is noted, and the rest goes on."""
        try:
            self.timings[name] = measure()
        except Exception as error:
            self.fail(f"{name}: {str(error) or repr(error)}")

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

    def cells(self) -> dict[str, str]:
        cells = {"Exponent": str(self.exponent), "FP64": "yes" if self.fp64 else "no"}
        for title, name in ("PRPLL's shape", "prpll"), ("owl's shape", "owl"):
            cells[title] = self.timings[name].fft if name in self.timings else "-"
        cells.update(zip(["PRPLL, us", "owl, us", "Ratio"], self.pair("prpll", "owl"), strict=True))
        cells["Two at once"] = " / ".join(self.pair("prpll two", "owl two"))
        return cells | {f"owl, {limit}": self.time(f"owl {limit}") for limit in timing.LIMITS}


def iterations_for(exponent: int, seconds: float, least: int) -> int:
    allowed = (n for n in ITERATIONS if n >= least)
    return min(allowed, key=lambda n: abs(math.log(n * exponent * SECONDS_A_BIT / seconds)))


def random_exponents(count: int, seed: int) -> list[int]:
    chance = random.Random(seed)
    return sorted(int(next_prime(chance.randrange(*RANDOM_RANGE))) for _ in range(count))


def side_by_side(jobs: Iterable[Callable[[], object]]) -> None:
    """Run a job on each core. A failure is left for the timing to find again."""
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        wait([threads.submit(job) for job in jobs])


def screen(peer: Prpll, rows: list[Row], candidates: int, seconds: float, known: dict[str, float]) -> None:
    """Note in each row the rough times of PRPLL's candidates, and the fastest. A shape's time hardly depends on the
    exponent, so each is timed once, at the first exponent that has a choice of it, unless its time is known."""
    choices = [peer.candidates(row.exponent, candidates, row.fp64) for row in rows]
    exponents: dict[str, int] = {}
    for row, ffts in zip(rows, choices, strict=True):
        exponents = {fft: row.exponent for fft in ffts if len(ffts) > 1 and fft not in known} | exponents
    side_by_side(partial(peer.build, p, fft) for fft, p in exponents.items())
    times = dict(known)
    for fft, p in exponents.items():
        try:
            times[fft] = peer.screen(p, iterations_for(p, seconds / 4, least=1000), fft)
        except timing.BenchError as error:
            print(f"{p} {error}", file=sys.stderr, flush=True)
    for row, ffts in zip(rows, choices, strict=True):
        row.tried = {fft: times[fft] for fft in ffts if fft in times}
        row.prpll_fft = min(ffts, key=lambda fft: times.get(fft, math.inf))


def build(peer: Prpll, rows: list[Row], closer: ExitStack) -> dict[Row, timing.Command]:
    """Build all that the timings need, and return owl's commands, which are held."""
    commands: dict[Row, timing.Command] = {}

    def start(row: Row) -> None:
        commands[row] = closer.enter_context(closing(timing.Command(row.exponent, row.iterations, row.owl_fft)))

    of_peer = dict.fromkeys((row.exponent, row.prpll_fft) for row in rows)
    jobs: list[Callable[[], object]] = [partial(peer.build, *each) for each in of_peer]
    jobs += [partial(start, row) for row in rows]
    for row in rows:
        jobs += [partial(timing.apart, timing.build_limited, row.exponent, row.owl_fft, each) for each in row.limits]
    side_by_side(jobs)
    return commands


def measure(peer: Prpll, row: Row, command: timing.Command, engines: Pool, two: bool) -> None:
    work = row.exponent, row.iterations
    row.attempt("prpll", partial(peer.time, *work, row.prpll_fft))
    row.attempt("owl", command.time)
    for limit in row.limits:
        row.attempt(f"owl {limit}", partial(engines.apply, timing.time_limited, (*work, row.owl_fft, limit)))
    if two:
        row.attempt("prpll two", partial(peer.time, *work, row.prpll_fft, workers=2))
        row.attempt("owl two", partial(timing.apart, timing.time_two_at_once, *work, row.owl_fft))
    row.require_one_residue()


def main(
    prpll: Annotated[Path, Argument(exists=True, dir_okay=False, help="PRPLL's binary, best its CUDA build.")],
    exponents: Annotated[list[int] | None, Argument(help="Those at which both programs may use FP64.")] = None,
    no_fp64: Annotated[list[int] | None, Option(help="Once for each exponent at which neither may.")] = None,
    drawn: Annotated[int, Option(min=0, help="Exponents from 20M to 400M, timed with FP64 and without.")] = 0,
    seed: Annotated[int, Option(help="For drawing those.")] = 0,
    limited: Annotated[list[int] | None, Option(help="Once for each exponent to time in 48 KB and portably.")] = None,
    two: Annotated[bool, Option("--two", help="Also time two tests at once, in us an iteration of either.")] = False,
    use: Annotated[str | None, Option(help="PRPLL's -use flags; by default its best on Hopper for each type.")] = None,
    seconds: Annotated[float, Option(min=0.1, help="About how long each timing squares on Hopper.")] = 3.0,
    candidates: Annotated[int, Option(min=1, help="PRPLL's shapes to try in each number type.")] = 3,
    earlier: Annotated[Path | None, Option(exists=True, help="An earlier run's JSON, to pick PRPLL's shapes.")] = None,
    output: Annotated[Path, Option(help="The JSON file, written again after each row.")] = Path("speed.json"),
) -> None:
    wanted = [(p, True) for p in exponents or []] + [(p, False) for p in no_fp64 or []]
    wanted += [(p, fp64) for p in random_exponents(drawn, seed) for fp64 in (True, False)]
    rows = [
        Row(p, fp64, iterations_for(p, seconds, least=5000), timing.LIMITS if p in (limited or []) else ())
        for p, fp64 in wanted or [(p, True) for p in EXPONENTS]
    ]
    report = {"card": timing.apart(timing.card), "owl": __version__, "prpll_use": use}
    titles = rows[0].cells()
    print(f"{report['card']}\n\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)
    earlier_rows = json.loads(earlier.read_text())["rows"] if earlier else []
    with ExitStack() as closer:
        peer = Prpll(prpll, Path(closer.enter_context(tempfile.TemporaryDirectory())), use)
        screen(peer, rows, candidates, seconds, {fft: us for row in earlier_rows for fft, us in row["tried"].items()})
        commands = build(peer, rows, closer)
        engines = closer.enter_context(multiprocessing.get_context("spawn").Pool(1))
        for row in rows:
            measure(peer, row, commands[row], engines, two)
            print(f"| {' | '.join(row.cells().values())} |", flush=True)
            output.write_text(json.dumps(report | {"rows": [asdict(each) for each in rows]}, indent=1) + "\n")
    raise typer.Exit(any(row.errors for row in rows))


if __name__ == "__main__":
    typer.run(main)
