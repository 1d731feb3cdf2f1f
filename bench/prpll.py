"""Times a PRPLL binary, and asks it which of its number types and shapes are worth timing."""

import math
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import gmpy2

from bench.timing import BLOCK, PATIENCE_SECONDS, BenchError, Timing

# Its best flags on Hopper, for its CUDA back end: those of its own tuner for FP64, and those of a search for M31+M61,
# which also suit FP64+M31 better.
FP64_USE = "INPLACE=1,LOADS=45543,STORES=21,TABMUL_CHAIN=1,WMUL=4,MULTI_Q=1,L1CUDA=3"
MIXED_USE = "INPLACE=1,LOADS=45543,STORES=21,WMUL=2,MULTI_Q=1,L1CUDA=0,MODM31=1,ZEROHACK_W=0"
FP64_TYPES = "", "51:"  # as its -fft starts: FP64 alone, and with M31
# Roughly, on an H100: each type's microseconds for 2^20 words. A type that should take far longer is not timed.
_COSTS = {"": 26, "51:": 42, "1:": 61, "2:": 53, "3:": 45, "4:": 77}
_MOST_COST = 1.2  # over that of the cheapest
BEST_FP64_FFTS = {
    **{10100009: "256:4:256:212", 20300003: "256:9:256:201", 37000039: "512:4:512:201", 57900001: "512:6:512:201"},
    **{77900051: "512:9:512:201", 89796247: "512:10:512:101", 111000007: "512:12:512:201", 136279841: "512:15:512:201"},
    **{148777061: "512:16:512:201", 160000003: "1024:9:512:202", 250000013: "1024:14:512:201"},
    332200007: "1024:9:1024:201",
}

# It logs only at multiples of 1000 that divide the interval between its checks.
ITERATIONS = (1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000, 500_000)
_SHORT_BLOCK = 200

_EXACT_VARIANTS = "211", "111", "212"  # they hold more bits
_VARIANTS = "201", "101", "202", *_EXACT_VARIANTS  # the likeliest to win first
_LIMIT_LINE = re.compile(r" (\d\d?:)?(\d{3}|\dK):(\d+):(\d+K?):(\d{3}) \| [\d.]+ \| +([\d.]+)")


@dataclass(frozen=True)
class _Shape:
    prefix: str  # of its number type
    width: int
    middle: int
    height: int

    @property
    def points(self) -> int:
        return self.width * self.middle * self.height

    @property
    def rank(self) -> tuple[float, int]:
        """The known winners are 512 by 512, with a large middle."""
        distance = abs(math.log2(self.width / 512)) + abs(math.log2(self.height / 512))
        return distance, -self.middle


@dataclass(frozen=True)
class Prpll:
    binary: Path
    cache: Path  # the folder for its compiled kernels
    use: str | None = None

    def candidates(self, exponent: int, count: int, may_use_fp64: bool) -> list[str]:
        """Return values for -fft: so many for each number type that may be the fastest for the exponent.
        Where FP64's least size has only short heights or needs an exact variant, which are slow, the next size is among
        them too."""
        prefixes = [prefix for prefix in _COSTS if may_use_fp64 or prefix not in FP64_TYPES]
        found = {prefix: ffts for prefix in prefixes if (ffts := self._of_type(exponent, prefix))}
        if not found:
            raise BenchError(f"PRPLL lists no shape for {exponent}")
        costs = {
            prefix: _COSTS[prefix] * math.prod(map(int, ffts[0].split(":")[-4:-1])) for prefix, ffts in found.items()
        }
        ffts = [fft for each in found if costs[each] <= _MOST_COST * min(costs.values()) for fft in found[each][:count]]
        if ffts[0] in found.get("", []) and exponent not in BEST_FP64_FFTS:
            width, middle, height, variant = ffts[0].split(":")
            if int(height) < 512 or variant in _EXACT_VARIANTS:
                ffts += self._of_type(exponent, "", above=int(width) * int(middle) * int(height))[:1]
        return ffts

    def _of_type(self, exponent: int, prefix: str, above: int = 0) -> list[str]:
        """Return the values of the least size that fits and has more points than `above`: other shapes first, then
        other variants of them."""
        if not prefix and exponent in BEST_FP64_FFTS:
            return [BEST_FP64_FFTS[exponent]]
        fitting: dict[_Shape, list[str]] = defaultdict(list)
        for variant in _VARIANTS:
            for (shape, its_variant), limit in self._limits.items():
                if (
                    (shape.prefix, its_variant) == (prefix, variant)
                    and exponent <= limit
                    and shape.width >= shape.height
                ):
                    # The other types are listed in one variant, as all hold the same. 202 is their fastest.
                    sides = f"{shape.width}:{shape.middle}:{shape.height}"
                    fitting[shape].append(f"{prefix}{sides}:{'202' if prefix else variant}")
        least = min((shape.points for shape in fitting if shape.points > above), default=0)
        ranked = sorted(
            (turn, shape.rank, fft)
            for shape, ffts in fitting.items()
            if shape.points == least
            for turn, fft in enumerate(ffts)
        )
        return [fft for _, _, fft in ranked]

    def build(self, exponent: int, fft: str) -> None:
        """Have PRPLL compile all its kernels for the exponent into the cache. It has by its first check."""
        self._run_to(2 * _SHORT_BLOCK, exponent, fft, _SHORT_BLOCK, log_every=1000)

    def screen(self, exponent: int, iterations: int, fft: str) -> float:
        """Return a rough time, from a run that needs few iterations to get going."""
        return float(self._run_to(iterations, exponent, fft, _SHORT_BLOCK, iterations)[0][0]["microseconds"])

    def time(self, exponent: int, iterations: int, fft: str, workers: int = 1) -> Timing:
        """Time a PRP test by its log, leaving out the first two blocks and every check.
        Further workers take the primes just below the exponent."""
        lines, ends = zip(*self._run_to(iterations, exponent, fft, BLOCK, iterations, workers), strict=True)
        times = [float(line["microseconds"]) for line in lines]
        if max(ends) - min(ends) > 0.25 * iterations * times[0] / 1e6:  # one may have had to compile first
            raise BenchError("PRPLL's workers did not run side by side, so their speeds cannot be added")
        return Timing(1 / sum(1 / each for each in times), lines[0]["res64"], fft)

    def _run_to(
        self, iteration: int, exponent: int, fft: str, block: int, log_every: int, workers: int = 1
    ) -> list[tuple[re.Match[str], float]]:
        """Run until each worker has logged the iteration. Return those lines, each with the time of its coming."""
        use = self.use or (FP64_USE if fft.count(":") == 3 else MIXED_USE)
        flags = "-cache", "-use", use, "-fft", fft, "-block", block, "-log", log_every, "-proof", 1, "-workers", workers
        pattern = re.compile(rf" {iteration} (?P<res64>\w{{16}}) +(?P<microseconds>[\d.]+)\s")
        found: dict[Path, tuple[re.Match[str], float]] = {}
        with tempfile.TemporaryDirectory() as name:
            folder, said, deadline = Path(name), "", time.perf_counter() + PATIENCE_SECONDS
            (folder / "kernel-cache").symlink_to(self.cache.absolute())
            for worker in range(workers):
                (folder / f"worktodo-{worker}.txt").write_text(f"PRP=N/A,1,2,{exponent},-1,77,0\n")
                exponent = int(gmpy2.prev_prime(exponent))
            with subprocess.Popen(self._command(*flags), cwd=folder, stdout=subprocess.DEVNULL) as process:
                try:
                    while len(found) < workers and " EE " not in said:
                        if process.poll() is not None or time.perf_counter() > deadline:
                            break
                        time.sleep(0.02)
                        for path in folder.glob("gpuowl-?.log"):  # its console is buffered
                            if line := pattern.search(said := path.read_text()):
                                found.setdefault(path, (line, time.perf_counter()))
                finally:
                    process.kill()
        if len(found) < workers or " EE " in said:
            raise BenchError(f"PRPLL with -fft {fft} said:\n{said[-1000:]}")
        return [found[path] for path in sorted(found)]

    @cached_property
    def _limits(self) -> dict[tuple[_Shape, str], float]:
        """The greatest exponent of each shape and variant. The listing rounds it to a tenth of a million."""
        with tempfile.TemporaryDirectory() as folder:
            words = self._command("-info", "256K-128M")
            listing = subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout
        return {
            (_Shape(prefix, _number(width), int(middle), _number(height)), variant): (float(millions) - 0.05) * 1e6
            for prefix, width, middle, height, variant, millions in _LIMIT_LINE.findall(listing)
        }

    def _command(self, *flags: object) -> list[str]:
        return [str(self.binary.absolute()), *map(str, flags)]


def _number(text: str) -> int:
    return int(text[:-1]) * 1024 if text.endswith("K") else int(text)
