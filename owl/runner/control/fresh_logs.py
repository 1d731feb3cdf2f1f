"""Touches the logs during a pause. AutoPrimeNet reports a stall if a log's time of change stands still."""

import os
from contextlib import suppress

from owl.gimps import layout
from owl.runner.hooks import PollingHook
from owl.settings import Settings


class FreshLogs(PollingHook):
    poll_seconds = 20.0

    def __init__(self, settings: Settings) -> None:
        self._is_paused = False

    def on_pause(self, reason: str | None) -> None:
        self._is_paused = reason is not None

    def poll(self) -> None:
        for files in layout.sets_here() if self._is_paused else ():
            with suppress(FileNotFoundError):
                os.utime(files.log)
