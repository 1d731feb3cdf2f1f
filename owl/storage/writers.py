"""Finds out whether a program has a file open for writing.

Windows and Linux can answer for certain, Linux only for the file's owner and on a local disk. Elsewhere, and for
programs on other computers, both functions may return False."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil


def is_closed(path: Path) -> bool:
    """Return True if it is certain that no program has the file open for writing."""
    return _ask_the_system(path) is False


def is_open(path: Path) -> bool:
    """Return True if some program is known to have the file open for writing."""
    answer = _ask_the_system(path)
    return _is_open_in_a_process(path) if answer is None else answer


def _is_open_in_a_process(path: Path) -> bool:
    name = str(path.resolve())
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if any(file.path == name and getattr(file, "mode", "w") != "r" for file in process.open_files()):
                return True
    return False


if sys.platform == "linux":
    import fcntl
    import signal

    def _ask_the_system(path: Path) -> bool | None:
        """Try to take a read lease, which Linux grants only if the file has no writer."""
        try:
            with path.open("rb") as file:
                # A program that opens the file during the lease sends a signal, and the default, SIGIO, would kill owl.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                try:
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                except OSError as error:
                    # Network file systems, whose major device number is 0, also give EAGAIN for reasons of their own.
                    if error.errno == errno.EAGAIN and os.major(os.fstat(file.fileno()).st_dev):
                        return True
                    raise
        except OSError:
            return None
        return False

elif sys.platform == "win32":
    import _winapi

    _SHARE_READ_AND_DELETE = 5
    _SHARING_VIOLATION = 32

    def _ask_the_system(path: Path) -> bool | None:
        """Try to open the file without sharing it with writers."""
        try:
            handle = _winapi.CreateFile(
                str(path), _winapi.GENERIC_READ, _SHARE_READ_AND_DELETE, 0, _winapi.OPEN_EXISTING, 0, 0
            )
        except OSError as error:
            return True if error.winerror == _SHARING_VIOLATION else None
        _winapi.CloseHandle(handle)
        return False

else:

    def _ask_the_system(path: Path) -> bool | None:
        return None
