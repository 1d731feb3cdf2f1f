"""-notify: tells the user, through apprise, of a find or of a problem that needs them."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import ExitStack
from functools import partial

from owl import display
from owl.gimps import primes
from owl.gimps.results import Fields
from owl.runner.empty_queue import EmptyQueue
from owl.runner.hooks import Hook, PollingHook
from owl.runner.notify.sender import Sender
from owl.runner.notify.topics import Topics
from owl.settings import Settings
from owl.storage.durable import NO_ROOM
from owl.tasks.events import CheckFailed, Event, Failed, Progress, QueueEmpty, Reported, RunFailed

NOTIFY = {"notify": True}  # as the `extra` of a log line in the runner's process, this makes it a notification too
POLL_SECONDS = 1.0
RETRY_SECONDS = 300.0
EMPTY_SECONDS = 900.0  # with -wait, the queue may be empty this long, as AutoPrimeNet needs a moment to fill it
EXIT_SECONDS = 15.0
MANY_ERRORS = 3
MANY_FACTORS, FACTOR_SECONDS = 10, 3600.0  # no more are named in that time, as a range finds thousands

log = logging.getLogger(__name__)


def hook(settings: Settings) -> Hook:
    return Notifier(Sender(settings.notify, settings.cpu)) if settings.notify else Hook()


class Notifier(PollingHook):
    """Collects messages from any thread, and sends them from its own, so that a slow service holds up no work."""

    def __init__(self, sender: Sender) -> None:
        self.poll_seconds = POLL_SECONDS
        self._sender = sender
        self._topics = Topics()
        self._empty = EmptyQueue()
        self._factor_times = deque([-math.inf] * MANY_FACTORS, MANY_FACTORS)  # of the last that were named
        self._next_try: float | None = None  # after a failure
        self._listening = ExitStack()

    def start(self) -> None:
        self._listening.enter_context(display.handled_by(_LogListener(self)))
        super().start()

    def stop(self) -> None:
        """Try once more to send what is left, but do not let a silent service hold up the exit."""
        self._listening.close()

        def finish() -> None:
            PollingHook.stop(self)
            self._sender.flush()

        (last := threading.Thread(target=finish, daemon=True)).start()
        last.join(EXIT_SECONDS)

    def on_event(self, exponent: int, event: Event) -> None:
        match event:
            case Reported(result) if result.get("status") == "P":
                self._sender.add(_about_prime(result), is_urgent=True)
            case Reported(result) if result.get("status") == "F":
                self._tell_factor(exponent, result["factors"])
            case CheckFailed(errors=errors) | Progress(errors=errors) if errors >= MANY_ERRORS:
                self.tell(
                    f"The work on {exponent} has failed {errors} checks. owl repeats that work, but the card may be too"
                    " hot or too fast: try lower clocks, and `owl -selftest 10m`",
                    topic=f"errors {exponent}",
                )
            case Failed(message, is_restarted=True):
                self.tell(message, topic="restart")
            case Failed(message):
                self.tell(message, topic=f"failed {exponent or message}")
            case RunFailed(message):
                self.tell(f"owl has ended with an error: {message}", topic=f"ended {message}")
            case QueueEmpty(is_waiting=False):
                self.tell("The queue is empty, and owl has ended")
        self._empty.note(event)

    def tell(self, text: str, topic: str | None = None) -> None:
        """Queue a message, unless one on the same topic was queued lately."""
        if topic is None:
            self._sender.add(text)
        elif self._topics.take(topic):
            self._sender.add(text, on_delivery=partial(self._topics.keep, topic))

    def _tell_factor(self, exponent: int, factors: list[str]) -> None:
        if time.monotonic() - self._factor_times[0] >= FACTOR_SECONDS:
            self._factor_times.append(time.monotonic())
            self.tell(f"Factor found: {', '.join(factors)[:500]} divides 2^{exponent} - 1")
        else:
            self.tell("owl finds more factors than it names here; factors.txt has them all", topic="factors")

    def poll(self) -> None:
        if self._empty.has_just_lasted(EMPTY_SECONDS):
            self.tell("The queue is empty, and owl is waiting for work", topic="empty")
        retries = self._next_try is None or time.monotonic() >= self._next_try
        if self._sender.flush(retries):
            self._next_try = None
        elif retries:
            if self._next_try is None:
                log.warning("A notification could not be sent; owl will keep trying. Check the network and -notify")
            self._next_try = time.monotonic() + RETRY_SECONDS


class _LogListener(logging.Handler):
    """Passes on the log lines that ask for it, and those whose extra `errno` means a full disk."""

    def __init__(self, notifier: Notifier) -> None:
        super().__init__()
        self._notifier = notifier

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if getattr(record, "notify", False):
            self._notifier.tell(text, topic=text)
        elif getattr(record, "errno", None) in NO_ROOM:
            self._notifier.tell(f"A disk is full, so make room on it. {text}", topic="disk")


def _about_prime(result: Fields) -> str:
    """Return the message for a prime. It names no new one, as GIMPS keeps that secret until it is verified."""
    if primes.is_new(result):
        return "A NEW PRIME: a test has found one. Keep every file, and run `owl -status` to see what to do next"
    return str(primes.headline(result))
