"""The problems with PrimeNet that need the user. Each goes to the log, to -notify and, through a file, to -status."""

import json
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from owl.runner.notify import NOTIFY
from owl.storage import durable

FILE = Path("owl-primenet.json")
FORMAT = 1
REPEAT_SECONDS = 24 * 3600.0
_MAX_KEPT = 20

log = logging.getLogger(__name__)


class Alerts:
    """The problems of this run, by topic. Its methods may be called from any thread."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}
        self._announced: dict[str, float] = {}
        self._lock = threading.Lock()

    def set(self, topic: str, message: str | None) -> None:
        """Give the topic's problem, or None if it has none. One that lasts is announced once a day."""
        with self._lock:
            if message and time.monotonic() - self._announced.get(topic, -REPEAT_SECONDS) >= REPEAT_SECONDS:
                self._announced[topic] = time.monotonic()
                log.warning(message, extra=NOTIFY)
            if message:
                self._messages[topic] = message
            else:
                self._messages.pop(topic, None)
                self._announced.pop(topic, None)
            if (messages := [*self._messages.values()][-_MAX_KEPT:]) != load():
                with suppress(OSError):
                    durable.replace(FILE, json.dumps({"format": FORMAT, "alerts": messages}).encode(), sync=False)


def load() -> list[str]:
    """Return the problems of the present run or the last one, or none if the file is missing or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError), durable.open_to_read(FILE) as file:
        if (fields := json.load(file))["format"] == FORMAT:
            return [*map(str, fields["alerts"])]
    return []
