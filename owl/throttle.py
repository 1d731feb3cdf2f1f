"""Keeps the device busy for only a share of the time, by resting in every tenth of a second.

A process drives one device, so the throttle is one object, THROTTLE. The command queue tells it when the device is
busy, and it keeps a balance of the rest that is owed. Each rest ends on a multiple of PERIOD on a clock that all
processes share, so the workers of one card rest together."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from owl.stop import Stop

PERIOD = 0.1  # seconds
_MAX_OWED = 10.0  # seconds; on Windows the clock runs on while the machine sleeps, which would look like work


class Throttle:
    def __init__(self) -> None:
        self.share = 1.0  # any thread may set it
        self.stop = Stop()  # while this is set there are no rests, so that the task saves quickly
        self.rested = 0.0  # seconds, in all
        self._owed = 0.0
        self._timings = 0  # the number of `uninterrupted` blocks that are open

    @property
    def is_on(self) -> bool:
        return self.share < 1 and not self._timings and not self.stop.requested

    def is_rest_due(self, busy_since: float) -> bool:
        """Return True if a device that has been busy since that perf_counter() should finish its work and rest."""
        now = time.perf_counter()
        return self.is_on and _period_start(now + self._owed_after(now - busy_since)) > now

    def rest_after(self, busy_seconds: float) -> None:
        """Count the work of a device that is now idle, and rest if that is due."""
        began = time.perf_counter()
        self._owed = self._owed_after(busy_seconds)
        end, now = _period_start(began + self._owed), began
        while self.is_on and now < end:
            time.sleep(min(end - now, PERIOD))
            now = time.perf_counter()
        self._owed -= min(now - began, self._owed + PERIOD)
        self.rested += now - began

    def _owed_after(self, busy_seconds: float) -> float:
        share = self.share
        return min(self._owed + busy_seconds * (1 - share) / share, _MAX_OWED) if share < 1 else 0.0


THROTTLE = Throttle()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off the rests until the end of the block, so that it can time the device at its full speed."""
    THROTTLE._timings += 1
    try:
        yield
    finally:
        THROTTLE._timings -= 1
    THROTTLE.rest_after(0.0)


def working_clock() -> float:
    """Return the seconds on a clock that stands still during the rests."""
    return time.perf_counter() - THROTTLE.rested


def _period_start(moment: float) -> float:
    return moment - moment % PERIOD
