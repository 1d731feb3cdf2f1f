"""Runs a program up to a line of its output and holds it there, so that many can build their kernels side by side and
then have the device one at a time. It needs POSIX signals."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

PATIENCE_SECONDS = 300  # for a program to reach its line, and then again for it to end


class Held:
    def __init__(self, words: Sequence[str], text: str) -> None:
        """Start the program, and return once it has printed a line with the text and stands still, or has ended."""
        self._process = subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
        )
        self._said = self._read_until(text)
        self._signal(signal.SIGSTOP)

    def finish(self) -> tuple[int, str]:
        """Let the program run to its end, and return its exit status and all that it has printed."""
        self._signal(signal.SIGCONT)
        self._said += self._read_until(None)
        return self._process.wait(), self._said

    def close(self) -> None:
        if self._process.returncode is None:
            self._signal(signal.SIGKILL)
            self._process.wait()

    def _read_until(self, text: str | None) -> str:
        assert self._process.stdout
        watchdog, lines = threading.Timer(PATIENCE_SECONDS, self._signal, [signal.SIGKILL]), []
        watchdog.daemon = True
        watchdog.start()
        for line in self._process.stdout:
            lines.append(line)
            if text and text in line:
                break
        watchdog.cancel()
        return "".join(lines)

    def _signal(self, number: int) -> None:
        """Send the signal to the program and to the processes that it has started."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)
