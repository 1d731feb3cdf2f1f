"""Keeps the work within -hours and -throttle."""

import time

from owl.runner.hooks import Hook
from owl.settings import Settings


class Limits(Hook):
    def __init__(self, settings: Settings) -> None:
        self._hours, self._share = settings.hours, settings.throttle / 100

    def reason_to_pause(self) -> str | None:
        """Look at the clock each time, and set no timer, which a sleep or a change of the clock would put out."""
        if self._hours is None or self._hours.include(time.time()):
            return None
        return f"until {self._hours.first} (-hours)"

    def busy_share(self, device: int | None) -> float:
        return self._share
