"""The Jacobi check of a Lucas-Lehmer test.

With t = s^2 - 4, each step multiplies t by a square, for (s^2 - 2)^2 - 4 = s^2 t. So the Jacobi symbol (t / M) stays
what it was at s = 4, which is -1. An error makes it +1 for good, half of the time.

gmpy2 holds the interpreter's lock for the whole symbol, which can take a minute. So a child process runs this file."""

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
    """From 0, 2 and -2 the sequence stays at 2, so no sound test meets them before its end."""
    return s in (0, 2, (mpz(1) << exponent) - 3)


def passes(s: mpz, exponent: int) -> bool:
    """The symbol is 0 in a sound test if some factor of M divides an earlier s."""
    modulus = (mpz(1) << exponent) - 1
    t = s * s - 4
    return bool(jacobi((t & modulus) + (t >> exponent), modulus) != 1)


class JacobiCheck:
    """One that runs beside its caller."""

    def __init__(self, s: mpz, exponent: int) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._child = None
        self._verdict: Future[bool | None] = Future()
        if exponent <= INLINE_LIMIT:
            self._verdict.set_result(passes(s, exponent))
            return
        words = [sys.executable, "-P", __file__, str(exponent), str(os.getpid())]
        # In a session of its own, it does not get the terminal's Ctrl-C.
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self._verdict = self._thread.submit(_ask, self._child, s.to_bytes((exponent + 7) // 8, "little"))

    @property
    def done(self) -> bool:
        return self._verdict.done()

    @property
    def verdict(self) -> bool | None:
        """Waits for it. None if the child died."""
        return self._verdict.result()

    def close(self) -> None:
        if self._child:
            self._child.kill()
        self._thread.shutdown()


def _ask(child: subprocess.Popen[bytes], residue: bytes) -> bool | None:
    answer, _ = child.communicate(residue)
    return {b"True": True, b"False": False}.get(answer.strip())


def _serve(exponent: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    if sys.platform == "linux":  # elsewhere an orphan lives until its one symbol is done
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            return
    print(passes(mpz.from_bytes(sys.stdin.buffer.read(), "little"), exponent))


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
