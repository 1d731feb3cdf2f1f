"""The squarings x[k] = base^(2^k) mod M, under Gerbicz's check.

With blocks of L squarings and k a multiple of L, let check = x[0] x[L] ... x[k-L]. Raising it to the power 2^L moves
each factor one block on, so check * x[k] = base * check^(2^L), or

    x[k] = base * check^(2^L - 1).

An error in any squaring or product since the start breaks this equation, which costs one block to test."""

from dataclasses import dataclass

from gmpy2 import mpz

from owl.arithmetic.engine import MAX_FACTOR, Engine
from owl.tasks.checking import known_answer

PRP_BASE = mpz(3)


def res64(residue: mpz) -> int:
    return int(residue & (1 << 64) - 1)


@dataclass(frozen=True)
class Verified:
    check: mpz
    residue: mpz


class Chain:
    """x and check in an engine's registers, starting at k = 0 with the base 3."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.x = engine.register(PRP_BASE)
        self.check = engine.register(1)
        self.scratch = engine.register()

    def begin_block(self) -> None:
        self.engine.multiply(self.check, self.x)

    def square(self, times: int) -> None:
        if times:
            self.engine.square(self.x, times)

    def read(self) -> mpz:
        """x. The block goes on from the number returned, so `verify` will vouch for it, up to its sign."""
        residue = self.engine.read(self.x)
        self.engine.write(self.x, residue)
        return residue

    def square_and_read(self) -> mpz | None:
        """Square once and return x. For the sake of its sign it is made and read twice; None if the two differ."""
        engine = self.engine
        engine.copy(self.scratch, self.x)
        engine.square(self.x)
        engine.square(self.scratch)
        residue = self.read()
        return residue if residue == engine.read(self.scratch) else None

    def verify(self, block: int, base: mpz = PRP_BASE) -> Verified | None:
        """The values now held, if they fit the equation. The very numbers that the host has read are tested,
        so an error in reading them shows too."""
        residue, check = self.engine.read(self.x), self.engine.read(self.check)
        fits = residue != 0 and self.restore(check, block, base) == residue
        has_base = base <= MAX_FACTOR or self.engine.read(self.scratch) == base  # `restore` has left it there
        return Verified(check, residue) if fits and has_base and self.passes_known_answer(residue) else None

    def passes_known_answer(self, x: mpz) -> bool:
        """Given what x holds."""
        self.engine.write(self.scratch, 2)
        self.engine.square(self.scratch)
        return known_answer.passes_known_answer(self.engine, self.scratch, 4, self.x, x)

    def restore(self, check: mpz, block: int, base: mpz = PRP_BASE) -> mpz:
        """Take up the state that has this check, and return its x. Any check gives some x, and an error here gives
        a state that passes every later test, so the caller must compare x with what it should be."""
        engine, x = self.engine, self.x
        small = int(base) if base <= MAX_FACTOR else 1  # a small base comes free with the last product
        engine.write(x, check)
        engine.copy(self.check, x)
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
