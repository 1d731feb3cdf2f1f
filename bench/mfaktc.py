"""Times a few classes of an mfaktc binary that the user has built."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from bench.timing import BenchError

BEST = ("GPUSieveSize=2047", "GPUSievePrimes=82486", "GPUSieveProcessSize=16")  # of those tried on Hopper
_FIXED = ("SieveOnGPU=1", "Checkpoints=0", "PrintMode=0", "Logging=0", "Stages=0", "ProgressFormat=class %c took %t s")


def seconds_a_class(binary: Path, settings: Sequence[str], exponent: int, bits: int, classes: int, warm: int) -> float:
    """Return the mean of its own timings of so many classes, after `warm` that are left out."""
    said, timings = [], list[float]()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mfaktc.ini").write_text("".join(f"{line}\n" for line in (*settings, *_FIXED)))
        words = [str(binary.absolute()), "-tf", str(exponent), str(bits - 1), str(bits)]
        with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            try:
                for line in run.stdout or ():
                    said.append(line)
                    timings += map(float, re.findall(r"class +\d+ took +([\d.]+) s", line))
                    if len(timings) >= warm + classes:
                        return fmean(timings[warm:])
            finally:
                run.kill()
    raise BenchError(f"mfaktc said:\n{''.join(said)[-1000:]}")
