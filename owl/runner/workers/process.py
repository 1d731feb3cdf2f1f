"""A worker in a process of its own, where a driver that hangs or crashes takes nothing else with it."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.context import get_spawning_popen
from typing import Any

import psutil

from owl import display, hours
from owl.errors import EXPECTED, DeviceError, DeviceHangError, OutOfMemoryError, OwlError, UnsuitedDeviceError, explain
from owl.runner.workers.messages import Ended, Logged, Lost, Message, Request, Setup
from owl.runner.workers.worker import Worker
from owl.stop import Stop, Stopped, ignoring_ctrl_c, stop_on_signals

_EXIT_SECONDS = 5.0
_REAP_SECONDS = 0.5
# The exit codes after SIGTERM and SIGHUP or, on Windows, after Ctrl-Break and a closed console.
_ENDED_BY_A_STOP = (0xC000013A,) if sys.platform == "win32" else (-signal.SIGTERM, -signal.SIGHUP)


def may_fork() -> bool:
    """Return True if this process can be forked, which spares a worker its imports. No driver or thread survives it."""
    return sys.platform == "linux" and "pyopencl" not in sys.modules and threading.active_count() == 1


class _GivenAtStart:
    """Pickles as an end of a pipe that the new process owns from its start, so that its death closes the pipe.

    On Windows, multiprocessing's own pickling keeps a copy in this process until the other comes to fetch it."""

    def __init__(self, end: Connection) -> None:
        self._end = end

    def __reduce__(self) -> tuple[type[Connection], tuple[int]]:
        new_process: Any = get_spawning_popen()
        return type(self._end), (new_process.duplicate_for_child(self._end.fileno()),)


class WorkerProcess:
    """The runner's handle on the process, which does nothing until it gets a Setup."""

    def __init__(self, number: int, deliver: Callable[[Message], None], is_alone: bool, is_forked: bool) -> None:
        self.number, self._is_alone = number, is_alone
        self._is_killed = False
        self._helpers: list[psutil.Process] = []  # those that were killed with it
        self._sending = threading.Lock()
        self._pipe, far_end = multiprocessing.Pipe()
        context: Any = multiprocessing.get_context("fork" if is_forked else "spawn")
        ends = (far_end, self._pipe) if is_forked else (_GivenAtStart(far_end), None)
        self._process = context.Process(target=_main, args=(number, *ends))
        # Ctrl-C reaches every process of the terminal. Only the runner handles it, so the worker starts ignoring it.
        with ignoring_ctrl_c():
            self._process.start()
        far_end.close()
        self._listener = threading.Thread(target=self._listen, args=(number, deliver), daemon=True)
        self._listener.start()

    @property
    def has_ended(self) -> bool:
        return not self._listener.is_alive() and not any(map(_is_alive, self._helpers))

    def request(self, request: Request | Setup) -> None:
        with self._sending, suppress(OSError):  # the listener reports a lost worker
            self._pipe.send(request)

    def kill(self) -> None:
        """Kill the process, and those that it has started, which may hold some of the card's memory too."""
        self._is_killed = True
        if self._process.is_alive():
            with suppress(psutil.Error):
                worker = psutil.Process(self._process.pid)
                worker.suspend()  # so that it starts no more
                self._helpers += _kill_children(worker)
        self._process.kill()

    def wait(self) -> bool:
        """Wait a little for the process to end, and return True if it has. A driver may block it for ever."""
        self._listener.join(_EXIT_SECONDS)
        return not self._listener.is_alive()

    def _listen(self, number: int, deliver: Callable[[Message], None]) -> None:
        prefix, subject = ("", "the worker's") if self._is_alone else (f"[{number}] ", "its")
        with suppress(EOFError, OSError):
            while True:
                message = self._pipe.recv()
                if isinstance(message, Logged):
                    with display.into(message.log):
                        extras = message.extras | {"worker": number}
                        logging.getLogger(__name__).log(message.level, prefix + message.text, extra=extras)
                else:
                    deliver(message)
        self._process.join()
        if self._process.exitcode is None:  # starting another process has reaped this one, and is about to set the code
            time.sleep(_REAP_SECONDS)
        code = self._process.exitcode or 0
        cause = f"by signal {-code}" if code < 0 else f"with status {code}"
        was_starting = code in _ENDED_BY_A_STOP  # later it handles these
        if not self._is_killed:
            deliver(Lost(number, Stopped() if was_starting else DeviceError(f"{subject} process ended {cause}")))


class _Pipe(logging.Handler):
    """The worker's end of the pipe, which also carries its log."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe
        self._sending = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        self.send(Logged(record.levelno, record.getMessage(), display.chosen_log(), display.extras_of(record)))

    def send(self, message: Message) -> None:
        if isinstance(message, Ended) and message.error:
            message = Ended(message.job, _picklable(message.error))
        with self._sending, suppress(OSError):
            self._pipe.send(message)

    def listen(self, handle: Callable[[Request], None]) -> None:
        """Pass on each request. End the process when the runner is gone, as another owl may then take its files."""
        with suppress(EOFError, OSError):
            while True:
                handle(self._pipe.recv())
        os._exit(1)


def _main(number: int, connection: Connection, runners_end: Connection | None) -> None:
    """Serve as a worker. A forked process first drops the runner's end of the pipe, and the runner's log."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # whatever it has inherited
    if runners_end:
        runners_end.close()
        logging.getLogger("owl").handlers.clear()
    pipe = _Pipe(connection)
    with stop_on_signals(ctrl_c=False) as stop, display.handled_by(pipe), suppress(EOFError):
        try:
            if setup := connection.recv():
                _serve(setup, pipe, stop)
        except EXPECTED as error:
            pipe.send(Lost(number, _picklable(error)))
    _kill_children(psutil.Process())  # multiprocessing ends a process without calling what `atexit` has


def _serve(setup: Setup, pipe: _Pipe, stop: Stop) -> None:
    worker = Worker(setup.settings, stop, pipe.send, setup.device)

    def handle(request: Request) -> None:
        if request is None:
            stop.requested = True
        worker.request(request)

    threading.Thread(target=pipe.listen, args=(handle,), daemon=True).start()
    with hours.in_force(setup.settings.hours):
        worker.open_device()
        worker.serve()


def _kill_children(process: psutil.Process) -> list[psutil.Process]:
    """Kill all the process's descendants, and return them."""
    children = process.children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    return children


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _picklable(error: Exception) -> Exception:
    """Return an error that means the same to the runner, and can be pickled."""
    for kind in Stopped, DeviceHangError, OutOfMemoryError, UnsuitedDeviceError, DeviceError, OwlError, PermissionError:
        if isinstance(error, kind):
            return kind(explain(error))
    if isinstance(error, EXPECTED):
        return DeviceError(explain(error))
    traceback.print_exception(error)
    return DeviceError(f"owl has a bug: {error!r}")
