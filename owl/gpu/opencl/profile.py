"""Measures each kernel's time for -time, by the device's own clock, from a sample of its launches."""

from collections import Counter, defaultdict, deque
from statistics import fmean

import numpy as np
import pyopencl as cl

STRIDE = 32  # one launch in this many is timed

# How often a kernel reads or writes each word: as a part of a point, in a register, and on its way to or from the host.
# Most kernels read and write each point once.
_TRAFFIC = {"enter": (1, 1, 0), "leave": (1, 1, 0), "pack": (0, 1, 2), "unpack": (0, 1, 1)}
_TRAFFIC |= {"height_multiply": (3, 0, 0), "height_resume": (3, 0, 0), "squarings": (4, 0, 0)}
_PASS_TRAFFIC = 2, 0, 0


class Profile:
    def __init__(self, points_bytes: int, register_bytes: int, number_bytes: int) -> None:
        """The sizes are those of one residue: between the passes, in a register, and on the host."""
        self._bytes = points_bytes, register_bytes, number_bytes
        self._launches: Counter[cl.Kernel] = Counter()
        self._seconds: defaultdict[cl.Kernel, list[float]] = defaultdict(list)
        self._pending: deque[tuple[cl.Kernel, cl.Event]] = deque()

    def note(self, kernel: cl.Kernel, event: cl.Event) -> None:
        if self._launches[kernel] % STRIDE == 0:
            self._pending.append((kernel, event))
            self._collect()
        self._launches[kernel] += 1

    def take_lines(self) -> list[str]:
        """Return a line for each kernel launched since the last call, the costliest first. The device must be idle."""
        self._collect()
        each = {kernel: fmean(samples) for kernel, samples in self._seconds.items()}
        spent = {kernel: seconds * self._launches[kernel] for kernel, seconds in each.items()}
        lines = []
        for kernel in sorted(spent, key=spent.__getitem__, reverse=True):
            name, share, launches = kernel.function_name, spent[kernel] / sum(spent.values()), self._launches[kernel]
            rate = np.dot(_TRAFFIC.get(name, _PASS_TRAFFIC), self._bytes) / each[kernel]
            lines.append(f"{name:15} {share:6.1%} {each[kernel] * 1e6:9.1f} us x {launches:<7} {rate / 1e9:7.1f} GB/s")
        self._launches.clear()
        self._seconds.clear()
        return lines

    def _collect(self) -> None:
        while self._pending and self._pending[0][1].command_execution_status == cl.command_execution_status.COMPLETE:
            kernel, event = self._pending.popleft()
            self._seconds[kernel].append(max(1, event.profile.end - event.profile.start) * 1e-9)
