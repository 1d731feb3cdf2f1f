"""Lets a feature attach to a run: as a service, as a listener, or as a rule for when and how hard to work."""

import logging
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

from owl.errors import explain
from owl.stop import Stopped
from owl.tasks.events import Event, RunFailed

_JOIN_SECONDS = 5.0  # a poll may be stuck in a driver

log = logging.getLogger(__name__)


class Hook:
    """Override what the feature needs, and add it to `HOOKS` in this package's `__init__`.

    All methods but `start` and `stop` may be called from any thread, and must return quickly."""

    def start(self) -> None:
        """Start a service, before any work."""

    def stop(self) -> None:
        """Stop the service, however the run ends."""

    def on_event(self, exponent: int, event: Event) -> None:
        """Listen to an event."""

    def on_pause(self, reason: str | None) -> None:
        """Learn that the run is paused and its devices are free, or with None that it goes on."""

    def reason_to_pause(self) -> str | None:
        """Return words that follow "paused", to have every task save and leave its device until this returns None."""
        return None

    def is_finishing(self) -> bool:
        """Return True to have the run end after the tasks that are under way."""
        return False

    def delays_exit(self) -> bool:
        """Return True to keep a run alive for now, although it has done the last task of -finish."""
        return False

    def busy_share(self, device: int | None) -> float:
        """Return the share of the time that the device may be busy. None is the default device."""
        return 1.0


class PollingHook(Hook):
    """A hook whose `poll` is called at intervals, in a thread of its own."""

    poll_seconds: float

    def poll(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self._closing = threading.Event()
        self._poller = threading.Thread(target=self._poll_until_closed, daemon=True)
        self._poller.start()

    def stop(self) -> None:
        self._closing.set()
        self._poller.join(_JOIN_SECONDS)

    def _poll_until_closed(self) -> None:
        logged = None
        while not self._closing.wait(self.poll_seconds):
            try:
                self.poll()
            except Exception as error:
                if repr(error) != logged:
                    _log_failure(self, error)
                logged = repr(error)


class Hooks:
    """All the hooks of a run. Their services run inside its `with` block."""

    def __init__(self, hooks: Iterable[Hook]) -> None:
        self._hooks = list(hooks)

    def __enter__(self) -> Self:
        with ExitStack() as started:
            try:
                for hook in self._hooks:
                    hook.start()
                    started.callback(hook.stop)
            except Exception as error:
                self._notify_end(error)
                raise
            self._started = started.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._notify_end(error)
        self._started.close()

    def _notify_end(self, error: BaseException | None) -> None:
        """Tell the listeners, while their services still run, if an error ends the run."""
        if isinstance(error, Exception) and not isinstance(error, Stopped):
            self.notify(0, RunFailed(explain(error)))

    def notify(self, exponent: int, event: Event) -> None:
        """Pass an event to every listener. One that fails never stops the work."""
        for hook in self._hooks:
            try:
                hook.on_event(exponent, event)
            except Exception as error:
                _log_failure(hook, error)

    def notify_pause(self, reason: str | None) -> None:
        for hook in self._hooks:
            hook.on_pause(reason)

    def reason_to_pause(self) -> str | None:
        """Return the reason of the first hook that has one."""
        return next(filter(None, (hook.reason_to_pause() for hook in self._hooks)), None)

    def is_finishing(self) -> bool:
        return any(hook.is_finishing() for hook in self._hooks)

    def delays_exit(self) -> bool:
        return any(hook.delays_exit() for hook in self._hooks)

    def busy_share(self, device: int | None) -> float:
        return min((hook.busy_share(device) for hook in self._hooks), default=1.0)


def _log_failure(hook: Hook, error: Exception) -> None:
    log.warning(f"{type(hook).__name__} failed: {error!r}")
