"""Launches several squarings at a time, with both passes in one kernel: see kernels/joined/squarings.cl."""

import struct
from collections.abc import Callable, Sequence

from owl.gpu.fft.checksum import Step
from owl.gpu.opencl.stream import Launch

MOST_SQUARINGS = 16  # in one launch

_STEPS = struct.Struct(f"{MOST_SQUARINGS}I")


class JoinedPasses:
    def __init__(self, launch: Launch, place_of: Callable[[int | None], tuple[int, int]], most: int) -> None:
        """`launch` does one squaring, and `most` is how many one may do."""
        self._launches = {times: launch.times_as_large(times) for times in range(1, most + 1)}
        self._place_of = place_of

    def run(self, steps: Sequence[Step], entries: Sequence[int]) -> None:
        """Do a width pass and then a height pass for each step. The entries of the checksum's log are consecutive."""
        most, previous, packed = len(self._launches), None, b""
        for first in range(0, len(steps), most):
            if (part := steps[first : first + most]) != previous:
                previous, packed = part, _STEPS.pack(*map(self._encode, part), *[0] * (MOST_SQUARINGS - len(part)))
            self._launches[len(part)].on(packed, entries[first])()

    def _encode(self, step: Step) -> int:
        factor, minus_bit = step
        word, bit = self._place_of(minus_bit)
        return 128 * word + 2 * bit + (factor == 3)
