"""Sends a process a signal or, on Windows, the console's event that stands for it."""

import ctypes
import os
import signal
import sys
from contextlib import suppress

import psutil

IS_WINDOWS = sys.platform == "win32"
_CTRL_C, _CTRL_BREAK, _CLOSE = 0, 1, 2
_EVENTS = {"SIGINT": _CTRL_C, "SIGTERM": _CTRL_BREAK, "SIGHUP": _CLOSE}
_ALL_ACCESS = 0x1FFFFF
_CLOSE_MILLISECONDS = 60_000  # Windows gives 5 s, but no test is timed

# The exit status of a process that Ctrl-C has ended, that has raised SIGINT itself, and that has been killed.
ENDED_BY_CTRL_C = 0xC000013A if IS_WINDOWS else -signal.SIGINT
ENDED_BY_OWN_SIGINT = 3 if IS_WINDOWS else -signal.SIGINT
KILLED = 1 if IS_WINDOWS else -signal.SIGKILL

# Code for a process that is to heed SIGHUP though the tests run under nohup.
HEEDS_HANGUP = "import signal; hasattr(signal, 'SIGHUP') and signal.signal(signal.SIGHUP, signal.SIG_DFL)"


def send(pid, name):
    """Send SIGINT, SIGTERM or SIGHUP. On Windows these are Ctrl-C, Ctrl-Break and closing the console."""
    if IS_WINDOWS:
        _send_event(pid, _EVENTS[name])
    else:
        os.kill(pid, signal.Signals[name])


def send_to_all(pid, name):
    """Send it to the process and its descendants, as a terminal does. Windows begins with the newest."""
    for process in reversed([parent := psutil.Process(pid), *parent.children(recursive=True)]):
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if "conhost.exe" not in "".join(process.cmdline()[:1]):  # which is the console itself
                send(process.pid, name)


def _send_event(pid, event):
    """Call the process's handlers in a new thread, as its console would. Closing then ends the process."""
    from ctypes.wintypes import HANDLE

    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.OpenProcess.restype = kernel32.CreateRemoteThread.restype = HANDLE
    process = HANDLE(kernel32.OpenProcess(_ALL_ACCESS, False, pid))
    thread = HANDLE(kernel32.CreateRemoteThread(process, None, 0, kernel32.CtrlRoutine, event, 0, None))
    kernel32.WaitForSingleObject(thread, _CLOSE_MILLISECONDS)
    if event == _CLOSE:
        kernel32.TerminateProcess(process, ENDED_BY_CTRL_C)
    for handle in thread, process:
        kernel32.CloseHandle(handle)
