"""A worker in a process of its own, where a driver that hangs or crashes takes no other worker with it."""

import logging
import multiprocessing
import os
import signal
import threading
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


class WorkerProcess:
    """The runner's end."""

    def __init__(self, number: int, settings: Settings, deliver: Callable[[Message], None]) -> None:
        context = multiprocessing.get_context("spawn")  # a driver does not survive a fork
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_main, args=(number, settings, far_end))
        # Ctrl-C reaches every process of the terminal. It is the runner's to answer, from the worker's first moment.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        far_end.close()
        self._listener = threading.Thread(target=self._listen, args=(number, deliver), daemon=True)
        self._listener.start()

    def order(self, order: Request) -> None:
        with suppress(OSError):  # the listener tells of a lost worker
            self._pipe.send(order)

    def kill(self) -> None:
        self._process.kill()

    def has_ended(self) -> bool:
        """Waits a little for that. A process that is stuck in a driver may outlast any signal."""
        self._listener.join(_EXIT_SECONDS)
        return not self._listener.is_alive()

    def _listen(self, number: int, deliver: Callable[[Message], None]) -> None:
        with suppress(EOFError, OSError):
            while True:
                message = self._pipe.recv()
                if isinstance(message, Logged):
                    with display.into(message.log):
                        logging.getLogger(__name__).log(message.level, f"[{number}] {message.text}")
                else:
                    deliver(message)
        self._process.join()
        code = self._process.exitcode or 0
        cause = f"by signal {-code}" if code < 0 else f"with status {code}"
        was_starting = -code in (signal.SIGTERM, getattr(signal, "SIGHUP", None))  # later it heeds these
        deliver(Lost(number, Stopped() if was_starting else DeviceError(f"its process ended {cause}")))


class _Line(logging.Handler):
    """The worker's end of the pipe, which also carries its log."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe
        self._sending = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        self.tell(Logged(record.levelno, record.getMessage(), display.chosen_log()))

    def tell(self, message: Message) -> None:
        if isinstance(message, Ended) and isinstance(message.outcome, Exception):
            message = Ended(message.job, _plain(message.outcome))
        with self._sending, suppress(OSError):
            self._pipe.send(message)

    def listen(self, obey: Callable[[Request], None]) -> None:
        """Ends the process when the runner is gone, as another owl may then take over its files."""
        with suppress(EOFError, OSError):
            while True:
                obey(self._pipe.recv())
        os._exit(1)


def _main(number: int, settings: Settings, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows that is not inherited
    line = _Line(pipe)
    with stop_on_signals(ctrl_c=False) as stop, display.handled_by(line):
        worker = Worker(settings, stop, line.tell)

        def obey(order: Request) -> None:
            stop.requested |= order is None
            worker.order(order)

        threading.Thread(target=line.listen, args=(obey,), daemon=True).start()
        try:
            worker.open_device()
            worker.serve()
        except EXPECTED as error:
            line.tell(Lost(number, _plain(error)))


def _plain(error: Exception) -> Exception:
    """One that means the same to the runner, and can be pickled."""
    for kind in Stopped, DeviceHangError, OutOfMemoryError, DeviceError, OwlError, PermissionError:
        if isinstance(error, kind):
            return kind(explain(error))
    if isinstance(error, EXPECTED):
        return DeviceError(explain(error))
    traceback.print_exception(error)
    return DeviceError(f"owl has a bug: {error!r}")
