"""A worker in a process of its own, where a driver that hangs or crashes takes no other worker with it."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from owl import display
from owl.errors import EXPECTED, DeviceError, DeviceHangError, OutOfMemoryError, OwlError, explain
from owl.runner.workers.messages import Ended, Logged, Lost, Message, Request
from owl.runner.workers.worker import Worker
from owl.settings import Settings
from owl.stop import Stopped, stop_on_signals

_EXIT_SECONDS = 5.0
_REAP_SECONDS = 0.5


class WorkerProcess:
    """The runner's handle on the process."""

    def __init__(self, number: int, settings: Settings, deliver: Callable[[Message], None]) -> None:
        context = multiprocessing.get_context("spawn")  # a driver does not survive a fork
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_main, args=(number, settings, far_end))
        # Ctrl-C reaches every process of the terminal. Only the runner handles it, so the worker starts ignoring it.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        far_end.close()
        self._listener = threading.Thread(target=self._listen, args=(number, deliver), daemon=True)
        self._listener.start()

    def request(self, request: Request) -> None:
        with suppress(OSError):  # the listener reports a lost worker
            self._pipe.send(request)

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> bool:
        """Wait a little for the process to end, and return True if it has. A driver may block it for ever."""
        self._listener.join(_EXIT_SECONDS)
        return not self._listener.is_alive()

    def _listen(self, number: int, deliver: Callable[[Message], None]) -> None:
        with suppress(EOFError, OSError):
            while True:
                message = self._pipe.recv()
                if isinstance(message, Logged):
                    with display.into(message.log):
                        extras = message.extras | {"worker": number}
                        logging.getLogger(__name__).log(message.level, f"[{number}] {message.text}", extra=extras)
                else:
                    deliver(message)
        self._process.join()
        if self._process.exitcode is None:  # starting another process has reaped this one, and is about to set the code
            time.sleep(_REAP_SECONDS)
        code = self._process.exitcode or 0
        cause = f"by signal {-code}" if code < 0 else f"with status {code}"
        was_starting = -code in (signal.SIGTERM, getattr(signal, "SIGHUP", None))  # later it handles these
        deliver(Lost(number, Stopped() if was_starting else DeviceError(f"its process ended {cause}")))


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


def _main(number: int, settings: Settings, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows that is not inherited
    pipe = _Pipe(connection)
    with stop_on_signals(ctrl_c=False) as stop, display.handled_by(pipe):
        worker = Worker(settings, stop, pipe.send)

        def handle(request: Request) -> None:
            stop.requested |= request is None
            worker.request(request)

        threading.Thread(target=pipe.listen, args=(handle,), daemon=True).start()
        try:
            worker.open_device()
            worker.serve()
        except EXPECTED as error:
            pipe.send(Lost(number, _picklable(error)))


def _picklable(error: Exception) -> Exception:
    """Return an error that means the same to the runner, and can be pickled."""
    for kind in Stopped, DeviceHangError, OutOfMemoryError, DeviceError, OwlError, PermissionError:
        if isinstance(error, kind):
            return kind(explain(error))
    if isinstance(error, EXPECTED):
        return DeviceError(explain(error))
    traceback.print_exception(error)
    return DeviceError(f"owl has a bug: {error!r}")
