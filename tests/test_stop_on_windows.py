"""What stops owl on Windows, with stand-ins for what other systems lack."""

import signal
import threading
from types import SimpleNamespace

from owl.stop import Stop, stop_on_closed_console, stop_on_signals
from tests.conftest import wait_until

CTRL_C, CLOSE = 0, 2


def test_ctrl_break_requests_a_stop_in_a_worker_too(monkeypatch):
    if not hasattr(signal, "SIGBREAK"):
        monkeypatch.setattr(signal, "SIGBREAK", signal.SIGUSR1, raising=False)
    with stop_on_signals(ctrl_c=False) as stop:
        signal.raise_signal(signal.SIGBREAK)
        assert stop.requested


def test_closing_the_console_requests_a_stop_and_waits_for_the_save():
    handlers, stop = [], Stop()
    kernel32 = SimpleNamespace(SetConsoleCtrlHandler=lambda it, add: handlers.append(it) if add else handlers.pop())
    with stop_on_closed_console(stop, kernel32):
        assert (handlers[0](CTRL_C), stop.requested) == (False, False)
        windows = threading.Thread(target=handlers[0], args=(CLOSE,))
        windows.start()
        wait_until(lambda: stop.requested)
        windows.join(0.05)
        assert windows.is_alive()
    windows.join()
    assert handlers == []
