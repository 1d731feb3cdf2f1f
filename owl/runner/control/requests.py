"""Obeys -pause, -resume, -stop and -finish, which another terminal sends, and tells other terminals the run's state."""

import logging
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from owl.runner.control import files
from owl.runner.hooks import PollingHook
from owl.settings import REQUESTS, Settings
from owl.stop import Stop
from owl.storage import durable

UNTIL_RESUMED = "until owl -resume"

log = logging.getLogger(__name__)


class Requests(PollingHook):
    """Only the owl that holds the folder's lock may have this hook."""

    poll_seconds = 0.2

    def __init__(self, settings: Settings, stop: Stop) -> None:
        self._stop = stop
        self._state = files.State(settings.hours, settings.throttle, can_pause=settings.iters is None)
        self._stored: files.State | None = None
        self._changing = threading.Lock()

    def start(self) -> None:
        self._change()
        super().start()

    def stop(self) -> None:
        super().stop()
        for path in files.STATE_FILE, *map(files.request_file, REQUESTS):
            with suppress(OSError):
                if path.exists():
                    durable.remove(path)

    def poll(self) -> None:
        self._change()  # in case the disk was full
        for request in REQUESTS:
            if (path := files.request_file(request)).exists():
                if files.addressee(request) == self._state.owner:
                    self._obey(request)
                durable.remove(path)

    def on_pause(self, reason: str | None) -> None:
        self._change(pause=reason)

    def reason_to_pause(self) -> str | None:
        return UNTIL_RESUMED if self._state.is_pause_asked else None

    def is_finishing(self) -> bool:
        return self._state.is_finishing

    def _obey(self, request: str) -> None:
        log.info(f"Got -{request} from another terminal")
        if request == "stop":
            self._stop.requested = True
        elif request == "finish":
            self._change(is_finishing=True)
        else:
            self._change(is_pause_asked=request == "pause")

    def _change(self, **fields: Any) -> None:
        """Change the state, and store it unless the file has it already."""
        with self._changing, suppress(OSError):
            self._state = replace(self._state, **fields)
            if self._state != self._stored:
                files.store(self._state)
                self._stored = self._state
