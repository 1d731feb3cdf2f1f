"""Times a PRPLL binary, and asks it which of its number types and shapes are worth timing."""

import math
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import gmpy2

from bench.timing import PATIENCE_SECONDS, BenchError, Timing

# Its best flags on Hopper, for its CUDA back end: those of its own tuner for FP64, and those of a search for M31+M61.
FP64_USE = "INPLACE=1,LOADS=45543,STORES=21,TABMUL_CHAIN=1,WMUL=4,MULTI_Q=1,L1CUDA=3"
NO_FP64_USE = "INPLACE=1,LOADS=45543,STORES=21,WMUL=2,MULTI_Q=1,L1CUDA=0,MODM31=1,ZEROHACK_W=0"
FP64_TYPES = "", "51:"  # as its -fft starts: FP64 alone, and with M31
# Roughly, on an H100: each type's microseconds for 2^20 words. A type that should take far longer is not timed.
_COSTS = {"": 26, "51:": 44, "1:": 61, "2:": 53, "3:": 45, "4:": 77}
_MOST_COST = 1.2  # over that of the cheapest
BEST_FP64_FFTS = {
    **{10100009: "256:4:256:212", 20300003: "256:9:256:201", 37000039: "512:4:512:201", 57900001: "512:6:512:201"},
    **{77900051: "512:9:512:201", 89796247: "512:10:512:101", 111000007: "512:12:512:201", 136279841: "512:15:512:201"},
    **{148777061: "512:16:512:201", 160000003: "1024:9:512:202", 250000013: "1024:14:512:201"},
    332200007: "1024:9:1024:201",
}

# It stops only at multiples of 10,000, and logs only at divisors of a million.
ITERATIONS = (10_000, 20_000, 40_000, 50_000, 100_000, 200_000, 250_000, 500_000)

_VARIANTS = ("201", "101", "202", "211", "111", "212")  # the likeliest to win first; the later ones hold more bits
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
    may_use_fp64: bool = True
    use: str | None = None

    def candidates(self, exponent: int, count: int) -> list[str]:
        """Return values for -fft: so many for each number type that may be the fastest for the exponent."""
        prefixes = [prefix for prefix in _COSTS if self.may_use_fp64 or prefix not in FP64_TYPES]
        found = {prefix: ffts for prefix in prefixes if (ffts := self._of_type(exponent, prefix))}
        if not found:
            raise BenchError(f"PRPLL lists no shape for {exponent}")
        costs = {
            prefix: _COSTS[prefix] * math.prod(map(int, ffts[0].split(":")[-4:-1])) for prefix, ffts in found.items()
        }
        return [fft for each in found if costs[each] <= _MOST_COST * min(costs.values()) for fft in found[each][:count]]

    def _of_type(self, exponent: int, prefix: str) -> list[str]:
        """Return the values of the least size that fits: other shapes first, then other variants of them."""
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
        least = min((shape.points for shape in fitting), default=0)
        ranked = sorted(
            (turn, shape.rank, fft)
            for shape, ffts in fitting.items()
            if shape.points == least
            for turn, fft in enumerate(ffts)
        )
        return [fft for _, _, fft in ranked]

    def time(self, exponent: int, iterations: int, fft: str, workers: int = 1) -> Timing:
        """Time a PRP test by its log, leaving out the first 2000 iterations and every check.
        Further workers take the primes just below the exponent."""
        with tempfile.TemporaryDirectory() as name:
            folder, p = Path(name), exponent
            for worker in range(workers):
                (folder / f"worktodo-{worker}.txt").write_text(f"PRP=N/A,1,2,{p},-1,77,0\n")
                p = gmpy2.prev_prime(p)
            has_fp64 = fft.count(":") == 3 or fft.startswith(FP64_TYPES[1])
            use = ["-use", self.use or (FP64_USE if has_fp64 else NO_FP64_USE)]
            said = self._run(
                folder, *use, "-fft", fft, "-iters", iterations, "-log", iterations, "-proof", 1, "-workers", workers
            )
            paths = sorted(folder.glob("gpuowl-?.log"))
            logs, ends = [path.read_text() for path in paths], [path.stat().st_mtime for path in paths]
        lines = [line for log in logs if (line := re.search(rf" OK +{iterations} (\w{{16}}) +([\d.]+) ", log))]
        if len(lines) < workers or any(" EE " in log for log in logs):
            raise BenchError(f"PRPLL with -fft {fft} said:\n{said[-1000:]}")
        if max(ends) - min(ends) > 0.25 * iterations * float(lines[0][2]) / 1e6:  # one may have had to compile first
            raise BenchError("PRPLL's workers did not run side by side, so their speeds cannot be added")
        return Timing(1 / sum(1 / float(line[2]) for line in lines), lines[0][1], fft)

    @cached_property
    def _limits(self) -> dict[tuple[_Shape, str], float]:
        """The greatest exponent of each shape and variant. The listing rounds it to a tenth of a million."""
        with tempfile.TemporaryDirectory() as folder:
            listing = self._run(Path(folder), "-info", "256K-128M")
        return {
            (_Shape(prefix, _number(width), int(middle), _number(height)), variant): (float(millions) - 0.05) * 1e6
            for prefix, width, middle, height, variant, millions in _LIMIT_LINE.findall(listing)
        }

    def _run(self, folder: Path, *flags: object) -> str:
        words = [str(self.binary.absolute()), *map(str, flags)]
        run = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        return run.stdout + run.stderr


def _number(text: str) -> int:
    return int(text[:-1]) * 1024 if text.endswith("K") else int(text)
