"""Turns Ctrl-C and other signals into a request to stop, which owl obeys at the next point where no work is lost."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_POLL_SECONDS = 0.1


class Stopped(Exception):
    """The run ends because it was asked to. This is not a failure."""


class Stop:
    """A flag that asks the work to stop.

    It is not a `threading.Event`, because a signal handler that sets one can deadlock on the event's lock."""

    def __init__(self, within: "Stop | None" = None) -> None:
        """Make a flag that also counts as set whenever the flag `within` is set."""
        self._within = within
        self._requested = False

    @property
    def requested(self) -> bool:
        return self._requested or (self._within is not None and self._within.requested)

    @requested.setter
    def requested(self, value: bool) -> None:
        self._requested = value

    def raise_if_requested(self) -> None:
        if self.requested:
            raise Stopped

    def sleep(self, seconds: float) -> None:
        """Sleep, but raise Stopped as soon as a stop is requested."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.raise_if_requested()
            time.sleep(min(left, _POLL_SECONDS))


@contextmanager
def stop_on_signals(ctrl_c: bool = True) -> Iterator[Stop]:
    """Yield a Stop that SIGTERM and SIGHUP set, and also Ctrl-C unless `ctrl_c` is False."""
    stop = Stop()

    def request(number: int, frame: object) -> None:
        stop.requested = True
        # A second Ctrl-C kills, even inside a driver. The other signals do not, as they are often sent twice.
        if ctrl_c:
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    numbers = [signal.SIGINT, signal.SIGTERM] if ctrl_c else [signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup keeps its meaning
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
