"""Remembers when each lasting problem was last told.

That outlives the run, as the system starts a failing owl again every minute."""

import json
import time
from contextlib import suppress
from pathlib import Path

from owl.storage import durable

FILE = Path("owl-notified.json")
FORMAT = 1
REPEAT_SECONDS = 24 * 3600.0


class Topics:
    def __init__(self) -> None:
        self._delivered = _load()
        self._queued = dict(self._delivered)

    def take(self, topic: str) -> bool:
        """Return True if the topic has not been told lately, and count it as told for this run."""
        if _is_recent(self._queued.get(topic, 0.0)):
            return False
        self._queued[topic] = time.time()
        return True

    def keep(self, topic: str) -> None:
        """Count the topic as told for later runs too."""
        recent = {other: when for other, when in self._delivered.items() if _is_recent(when)}
        self._delivered = recent | {topic: self._queued[topic]}
        with suppress(OSError):
            durable.replace(FILE, json.dumps({"format": FORMAT, "told": self._delivered}).encode(), sync=False)


def _is_recent(when: float) -> bool:
    return abs(time.time() - when) < REPEAT_SECONDS  # the clock may have been set back


def _load() -> dict[str, float]:
    """Return the time of each topic in the file, or none if it is missing or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        if (fields := json.loads(FILE.read_bytes()))["format"] == FORMAT:
            return {topic: float(when) for topic, when in fields["told"].items()}
    return {}
