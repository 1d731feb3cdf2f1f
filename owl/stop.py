"""Turns Ctrl-C and other signals into a request to stop, which owl obeys at the next point where no work is lost."""

import ctypes
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_POLL_SECONDS = 0.1
_CLOSE_EVENTS = 2, 5, 6  # on Windows: the console is closed, the user logs off, the system shuts down

_console_handlers: list[object] = []  # kept for good, as Windows may still be inside one


class Stopped(Exception):
    """The run ends because it was asked to. This is not a failure."""


class Stop:
    """A flag that asks the work to stop.

    It is not a `threading.Event`, because a signal handler that sets one can deadlock on the event's lock."""

    def __init__(self, within: "Stop | None" = None) -> None:
        """Make a flag that also counts as set whenever the flag `within` is set."""
        self.within = within
        self._requested = False

    @property
    def requested(self) -> bool:
        return self._requested or (self.within is not None and self.within.requested)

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
    """Yield a Stop that SIGTERM, SIGHUP, Ctrl-Break and a closed console set, and Ctrl-C unless `ctrl_c` is False."""
    stop = Stop()

    def request(number: int, frame: object) -> None:
        stop.requested = True
        # A second Ctrl-C kills, even inside a driver. The other signals do not, as they are often sent twice.
        if ctrl_c:
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    numbers = [signal.SIGINT, signal.SIGTERM] if ctrl_c else [signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup keeps its meaning
        numbers.append(signal.SIGHUP)
    if hasattr(signal, "SIGBREAK"):
        numbers.append(signal.SIGBREAK)
    earlier = {number: signal.signal(number, request) for number in numbers}
    try:
        if sys.platform == "win32":
            with stop_on_closed_console(stop, ctypes.windll.kernel32):
                yield stop
        else:
            yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    """Within the block, ignore Ctrl-C. A process that is started meanwhile goes on ignoring it."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "win32":  # where only this setting is inherited
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
    try:
        yield
    finally:
        if sys.platform == "win32":
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
        signal.signal(signal.SIGINT, handler)


@contextmanager
def stop_on_closed_console(stop: Stop, kernel32: Any) -> Iterator[None]:
    """Within the block, request a stop when Windows closes the console, and hold Windows off until the block ends.

    Windows calls the handler in a new thread, and ends the process as soon as it returns, or else after 5 s."""
    has_ended = threading.Event()

    def handle(event: int) -> bool:
        if event not in _CLOSE_EVENTS:
            return False  # Ctrl-C and Ctrl-Break go on to Python's signal handlers
        stop.requested = True
        has_ended.wait()
        return True

    handler = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint32)(handle)
    _console_handlers.append(handler)
    kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        has_ended.set()  # first, as Windows lets no handler be removed while one runs
        kernel32.SetConsoleCtrlHandler(handler, False)
