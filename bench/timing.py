"""Times owl: the command as users run it, and its engines alone."""

import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from bench.held import Held
from bench.offline import starting_plan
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
LIMITS = "48 KB", "portable"  # the settings that owl starts from on a GeForce, and those that any device can run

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


class Command:
    """A PRP test by the owl command, which is held once its kernels are built and tested."""

    def __init__(self, exponent: int, iterations: int, fft: str | None) -> None:
        self._folder = tempfile.TemporaryDirectory()
        words = command(self._folder.name, exponent, iterations) + (["-fft", fft] if fft else [])
        self._held = Held(words, " FFT: ")

    def time(self) -> Timing:
        """Run the test, and time it by owl's log, whose times include no check. The first block is left out."""
        status, said = self._held.finish()
        checks, ffts = list(CHECK_LINE.finditer(said)), re.findall(r" FFT: \S+ (\S+)", said)
        if status or len(checks) < 2 or len(ffts) != 1 or " EE " in said or "plainer kernels" in said:
            raise BenchError(f"owl said:\n{said[-2000:]}")
        ks = [int(check["k"]) for check in checks]
        times = (int(check["microseconds"]) for check in checks[1:])
        total = sum(time * (k - before) for time, (before, k) in zip(times, pairwise(ks), strict=True))
        return Timing(total / (ks[-1] - ks[0]), checks[-1]["res64"], ffts[0])

    def close(self) -> None:
        self._held.close()
        self._folder.cleanup()


def default_engine(exponent: int, fft: str | None = None) -> GpuEngine:
    return GpuEngineFactory(choose_device(None), parse_fft(fft) if fft else None)(exponent)


def squaring_microseconds(engine: GpuEngine, x: Register, squarings: int, minus_bit: int | None = None) -> float:
    """Return the time of a squaring. That leaves out the host's part of the checksum, which in a test runs beside the
    device's later work."""
    start = time.perf_counter()
    engine.square(x, squarings, minus_bit=minus_bit)
    engine.passes.stream.finish(promptly=True)
    seconds = time.perf_counter() - start
    if not engine.health().is_good:
        raise SystemExit(f"{engine.exponent} failed its check")
    return 1e6 * seconds / squarings


def time_two_at_once(exponent: int, iterations: int, fft: str | None) -> Timing:
    return _time_engines([default_engine(exponent, fft) for _ in range(2)], iterations)


def limited_plan(exponent: int, fft: str | None, limit: str) -> Plan:
    """Return the plan of one of LIMITS, in the number type and size that owl takes on this device."""
    device = choose_device(None)
    shape = GpuEngineFactory(device, parse_fft(fft) if fft else None).space(exponent).shape
    if limit == "portable":
        return Plan(exponent, shape, Variant())
    return starting_plan("sm_86", exponent, str(shape), "", device.handle.max_compute_units, shape_is_given=False)


def build_limited(exponent: int, fft: str | None, limit: str) -> None:
    GpuEngine(choose_device(None), limited_plan(exponent, fft, limit)).close()


def time_limited(exponent: int, iterations: int, fft: str | None, limit: str) -> Timing:
    return time_plan(limited_plan(exponent, fft, limit), iterations)


def time_plan(plan: Plan, iterations: int) -> Timing:
    with closing(GpuEngine(choose_device(None), plan)) as engine:
        return _time_engines([engine], iterations)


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
