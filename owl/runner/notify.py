"""-notify: tells the user, through apprise, of a find or of a problem that needs them."""

import errno
import logging
import os
import platform
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress

from owl import display
from owl.errors import OwlError
from owl.gimps import primes
from owl.gimps.results import Fields
from owl.runner.empty_queue import EmptyQueue
from owl.runner.hooks import Hook, PollingHook
from owl.settings import Secret, Settings
from owl.tasks.events import CheckFailed, Event, Failed, Progress, QueueEmpty, Reported

NOTIFY = {"notify": True}  # as the `extra` of a log line in the runner's process, this makes it a notification too
POLL_SECONDS = 1.0
RETRY_SECONDS = 300.0
REPEAT_SECONDS = 24 * 3600.0  # a lasting problem is sent no more often than this
EMPTY_SECONDS = 900.0  # with -wait, the queue may be empty this long, as AutoPrimeNet needs a moment to fill it
EXIT_SECONDS = 15.0
MANY_ERRORS = 3
_MAX_WAITING = 100
_FULL_DISK = "Waiting for room", os.strerror(errno.ENOSPC), "quota exceeded"

log = logging.getLogger(__name__)


def hook(settings: Settings) -> Hook:
    return Notifier(Sender(settings.notify, settings.cpu)) if settings.notify else Hook()


class Sender:
    def __init__(self, url: Secret, computer: str | None) -> None:
        """Raise OwlError if apprise does not know the URL."""
        import apprise

        logging.getLogger("apprise").disabled = True  # its lines quote the URL
        self._title = f"owl on {computer or platform.node()}"
        # The body is declared to be text, so that apprise escapes it for a service that takes HTML.
        self._apprise = apprise.Apprise(
            asset=apprise.AppriseAsset(body_format=apprise.NotifyFormat.TEXT, async_mode=False)
        )
        with suppress(Exception):  # the error may quote the URL
            if self._apprise.add(url.text):
                return
        raise OwlError("-notify: apprise cannot use this URL; https://github.com/caronc/apprise lists the forms")

    def send(self, text: str) -> bool:
        """Return True if the message was delivered."""
        with suppress(Exception):
            return bool(self._apprise.notify(text, self._title))
        return False


class Notifier(PollingHook):
    """Collects messages from any thread, and sends them from its own, so that a slow service holds up no work."""

    def __init__(self, sender: Sender) -> None:
        self.poll_seconds = POLL_SECONDS
        self._sender = sender
        self._urgent: deque[str] = deque()
        self._waiting: deque[str] = deque(maxlen=_MAX_WAITING)
        self._told: dict[object, float] = {}  # when each lasting problem was last sent
        self._empty = EmptyQueue()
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
            self._send_all()

        (last := threading.Thread(target=finish, daemon=True)).start()
        last.join(EXIT_SECONDS)

    def on_event(self, exponent: int, event: Event) -> None:
        match event:
            case Reported(result) if result.get("status") == "P":
                self._urgent.append(_about_prime(result))
            case Reported(result) if result.get("status") == "F":
                self.tell(f"Factor found: {', '.join(result['factors'])[:500]} divides 2^{exponent} - 1")
            case CheckFailed(errors=errors) | Progress(errors=errors) if errors >= MANY_ERRORS:
                self.tell(
                    f"The work on {exponent} has failed {errors} checks. owl repeats that work, but the card may be too"
                    " hot or too fast: try lower clocks, and `owl -selftest 10m`",
                    topic=("errors", exponent),
                )
            case Failed(message):
                self.tell(message, topic=("failed", exponent))
            case QueueEmpty(is_waiting=False):
                self.tell("The queue is empty, and owl has ended")
        self._empty.note(exponent, event)

    def tell(self, text: str, topic: object = None) -> None:
        """Queue a message, unless one on the same topic was queued lately."""
        now = time.monotonic()
        if topic is None or now - self._told.get(topic, now - 2 * REPEAT_SECONDS) >= REPEAT_SECONDS:
            self._told[topic] = now
            self._waiting.append(text)

    def poll(self) -> None:
        if self._empty.has_just_lasted(EMPTY_SECONDS):
            self.tell("The queue is empty, and owl is waiting for work", topic="empty")
        if self._next_try is None or time.monotonic() >= self._next_try:
            is_sent = self._send_all()
            if not is_sent and self._next_try is None:
                log.warning("A notification could not be sent; owl will keep trying. Check the network and -notify")
            self._next_try = None if is_sent else time.monotonic() + RETRY_SECONDS

    def _send_all(self) -> bool:
        """Send the messages, a prime's first. Return False at the first failure, and keep that message."""
        while queue := self._urgent or self._waiting:
            if not self._sender.send(text := queue.popleft()):
                queue.appendleft(text)
                return False
        return True


class _LogListener(logging.Handler):
    """Passes on the log lines that ask for it, and those that tell of a full disk, which a worker may have written."""

    def __init__(self, notifier: Notifier) -> None:
        super().__init__()
        self._notifier = notifier

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if getattr(record, "notify", False):
            self._notifier.tell(text)
        elif any(words in text for words in _FULL_DISK):
            self._notifier.tell(f"A disk is full, so make room on it. {text}", topic="disk")


def _about_prime(result: Fields) -> str:
    """Return the message for a prime. It names no new one, as GIMPS keeps that secret until it is verified."""
    if primes.is_new(result):
        return "A NEW PRIME: a test has found one. Keep every file, and run `owl -status` to see what to do next"
    return str(primes.headline(result))
