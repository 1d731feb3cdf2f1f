"""Times an mfaktc binary that the user has built, on a few classes of a level or on the first lines of a queue."""

import re
import subprocess
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import fmean

from bench.timing import BenchError

BEST = ("GPUSieveSize=2047", "GPUSievePrimes=82486", "GPUSieveProcessSize=16")  # for long levels on Hopper
_FIXED = ("SieveOnGPU=1", "Checkpoints=0", "PrintMode=0", "Logging=0", "Stages=0", "ProgressFormat=%c is %p%% in %t s")


def level_seconds(binary: Path, settings: Sequence[str], exponent: int, bits: int, classes: int) -> float:
    """Return the time of a level, from the mean of its own timings of so many classes after the first."""
    line = f"Factor={exponent},{bits - 1},{bits}"
    with closing(_matches(binary, settings, [line], r"(\d+) is +([\d.]+)% in +([\d.]+) s")) as found:
        timed = [match for _, match in islice(found, 1, classes + 1)]
    has_few_classes = float(timed[0][2]) / int(timed[0][1]) > 0.5  # the percentage of one class
    return fmean(float(match[3]) for match in timed) * (96 if has_few_classes else 960)


def queue_seconds(binary: Path, settings: Sequence[str], lines: Sequence[str], timed: int) -> float:
    """Return the wall time of the lines: that of its start, and that of the first `timed` lines scaled to all."""
    with closing(_matches(binary, settings, [*lines, lines[0]], "got assignment")) as found:
        times = [seconds for seconds, _ in islice(found, timed + 1)]
    return times[0] + (times[-1] - times[0]) * len(lines) / timed


def _matches(
    binary: Path, settings: Sequence[str], lines: Sequence[str], pattern: str
) -> Generator[tuple[float, re.Match[str]], None, None]:
    """Run the lines, and yield each match in its output with the seconds since its start. It must not end first."""
    said = ""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mfaktc.ini").write_text("".join(f"{line}\n" for line in (*settings, *_FIXED)))
        Path(folder, "worktodo.txt").write_text("".join(f"{line}\n" for line in lines))
        began, output = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(
            [binary.absolute()], cwd=folder, stdout=output, stderr=subprocess.STDOUT, text=True
        ) as run:
            try:
                for line in run.stdout or ():
                    said = said[-1000:] + line
                    if match := re.search(pattern, line):
                        yield time.perf_counter() - began, match
            finally:
                run.kill()
    raise BenchError(f"mfaktc said:\n{said}")
