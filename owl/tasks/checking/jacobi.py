"""The Jacobi check of a Lucas-Lehmer test.

Let t = s^2 - 4. Each step multiplies t by a square, because (s^2 - 2)^2 - 4 = s^2 t. So the Jacobi symbol (t / M)
keeps the value -1 that it has at s = 4. Half of all errors turn it to +1, and it then stays +1.

A symbol can take a minute, and gmpy2 holds the GIL all that time. So a child process, which runs this file as a script,
computes it."""

import ctypes
import os
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor

from gmpy2 import jacobi, mpz

INLINE_LIMIT = 100_000  # up to this exponent, the symbol takes less time than starting a process
_PR_SET_PDEATHSIG = 1


def is_stuck(s: mpz, exponent: int) -> bool:
    """Return True if s is 0, 2 or -2. From these the sequence stays at 2, so a correct test never has them before its
    last step."""
    return s in (0, 2, (mpz(1) << exponent) - 3)


def passes(s: mpz, exponent: int) -> bool:
    """Return True unless the Jacobi symbol of s^2 - 4 is +1.

    A symbol of 0 passes: a correct test has it once a factor of M has divided an earlier s."""
    modulus = (mpz(1) << exponent) - 1
    t = s * s - 4
    return bool(jacobi((t & modulus) + (t >> exponent), modulus) != 1)


class JacobiCheck:
    """A check that runs in the background. A small one runs at once."""

    def __init__(self, s: mpz, exponent: int) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._child = None
        self._verdict: Future[bool | None] = Future()
        if exponent <= INLINE_LIMIT:
            self._verdict.set_result(passes(s, exponent))
            return
        command = [sys.executable, "-P", __file__, str(exponent), str(os.getpid())]
        # A session of its own keeps the terminal's Ctrl-C away from the child.
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self._verdict = self._thread.submit(_run_child, self._child, s.to_bytes((exponent + 7) // 8, "little"))

    @property
    def done(self) -> bool:
        return self._verdict.done()

    @property
    def verdict(self) -> bool | None:
        """Whether the check passed, or None if the child process died. Blocks until the check is done."""
        return self._verdict.result()

    def close(self) -> None:
        """Kill the child process, if it is still running."""
        if self._child:
            self._child.kill()
        self._thread.shutdown()


def _run_child(child: subprocess.Popen[bytes], residue: bytes) -> bool | None:
    answer, _ = child.communicate(residue)
    return {b"True": True, b"False": False}.get(answer.strip())


def _child_main(exponent: int, parent: int) -> None:
    """Read the residue from stdin, and print whether it passes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    if sys.platform == "linux":  # die with the parent; on other systems an orphan ends when its symbol is done
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            return
    print(passes(mpz.from_bytes(sys.stdin.buffer.read(), "little"), exponent))


if __name__ == "__main__":
    _child_main(*map(int, sys.argv[1:]))
