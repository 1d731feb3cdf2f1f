"""Computes x[k] = base^(2^k) mod M = 2^p - 1 under Gerbicz's check.

With blocks of L squarings and k a multiple of L, let check = x[0] x[L] ... x[k-L]. Raising it to the power 2^L moves
each factor one block on, so check * x[k] = base * check^(2^L), or

    x[k] = base * check^(2^L - 1).

An error in any squaring or product since the start breaks this equation. Testing it costs one block of squarings.

It holds after any number of blocks, so it would not show that the driver had lost or repeated a whole one. Therefore
the device doubles `check` in each block, and the host halves it once for each block that it has asked for."""

from dataclasses import dataclass

from gmpy2 import mpz

from owl.arithmetic.engine import MAX_FACTOR, Engine
from owl.arithmetic.exact import rotate
from owl.tasks.checking import known_answer

PRP_BASE = mpz(3)


def res64(residue: mpz) -> int:
    """Return the low 64 bits of a residue."""
    return int(residue & (1 << 64) - 1)


@dataclass(frozen=True)
class Verified:
    """A state that has passed the check."""

    check: mpz
    residue: mpz


class Chain:
    """Holds x and check in an engine's registers. They start at k = 0, with base 3."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.x = engine.register(PRP_BASE)
        self.check = engine.register(1)
        self.scratch = engine.register()
        self._doublings = 0  # of check, since it was loaded

    def begin_block(self) -> None:
        """Multiply x into check. Call it before the squarings of each block."""
        self.engine.multiply(self.check, self.x, factor=2)
        self._doublings += 1

    def square(self, times: int) -> None:
        """Square x so many times, which may be none."""
        if times:
            self.engine.square(self.x, times)

    def read(self) -> mpz:
        """Return x.

        The value is written back to the device, so that the next `verify` also covers this read, except for its
        sign."""
        residue = self.engine.read(self.x)
        self.engine.write(self.x, residue)
        return residue

    def square_and_read(self) -> mpz | None:
        """Square x once and return it, or None if the device made an error.

        `verify` cannot see a wrong sign, so the square is computed and read twice, and the two are compared."""
        engine = self.engine
        engine.copy(self.scratch, self.x)
        engine.square(self.x)
        engine.square(self.scratch)
        residue = self.read()
        return residue if residue == engine.read(self.scratch) else None

    def verify(self, block: int, base: mpz = PRP_BASE) -> Verified | None:
        """Return x and check if they satisfy the equation, or else None. Call it at the end of a block.

        It tests the values as the host has read them, so it also catches an error in reading."""
        residue = self.engine.read(self.x)
        check = rotate(self.engine.read(self.check), -self._doublings, self.engine.exponent)
        fits = residue != 0 and self.restore(check, block, base) == residue
        base_is_intact = base <= MAX_FACTOR or self.engine.read(self.scratch) == base  # `restore` wrote it there
        return Verified(check, residue) if fits and base_is_intact and self.passes_known_answer(residue) else None

    def passes_known_answer(self, x: mpz) -> bool:
        """Return True if the device gets a known square and product right. `x` is the value of the register x."""
        self.engine.write(self.scratch, 2)
        self.engine.square(self.scratch)
        return known_answer.passes_known_answer(self.engine, self.scratch, 4, self.x, x)

    def restore(self, check: mpz, block: int, base: mpz = PRP_BASE) -> mpz:
        """Load `check` into the device, compute the x that belongs to it, and return that x.

        The caller must compare x with the expected value. Every check gives some x, so an error here would give a wrong
        state that passes all later tests."""
        engine, x = self.engine, self.x
        small = int(base) if base <= MAX_FACTOR else 1  # the last product multiplies by a small base at no cost
        engine.write(x, check)
        engine.copy(self.check, x)
        self._doublings = 0
        n = 1  # x = check^(2^n - 1), and n grows to L by the binary digits of L
        for digit in f"{block:b}"[1:]:
            engine.copy(self.scratch, x)
            engine.square(x, n)
            n *= 2
            engine.multiply(x, self.scratch, factor=small if n == block else 1)
            if digit == "1":
                engine.square(x)
                n += 1
                engine.multiply(x, self.check, factor=small if n == block else 1)
        if base != small:
            engine.write(self.scratch, base)
            engine.multiply(x, self.scratch)
        return engine.read(x)
