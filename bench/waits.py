"""What users wait for: each feature through the `owl` command, at a small and a large size, with its wall time and the
share of that in which the GPU works. Nothing else may use the card meanwhile. Needs Linux."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from gmpy2 import mpz, mpz_urandomb, random_state

from bench.busy import BusyMeter
from bench.timing import BLOCK, BenchError
from owl.arithmetic import primes
from owl.gimps.proofs import Proof, to_bytes
from owl.gimps.residues import Residues
from owl.gimps.savefiles import Savefiles
from owl.tasks.proof.points import points

PROOF_POWER = 6
_PM1_PLAN = "chance of a factor"


@dataclass(frozen=True)
class Size:
    """An exponent that nobody tuned for, and amounts of work that take an H100 a few seconds."""

    name: str
    exponent: int
    squarings: int
    tf_bits: int
    lines: int  # of the queue that -status shows
    pm1_exponent: int
    pm1_lines: int


SIZES = Size("small", 4567891, 100_000, 64, 10, 2000003, 100), Size("large", 123456791, 20_000, 70, 10_000, 37306457, 2)


@dataclass(frozen=True)
class Row:
    name: str
    words: str  # of the command
    about: str = ""
    set_up: Callable[[Path], object] = lambda folder: None  # fills the work folder, before the clock starts
    is_cold: bool = False  # whether it starts with no kernels built and nothing tuned
    # Only the time between two log lines may count. The first is the first with that text, and the second the nth.
    between: tuple[str, str, int] | None = None
    ends_with: str | None = None  # the text of an error that is expected


@dataclass(frozen=True)
class Run:
    start: float
    end: float
    lines: list[tuple[float, str]]
    was_stopped: bool

    def times_of(self, text: str) -> list[float]:
        return [when for when, line in self.lines if text in line]


def rows(size: Size) -> Iterator[Row]:
    p, n, q = size.exponent, size.squarings, size.pm1_exponent
    one_block, power = f"-prp {p} -iters {BLOCK}", (p // n).bit_length()
    yield Row("first-start", one_block, f"empty cache, {BLOCK} squarings", is_cold=True)
    yield Row("resume", one_block, f"{BLOCK} squarings", partial(_run_to_set_up, one_block))
    yield Row("prp", f"-prp {p} -iters {n}", "cut short by -iters")
    yield Row("ll", f"-ll {p} -iters {n}", "cut short by -iters")
    yield Row("cert", "", f"{p}, {n} squarings", partial(_write_cert, p, n))
    yield Row(
        "build-proof",
        f"-prp {p} -proof {PROOF_POWER}",
        "made-up residues; from the start of building until the last claim's squarings begin",
        partial(_write_finished_test, p),
        between=("builds its proof", "blockSize", 2),
    )
    yield Row(
        "verify",
        "-verify made-up.proof",
        f"{p}, power {power}",
        partial(_write_proof, p, power),
        ends_with="is not a valid proof",
    )
    yield Row("pm1", f"-pm1 {q} -maxAlloc 10240")
    yield Row(
        "pm1-queue",
        "-maxAlloc 10240",
        f"Pfactor lines from {q} on; from the plan of one to that of a later one",
        partial(_write_queue, "Pfactor=1,2,{},-1", q, size.pm1_lines + 1),
        between=(_PM1_PLAN, _PM1_PLAN, size.pm1_lines + 1),
    )
    yield Row("tf", f"-tf {p} -bits {size.tf_bits - 1},{size.tf_bits}")
    yield Row("tune", f"-tune -prp {p}", "empty cache", is_cold=True)
    yield Row("selftest", f"-selftest -prp {p}", "empty cache", is_cold=True)
    yield Row("status", "-status", f"{size.lines} lines", partial(_write_queue, "PRP=1,2,{},-1", p, size.lines))


def _noise(exponent: int, seed: int = 0) -> mpz:
    return mpz_urandomb(random_state(seed), exponent - 1)


def _run_to_set_up(words: str, folder: Path) -> None:
    run(Row("the set-up", words), folder, None)


def _write_queue(form: str, first: int, count: int, folder: Path) -> None:
    exponents = islice(primes.between(first - 1, 2 * first), count)
    (folder / "worktodo.txt").write_text("".join(f"{form.format(p)}\n" for p in exponents))


def _write_cert(exponent: int, squarings: int, folder: Path) -> None:
    (folder / f"M{exponent}.cert").write_bytes(to_bytes(_noise(exponent), exponent))
    (folder / "worktodo.txt").write_text(f"Cert={'A' * 32},1,2,{exponent},-1,{squarings}\n")


def _write_proof(exponent: int, power: int, folder: Path) -> None:
    """Write a proof of random numbers. It takes as long to verify as a valid one."""
    proof = Proof(exponent, (), _noise(exponent), (_noise(exponent, 1),) * power)
    (folder / "made-up.proof").write_bytes(b"".join(proof.parts()))


def _write_finished_test(exponent: int, folder: Path) -> None:
    """Write a savefile that claims to be of the test's last block, and one random residue under every name."""
    _run_to_set_up(f"-prp {exponent} -iters {BLOCK} -proof {PROOF_POWER}", folder)
    files, residues = Savefiles(folder / str(exponent), exponent), Residues(exponent, folder / str(exponent))
    state = files.newest()
    assert state
    files.save(replace(state, k=(exponent - 1) // state.block * state.block))
    first, *others = points(exponent, PROOF_POWER)
    residues.save(first, _noise(exponent))
    for k in others:
        residues.path(k).hardlink_to(residues.path(first))


def run(row: Row, folder: Path, most_seconds: float | None) -> Run:
    """Run the row's command. Stop it as Ctrl-C does when the time is up, or when the part that counts has ended."""
    caches = "XDG_CACHE_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "OWL_TUNING_DIR"
    environment = os.environ | {name: tempfile.mkdtemp(dir=folder) for name in caches if row.is_cold}
    command, lines = [sys.executable, "-u", "-m", "owl", "-dir", str(folder), *row.words.split()], []
    start, is_late, left = time.perf_counter(), threading.Event(), row.between[2] if row.between else -1
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment) as owl:

        def stop_late() -> None:
            is_late.set()
            owl.send_signal(signal.SIGINT)

        timer = threading.Timer(most_seconds or threading.TIMEOUT_MAX, stop_late)
        timer.start()
        try:
            for line in owl.stdout or ():
                lines.append((time.perf_counter(), line))
                if row.between and row.between[1] in line and not (left := left - 1):
                    owl.send_signal(signal.SIGINT)
        finally:
            timer.cancel()
    outcome = Run(start, time.perf_counter(), lines, is_late.is_set())
    has_failed = owl.returncode and not outcome.was_stopped and not (row.ends_with and outcome.times_of(row.ends_with))
    if has_failed or outcome.times_of(" EE "):
        raise BenchError(f"in {row.name}, owl said:\n{''.join(line for _, line in lines[-20:])}")
    return outcome


def table_line(row: Row, outcome: Run, meter: BusyMeter) -> str:
    start, end, notes = outcome.start, outcome.end, [row.about]
    if row.between:
        first, last, count = row.between
        start = next(iter(outcome.times_of(first)), start)
        end = max((when for when in outcome.times_of(last)[:count] if when > start), default=end)
    log = "".join(line for _, line in outcome.lines)
    if row.name == "pm1" and (plan := re.search("; (about .*)", log)):
        notes.append(
            f"planned as {plan[1]}; took {outcome.lines[-1][0] - outcome.times_of(_PM1_PLAN)[0]:.1f} s from then"
        )
    counts = {"tasks": sum(start < when <= end for when in outcome.times_of(_PM1_PLAN)) * bool(row.between)}
    counts |= {"trials": log.count(" tune: "), "cases": log.count(" squarings with ")}
    notes += [f"{count} {things}" for things, count in counts.items() if count]
    notes.append("cut short by --seconds" if outcome.was_stopped else "")
    share = meter.share(start, end)
    busy = ("", "") if share is None else (f"{share:.1%}", f"{(1 - share) * (end - start):.1f}")
    cells = row.name, f"`{f'owl {row.words}'.strip()}`", f"{end - start:.1f}", *busy, "; ".join(filter(None, notes))
    return f"| {' | '.join(cells)} |"


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help="Rows, such as ll, or ll:small for one size; by default all.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="Stop each command after so long.")] = None,
    logs: Annotated[Path | None, typer.Option(help="A file for all that owl says, with the time of each line.")] = None,
) -> None:
    """Rows that do not start with an empty cache use your own, so run them twice to leave out the builds."""
    every = {f"{row.name}:{size.name}": row for size in SIZES for row in rows(size)}
    if unknown := {*(names or ())} - {*every, *(row.name for row in every.values())}:
        raise typer.BadParameter(f"there is no row {min(unknown)}; there are {', '.join(every)}")
    wanted = names or [row.name for row in rows(SIZES[0])]
    print("| Row | Command | Wall time, s | GPU at work | GPU idle, s | |\n|---|---|---|---|---|---|")
    with closing(BusyMeter()) as meter:
        for row in (row for name in wanted for key, row in every.items() if name in (key, row.name)):
            with tempfile.TemporaryDirectory() as folder:
                row.set_up(Path(folder))
                outcome = run(row, Path(folder), seconds)
                print(table_line(row, outcome, meter), flush=True)
            if logs:
                with logs.open("a") as file:
                    file.writelines(f"{when - outcome.start:7.2f} {line}" for when, line in outcome.lines)


if __name__ == "__main__":
    typer.run(main)
