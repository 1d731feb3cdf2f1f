"""Decides whether a worker whose device has failed gets a new process, and when.

A reset of the driver voids all that the old process had on the card, after which the card works again."""

import time
from dataclasses import dataclass

DELAYS = (2.0, 10.0, 30.0, 120.0, 300.0)  # seconds before each restart in a row
UNPROVEN_RESTARTS = 2  # for a worker that has never made progress, whose device is probably of no use
FORGIVEN_SECONDS = 3600.0  # after so much work since the last failure, the count starts again


@dataclass
class Restarts:
    """The restarts of one worker."""

    count: int = 0  # in a row
    _due: float = 0.0
    _has_worked: bool = False

    @property
    def limit(self) -> int:
        return len(DELAYS) if self._has_worked else UNPROVEN_RESTARTS

    @property
    def is_waiting(self) -> bool:
        return time.monotonic() < self._due

    def schedule(self, worked_seconds: float, is_unsuited: bool = False) -> float | None:
        """Count a failure that follows so much work. Return the seconds until the restart, or None if there is none.

        A device that `is_unsuited` to the flags gets none, unless it has worked with them: while a driver is being
        reset, its device can seem to lack features that it has."""
        self._has_worked |= worked_seconds > 0
        if worked_seconds >= FORGIVEN_SECONDS:
            self.count = 0
        if self.count >= self.limit or (is_unsuited and not self._has_worked):
            return None
        delay = DELAYS[self.count]
        self.count, self._due = self.count + 1, time.monotonic() + delay
        return delay
