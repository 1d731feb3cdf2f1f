"""Raises 3, or another base, to a long exponent under Gerbicz and Li's check.

Cut the exponent into digits e[i] of b bits, the highest first. A block makes u[i+1] = u[i]^(2^b) * base^e[i].
From a verified u[s], keep d = u[s] ... u[t-1] and the integer S = e[s] + ... + e[t-1]. Then

    d * u[t] = u[s] * d^(2^b) * base^S.

An error in any squaring or product since s breaks this equation. Testing it costs one block.

After a single block, the right side repeats the computation of u[t] exactly, so a fault that depends on the data would
change both sides in the same way. To prevent that, the check doubles d and any large base, and the host divides the
resulting power of 2 out again."""

import re
from contextlib import suppress
from itertools import pairwise

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, Register
from owl.arithmetic.exact import rotate
from owl.errors import OutOfMemoryError
from owl.tasks.checking.known_answer import passes_known_answer

_MAX_ODD_POWERS = 32


class Powering:
    """Holds u and d in an engine's registers."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._u, self._d, self.scratch = engine.register(), engine.register(), engine.register(3)
        self._odd_powers: list[Register] = []  # base, base^3, base^5, ...

    def begin(self, start: mpz, base: mpz | None, block: int) -> None:
        """Start from the verified u[s] = start, with digits of `block` bits. A base of None means 3."""
        self._start, self._base, self._block = start, base, block
        self._sum: mpz | None = None
        self._compute_odd_powers(shift=0)
        self.engine.write(self._u, start)

    def run_block(self, digit: mpz) -> None:
        """Set u = u^(2^b) * base^digit, and update d and S."""
        if self._sum is None:
            self.engine.copy(self._d, self._u)
        else:
            self.engine.multiply(self._d, self._u)
        self._sum = digit + (self._sum or 0)
        self._raise(self._u, self._block, digit)

    def verify(self) -> mpz | None:
        """Return u[t] if it satisfies the equation, or else None. Call `begin` before any further block.

        The host's numbers are written to the device again, and u[t] is tested as the host has read it. The right side
        is read doubled, so that a bit that is stuck in reading cannot change both sides in the same way."""
        engine, u, left, right = self.engine, self._u, self._d, self.scratch
        end = engine.read(u)
        self._compute_odd_powers(shift=1)
        high, low = divmod(self._sum, mpz(1) << self._block)
        engine.write(right, 1)
        self._raise(right, high.bit_length(), high)
        engine.multiply(right, self._d, factor=2)
        self._raise(right, self._block, low)
        shift = pow(2, self._block, engine.exponent) + (0 if self._base is None else self._sum or 0)
        for side, value in ((right, rotate(self._start, 1 - shift, engine.exponent)), (left, end)):
            engine.write(u, value)
            engine.multiply(side, u)
        found = engine.read(left)
        if found == 0 or rotate(found, 1, engine.exponent) != engine.read(right):
            return None
        engine.write(right, 2)
        engine.square_and_triple(right, 2, threes=3)
        return end if passes_known_answer(engine, right, 2**4 * 3**3, left, found) else None

    def _raise(self, r: Register, bits: int, digit: mpz) -> None:
        """Set r = r^(2^bits) * base^digit. A large base uses sliding windows, each of which starts and ends with a
        1."""
        if not bits:
            return
        if self._base is None:
            self.engine.square_and_triple(r, bits, digit)
            return
        width, done = len(self._odd_powers).bit_length(), 0
        for window in re.finditer(f"(?=1).{{0,{width - 1}}}1", f"{int(digit):0{bits}b}"):
            self.engine.square(r, window.end() - done)
            self.engine.multiply(r, self._odd_powers[int(window[0], 2) // 2])
            done = window.end()
        if done < bits:
            self.engine.square(r, bits - done)

    def _compute_odd_powers(self, shift: int) -> None:
        """Fill the table of odd powers of base * 2^shift, with as many as fit the memory. Base 3 needs none."""
        if self._base is None:
            return
        engine, powers = self.engine, self._odd_powers
        if not powers:
            powers.append(engine.register())
            with suppress(OutOfMemoryError):
                while len(powers) < _MAX_ODD_POWERS:
                    powers.append(engine.register())
        engine.write(powers[0], rotate(self._base, shift, engine.exponent))
        engine.copy(self.scratch, powers[0])
        engine.square(self.scratch)
        for lower, higher in pairwise(powers):
            engine.copy(higher, lower)
            engine.multiply(higher, self.scratch)
