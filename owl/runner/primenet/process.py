"""One run of AutoPrimeNet in the current folder, and the locks that it may leave."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import psutil

from owl.runner.primenet import guard
from owl.runner.primenet.output import Output
from owl.storage import durable

_LOCK = re.compile(r"(worktodo|results|certwork)(-[0-9]+)?\.(txt|add)\.lck")
_ENVIRONMENT = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}
_END_SECONDS = 3 * guard.PATIENCE_SECONDS

log = logging.getLogger(__name__)


class Process:
    """AutoPrimeNet under its guard. It has no terminal, so Ctrl-C reaches owl alone."""

    def __init__(self, command: Sequence[str], output: Output) -> None:
        self._guard = subprocess.Popen(
            [sys.executable, "-P", guard.__file__, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env={name: value for name, value in os.environ.items() if name != "FORCE_COLOR"} | _ENVIRONMENT,
            start_new_session=True,
            creationflags=guard.NO_WINDOW,
        )
        self._reader = threading.Thread(target=output.read, args=(self._guard.stdout,), daemon=True)
        self._reader.start()

    @property
    def has_ended(self) -> bool:
        return self._guard.poll() is not None

    def end(self) -> int:
        """End it if it still runs, read the rest of its output, and return its exit status."""
        assert self._guard.stdin
        assert self._guard.stdout
        self._guard.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._guard.wait(_END_SECONDS)
        if sys.platform != "win32" and (self._guard.returncode or 0) < 0:  # a guard that was killed has ended nothing
            with suppress(OSError):
                os.killpg(self._guard.pid, signal.SIGKILL)
        self._reader.join(guard.PATIENCE_SECONDS)
        if not self._reader.is_alive():
            self._guard.stdout.close()
        return self._guard.returncode or 0


def running_here(program: Path) -> int | None:
    """Return the process ID of an AutoPrimeNet that works in the current folder, or None."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):  # Windows has errors of its own for a process that starts or ends
            words = [PureWindowsPath(word).name.lower() for word in process.cmdline() if word[:1] != "-"]
            name = next((word for word in words[:2] if not word.startswith(("python", "pypy"))), "")
            is_named = name.startswith("autoprimenet") or name == program.name.lower()
            if is_named and Path(process.cwd()).samefile(Path()):
                return process.pid
    return None


def remove_locks() -> None:
    """Delete the locks of an AutoPrimeNet that has ended, on which owl and the next one would wait for ever.

    Its locks are empty, and owl's never are."""
    for lock in Path().glob("*.lck"):
        with suppress(FileNotFoundError):
            if _LOCK.fullmatch(lock.name) and lock.is_file() and not lock.stat().st_size:
                durable.remove(lock)
                log.info(f"Removed {lock}, left by AutoPrimeNet")
