"""Warns a user who runs AutoPrimeNet without -primenet that, as it is shipped, it does not send owl's results."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from owl.gimps import layout
from owl.runner.hooks import Hook
from owl.runner.primenet import alerts
from owl.settings import Settings

log = logging.getLogger(__name__)


class AutoPrimeNetWarning(Hook):
    def __init__(self, settings: Settings) -> None:
        self._folders = Path(), settings.pool, Path("..")  # with a folder for each worker, it runs in the one above

    def start(self) -> None:
        with suppress(OSError):
            alerts.FILE.unlink()  # -status would show those of an earlier run with -primenet
        places = (folder / layout.PRIMENET_SETTINGS for folder in self._folders if folder)
        if found := next((place for place in places if os.access(place, os.F_OK)), None):
            log.warning(
                f"Found {found}. A stock AutoPrimeNet silently leaves owl's results unsent: run `owl -setup`, or add"
                " owl to the names in its RESULT_PATTERN, or paste the results into the manual form at mersenne.org"
            )
