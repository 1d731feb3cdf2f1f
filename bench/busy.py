"""Measures how long an NVIDIA card runs kernels, by the driver's own count, which takes nothing from the program."""

import shutil
import subprocess
import threading
import time
from itertools import pairwise

LAG_SECONDS = 0.2  # a sample is the mean over about so long before it


class BusyMeter:
    """Samples the first card's utilization until it is closed. Without nvidia-smi there are no samples."""

    def __init__(self) -> None:
        self._samples: list[tuple[float, float]] = []
        query = "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=50"
        program = shutil.which("nvidia-smi")
        self._process = subprocess.Popen([program, *query], stdout=subprocess.PIPE, text=True) if program else None
        threading.Thread(target=self._listen, daemon=True).start()

    def share(self, start: float, end: float) -> float | None:
        """Return the share of that span of `time.perf_counter` in which a kernel ran, or None if it is not known."""
        time.sleep(max(0, end + 2 * LAG_SECONDS - time.perf_counter()))
        return mean_between(self._samples, start + LAG_SECONDS, end + LAG_SECONDS) if self._samples else None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _listen(self) -> None:
        for line in (self._process and self._process.stdout) or ():
            if line.strip().isdecimal():
                self._samples.append((time.perf_counter(), int(line) / 100))


def mean_between(samples: list[tuple[float, float]], start: float, end: float) -> float:
    """Return the mean over time of samples (time, value), each of which stands for the time since the one before."""
    parts = (value * max(0, min(now, end) - max(before, start)) for (before, _), (now, value) in pairwise(samples))
    return sum(parts) / (end - start)
