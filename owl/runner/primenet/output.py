"""Reads what AutoPrimeNet prints, and passes on what the user should see."""

import logging
import re
import time
from collections.abc import Iterable

from owl.runner.primenet.alerts import Alerts
from owl.storage.usertext import printable

REPEAT_SECONDS = 600.0  # the same line is logged no more often than this, as each request is tried many times
_MAX_LENGTH = 300
_LINE = re.compile(r"\[(?P<thread>[^\],]*?)(?:, Worker #[0-9]+)? [0-9][^\]]*\] +(?P<level>[A-Z]+): (?P<text>.*)")
_SENDING = re.compile(r"Sending result to server: (?:UID: .*, )?\W?M(?P<exponent>[0-9]+)")
# After these errors it marks the result as sent, and never tries again.
_REFUSAL = re.compile(r"PrimeNet error (?:40|43|45|47|48):")
_NEWS = re.compile(r"Got assignment|CPU credit|successfully uploaded")
_QUERY = re.compile(r"\?\w+=\S*")  # of a URL in an error; it holds the computer's key at PrimeNet
# Warnings that need nobody, and what Python prints when the guard interrupts it.
_ROUTINE = re.compile(r"lockfile already exists|Finish cannot be estimated|^Traceback|^KeyboardInterrupt|^During hand")

log = logging.getLogger(__name__)


class Output:
    def __init__(self, alerts: Alerts) -> None:
        self.last_error = ""
        self.has_lost_thread = False  # it then runs on, but may send nothing and keep a lock
        self._alerts = alerts
        self._sending: dict[str, str] = {}  # for each of its threads, the exponent whose result is on its way
        self._logged: dict[str, float] = {}

    def read(self, lines: Iterable[str]) -> None:
        """Log its warnings, errors and news, until the lines end."""
        level = "ERROR"  # a line without a head continues the one before. A first one comes from Python or argparse
        for line in lines:
            text = _QUERY.sub("", printable(line.rstrip()))
            self.has_lost_thread |= text.startswith("Exception in thread")
            if found := _LINE.search(text):
                level, text = found["level"], found["text"]
                self._look_for_refusal(found["thread"], level, text)
            elif text.startswith("Traceback") or ": error: " in text:
                level = "ERROR"
            elif text.startswith((" ", "usage: ")):
                continue
            if text and not _ROUTINE.search(text) and (level not in ("DEBUG", "INFO") or _NEWS.search(text)):
                self._log(level, text[:_MAX_LENGTH])

    def _look_for_refusal(self, thread: str, level: str, text: str) -> None:
        if sending := _SENDING.match(text):
            self._sending[thread] = sending["exponent"]
        elif _REFUSAL.match(text) and (exponent := self._sending.pop(thread, None)):
            self._alerts.set(
                f"refused {exponent}",
                f"The server has refused the result of {exponent} ({text}), and it will not be sent again: look the"
                " exponent up at mersenne.org, and if the result is missing, paste its line into the manual form there",
            )
        elif level == "INFO" and not text.startswith("The "):  # it describes a factor before it sends it
            self._sending.pop(thread, None)

    def _log(self, level: str, text: str) -> None:
        if level in ("ERROR", "CRITICAL"):
            self.last_error = text
        now, kind = time.monotonic(), re.sub("0x[0-9A-Fa-f]+", "", text)  # an error may quote an object's address
        self._logged = {old: when for old, when in self._logged.items() if now - when < REPEAT_SECONDS}
        if kind not in self._logged:
            self._logged[kind] = now
            log.log(logging.INFO if level == "INFO" else logging.WARNING, f"AutoPrimeNet: {text}")
