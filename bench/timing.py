"""Times owl: the command as users run it, and its engines alone."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from owl.arithmetic.engine import Register
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl.devices import choose_device
from owl.tasks.checking.gerbicz import res64

BLOCK = 1000  # both programs' own choice at these sizes
PATIENCE_SECONDS = 120  # for any one run

CHECK_LINE = re.compile(
    r" OK +(?P<k>\d+) .* (?P<microseconds>\d+) us/it; .* (?P<res64>\w{16}) \(check (?P<check>[\d.]+)s\)"
)

T = TypeVar("T")


class BenchError(Exception):
    """A run gave no time that can be trusted."""


@dataclass(frozen=True)
class Timing:
    microseconds: float  # an iteration; with several tests at once, the time in which they do one between them
    res64: str
    fft: str


def command(folder: str, exponent: int, iterations: int) -> list[str]:
    return [sys.executable, "-m", "owl", "-dir", folder, "-prp", str(exponent), "-iters", str(iterations)]


def time_command(exponent: int, iterations: int, *flags: str) -> Timing:
    """Time a PRP test by owl's log, whose times include no check. The first block is left out."""
    with tempfile.TemporaryDirectory() as folder:
        words = [*command(folder, exponent, iterations), *flags]
        run = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    checks, ffts = list(CHECK_LINE.finditer(run.stdout)), re.findall(r" FFT: \S+ (\S+)", run.stdout)
    if run.returncode or len(checks) < 2 or not ffts or " EE " in run.stdout:
        raise BenchError(f"owl said:\n{run.stdout[-1500:]}{run.stderr[-500:]}")
    ks = [int(check["k"]) for check in checks]
    total = sum(
        int(check["microseconds"]) * (k - before) for check, k, before in zip(checks[1:], ks[1:], ks, strict=False)
    )
    return Timing(total / (ks[-1] - ks[0]), checks[-1]["res64"], ffts[-1])


def default_engine(exponent: int, fft: str | None = None) -> GpuEngine:
    return GpuEngineFactory(choose_device(None), parse_fft(fft) if fft else None)(exponent)


def time_two_at_once(exponent: int, iterations: int, fft: str | None) -> Timing:
    return _time_engines([default_engine(exponent, fft) for _ in range(2)], iterations)


def time_portable(exponent: int, iterations: int, fft: str | None) -> Timing:
    device = choose_device(None)
    shape = GpuEngineFactory(device, parse_fft(fft) if fft else None).space(exponent).shape
    return _time_engines([GpuEngine(device, Plan(exponent, shape, Variant()))], iterations)


def _time_engines(engines: list[GpuEngine], iterations: int) -> Timing:
    """Time engines that run side by side, each in a thread of its own, doing what a test does between checks."""
    xs, checks = ([engine.register(value) for engine in engines] for value in (3, 1))

    def seconds_for(blocks: int) -> float:
        def run(engine: GpuEngine, x: Register, check: Register) -> None:
            for _ in range(blocks):
                engine.multiply(check, x)
                engine.square(x, BLOCK)
            engine.health()  # waits for the engine

        start = time.perf_counter()
        with ThreadPoolExecutor(len(engines)) as threads:
            list(threads.map(run, engines, xs, checks))
        return time.perf_counter() - start

    seconds_for(1)
    microseconds = 1e6 * seconds_for(iterations // BLOCK - 1) / (iterations - BLOCK) / len(engines)
    residues = {f"{res64(engine.read(x)):016x}" for engine, x in zip(engines, xs, strict=True)}
    return Timing(microseconds, " and ".join(residues), str(engines[0].plan.shape))


def card() -> str:
    return choose_device(None).name


def apart(function: Callable[..., T], *arguments: object) -> T:
    """Call the function in a new process, so that this one never holds the device, and outlives a driver that fails."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(PATIENCE_SECONDS)
