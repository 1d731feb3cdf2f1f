"""Times trial factoring through the `owl` command, beside mfaktc on the first device. Each run prints a row."""

import signal
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bench import mfaktc
from bench.timing import BenchError
from owl.arithmetic.primes import between
from owl.arithmetic.searcher import CLASSES
from owl.gimps.assignments import TfAssignment
from owl.tasks.kind import folder_of
from owl.tasks.tf.goals import LIVE_CLASSES, goals

Peer = Annotated[Path | None, Option(help="mfaktc; without it, owl is timed alone", exists=True)]
PeerSettings = Annotated[list[str] | None, Option(help="a line for mfaktc.ini", show_default=str(mfaktc.BEST))]

app = typer.Typer(add_completion=False, help=__doc__)


@app.command()
def level(
    exponent: int,
    bits: Annotated[int, typer.Argument(help="the top of the level")],
    peer: Peer = None,
    setting: PeerSettings = None,
    seconds: Annotated[float, Option(help="after which owl is stopped")] = 2.0,
    classes: Annotated[int, Option(min=1, help="of mfaktc to time")] = 3,
    cut: Annotated[int, Option(help="the candidates of a class, if mfaktc was changed to search only so many")] = 0,
) -> None:
    """One long level, from each program's own timings of a part: for owl, that of its last search, with the checks."""
    (goal,) = goals(TfAssignment(exponent, None, bits - 1, bits))
    with tempfile.TemporaryDirectory() as folder:
        with _owl(folder, "-tf", exponent, "-bits", f"{bits - 1},{bits}") as run:
            next((line for line in run.stdout or () if " TF: " in line), None)  # its kernels are built and tested
            time.sleep(seconds)
            run.send_signal(signal.SIGINT)
            run.communicate()
        position = goal.checkpoints(folder / folder_of(exponent)).newest()
    if not position or position.errors or not position.pace:
        raise BenchError("owl has failed, or the level is too short")
    theirs = mfaktc.level_seconds(peer, setting or mfaktc.BEST, exponent, bits, classes) if peer else None
    scale = goal.size / CLASSES / cut if cut else 1
    _print(f"{exponent}, {bits - 1} to {bits} bits", position.pace * LIVE_CLASSES, theirs and theirs * scale)


@app.command()
def many(
    start: int,
    count: int,
    low: int,
    high: int,
    peer: Peer = None,
    setting: PeerSettings = None,
    as_lines: Annotated[bool, Option(help="give owl work lines, not a range")] = False,
    timed: Annotated[int, Option(help="the lines of mfaktc to time, if not all")] = 0,
) -> None:
    """So many exponents from `start` on, by the wall clock from each program's start to its end."""
    exponents = [*islice(between(start - 1, 2**32), count)]
    lines = [f"Factor={p},{low},{high}" for p in exponents]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "worktodo.txt").write_text("".join(f"{line}\n" for line in lines) * as_lines)
        words = () if as_lines else ("-tf", f"{start}-{exponents[-1]}", "-bits", f"{low},{high}")
        began = time.perf_counter()
        with _owl(folder, *words) as run:
            said = run.communicate()[0]
        ours = time.perf_counter() - began
        if run.returncode or " EE " in said or len(Path(folder, "results.txt").read_text().splitlines()) != count:
            raise BenchError(f"owl said:\n{said[-1000:]}")
    theirs = mfaktc.queue_seconds(peer, setting or mfaktc.BEST, lines, timed or count) if peer else None
    _print(f"{count} from {start}, {low} to {high} bits", ours, theirs)


def _owl(folder: str, *words: object) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "owl", "-dir", folder, *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def _print(work: str, ours: float, theirs: float | None) -> None:
    beside = f", mfaktc {theirs:.4g} s, ratio {theirs / ours:.2f}" if theirs else ""
    print(f"{work}: owl {ours:.4g} s{beside}", flush=True)


if __name__ == "__main__":
    app()
