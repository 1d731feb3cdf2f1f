"""Computes a long power with checks and saves, for P-1's stage 1."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from gmpy2 import mpz

from owl.tasks.checking.gerbicz import res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.checking.schedule import CheckIntervals
from owl.tasks.events import Checked
from owl.tasks.pm1.powering import Powering


@dataclass
class LongPower:
    """Computes base^power from the highest bit down. After k bits, x is the base raised to the k highest bits.

    If `intervals.total` exceeds the bits of `power`, the rest are leading zeros, which only shift the blocks."""

    base: mpz | None  # None means 3
    power: mpz
    block: int
    recovery: Recovery[Powering]
    intervals: CheckIntervals
    check_stop: Callable[[], None]

    def run(self, k: int, x: mpz, goal: int, save: Callable[[int, mpz], None]) -> None:
        """Go from the verified x at k to `goal`, and call `save(k, x)` after each check that passes."""
        recovery, intervals, bits = self.recovery, self.intervals, self.power.bit_length()
        while k < goal:
            self.check_stop()
            reached, iteration_time = self._run_interval(k, x, goal)
            squared = time.perf_counter()
            if (verified := recovery.workspace.verify()) is None:
                recovery.failed(reached, k)
                continue
            k, x = reached, verified
            recovery.passed(k)
            intervals.checks_passed += 1
            save(k, x)
            seconds = time.perf_counter() - squared
            intervals.report(Checked(intervals.stage, k, bits, res64(x), iteration_time, seconds, recovery.errors))
            if k < goal:
                recovery.move_up_if_needed()

    def _run_interval(self, k: int, x: mpz, goal: int) -> tuple[int, float]:
        """Run until a check is due. Return the k reached and the seconds that a squaring took."""
        powering, block, total = self.recovery.workspace, self.block, self.intervals.total
        zeros = total - self.power.bit_length()
        start, end = k + zeros, goal + zeros
        length = min(block - start % block, end - start)
        limit = end - end % block if length == block else start + length  # a short block has a check of its own
        powering.begin(x, self.base, length)
        reached, iteration_time = self.intervals.run(
            start, limit, block, lambda at, times: powering.run_block(self.power[total - at - times : total - at])
        )
        return reached - zeros, iteration_time
