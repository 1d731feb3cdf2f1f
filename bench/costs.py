"""What a test costs besides its squarings: start-up, checks and saves, memory and CPU. Needs Linux."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from typing import Annotated

import psutil
import typer

from bench import timing
from bench.timing import BLOCK, CHECK_LINE, BenchError
from owl.tasks.checking.schedule import seconds_between_checks

BARE_SECONDS = 2.0
CPU_SAMPLE_SECONDS = 3.0  # after the first check, and well before the second


@dataclass(frozen=True)
class Check:
    k: int
    ended: float  # by the clock, which is finer than the log's whole microseconds an iteration
    seconds: float  # with the save


@dataclass
class Run:
    start_seconds: float = 0.0
    checks: list[Check] = field(default_factory=list)
    cpu_share: float = 0.0
    peak_bytes: int = 0


def bare_engine(exponent: int) -> tuple[float, int]:
    """Return the seconds of a squaring with nothing else going on, and the device memory of a test."""
    engine = timing.default_engine(exponent)
    x, _, _ = (engine.register(3) for _ in range(3))
    times = 50
    for _ in range(3):  # the first two find how many fill the time, and warm the device
        start = time.perf_counter()
        engine.square(x, times)
        engine.health()  # waits for the engine
        iteration_time = (time.perf_counter() - start) / times
        times = min(round(BARE_SECONDS / iteration_time) + 1, 50 * times)
    return iteration_time, engine.allocated


def watch(folder: str, exponent: int, iterations: int) -> Run:
    run, said, start = Run(), "", time.perf_counter()
    with subprocess.Popen(timing.command(folder, exponent, iterations), stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            now, said = time.perf_counter(), said + line
            if "blockSize" in line:  # the test begins, or has been loaded
                run.start_seconds = now - start
            elif check := CHECK_LINE.search(line):
                run.checks.append(Check(int(check["k"]), now, float(check["check"])))
                if len(run.checks) == 1:
                    run.cpu_share = psutil.Process(process.pid).cpu_percent(CPU_SAMPLE_SECONDS) / 100
        _, status, usage = os.wait4(process.pid, 0)
    if status or not run.start_seconds or " EE " in said:
        raise BenchError(f"owl said:\n{said}")
    run.peak_bytes = 1024 * usage.ru_maxrss
    return run


def main(
    exponent: Annotated[int, typer.Argument()] = 148777061,
    seconds: Annotated[float, typer.Option(min=2 * CPU_SAMPLE_SECONDS, help="How long the test runs.")] = 18.0,
) -> None:
    bare_seconds, device_bytes = timing.apart(bare_engine, exponent)  # this also builds the kernels, so starts are warm
    with tempfile.TemporaryDirectory() as folder:
        fresh = watch(folder, exponent, max(2, round(seconds / bare_seconds / BLOCK)) * BLOCK)
        resumed = watch(folder, exponent, 0)

    first, *later = fresh.checks
    check_seconds = sum(check.seconds for check in later)
    iteration_time = (later[-1].ended - first.ended - check_seconds) / (later[-1].k - first.k)
    one_check, interval = check_seconds / len(later), seconds_between_checks(checks_passed=100, checks_failed=0)
    check_share = one_check / (interval + one_check)
    product_share = (1 - bare_seconds / iteration_time) * (1 - check_share)
    figures = {
        "To the first squaring of a new test": f"{fresh.start_seconds:.1f} s",
        "To the first squaring after a savefile": f"{resumed.start_seconds:.1f} s",
        "A squaring of the bare engine": f"{1e6 * bare_seconds:.1f} us",
        "An iteration between checks": f"{1e6 * iteration_time:.1f} us",
        "Gerbicz products, and all else between checks": f"{product_share:.2%}",
        f"A check and a save, every {interval:.0f} s": f"{one_check:.2f} s, {check_share:.2%}",
        "All but the squarings": f"{product_share + check_share:.2%}",
        "Host memory at its peak": f"{max(fresh.peak_bytes, resumed.peak_bytes) / 1e6:.0f} MB",
        "Device memory": f"{device_bytes / 1e6:.0f} MB",
        "Of a CPU core, while squaring": f"{fresh.cpu_share:.0%}",
    }
    print(f"| M{exponent} on {timing.card()} | |\n|---|---|")
    for name, figure in figures.items():
        print(f"| {name} | {figure} |")


if __name__ == "__main__":
    typer.run(main)
