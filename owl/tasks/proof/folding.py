"""The arithmetic of a proof. It uses the three registers of the test's Chain, and so needs no more memory.

The claim A^(2^s) = B is halved by its middle m = A^(2^(s/2)). With h a hash of all that came before, the claims for
the two halves merge into one: (A^h m)^(2^(s/2)) = m^h B. An odd s is first made even, by squaring B.

Nothing here is checked. But every input may be shifted, that is multiplied by 2^shift, and the outcome is shifted
back. With another shift the device works on other data, so even a fault that depends on the data does not repeat."""

import hashlib
from collections.abc import Callable, Iterator

from gmpy2 import mpz

from owl.arithmetic.exact import rotate
from owl.gimps.proofs import Proof, to_bytes
from owl.tasks.checking.gerbicz import PRP_BASE, Chain
from owl.tasks.proof.points import points, spans


class _Hashes:
    """Gives the hash h of each level, from the final residue and the middles so far."""

    def __init__(self, final: mpz, exponent: int) -> None:
        self._exponent = exponent
        self._digest = hashlib.sha3_256(to_bytes(final, exponent)).digest()

    def after(self, middle: mpz) -> int:
        self._digest = hashlib.sha3_256(self._digest + to_bytes(middle, self._exponent)).digest()
        return int.from_bytes(self._digest[:8], "little")


class Folding:
    """Builds a proof's middles, or reduces a proof to its last claim, with all inputs multiplied by 2^shift."""

    def __init__(self, chain: Chain, shift: int) -> None:
        self._chain, self._engine, self._exponent = chain, chain.engine, chain.engine.exponent
        self._shift = shift

    def middles(self, final: mpz, power: int, load: Callable[[int], mpz]) -> Iterator[mpz]:
        """Yield the proof's middles, given that load(k) returns x[k]. The first n of them are the proof of power n."""
        hashes, hs, shift = _Hashes(final, self._exponent), list[int](), self._shift
        for level in range(power):
            self._fold(points(self._exponent, level + 1)[::2], hs, load)
            yield (middle := self._read(shift))
            hs.append(hashes.after(middle))
            shift *= hs[-1] + 1

    def last_claim(self, proof: Proof, check_stop: Callable[[], None]) -> tuple[mpz, mpz]:
        """Return A and B of the last claim. The proof is valid if A, squared as often as the last span says, is B."""
        hashes, x = _Hashes(proof.final, self._exponent), self._chain.x
        steps = list(
            zip(proof.middles, map(hashes.after, proof.middles), spans(proof.squarings, proof.power), strict=False)
        )

        self._engine.write(x, self._shifted(PRP_BASE))
        shift = self._shift
        for middle, h, _ in steps:
            check_stop()
            self._raise(h)
            self._multiply(self._shifted(middle))
            shift = shift * h + self._shift
        a = self._read(shift)

        b, shift = self._chain.check, self._shift
        self._engine.write(b, self._shifted(proof.final))
        for middle, h, span in steps:
            check_stop()
            if span % 2:
                self._engine.square(b)
                shift *= 2
            self._engine.write(x, self._shifted(middle))
            self._raise(h)
            self._engine.multiply(x, b)
            self._engine.copy(b, x)
            shift += self._shift * h
        return a, self._read(shift)

    def _fold(self, ks: list[int], hs: list[int], load: Callable[[int], mpz]) -> None:
        """x = (the fold of the first half of ks)^hs[0] * (the fold of the second), and x[k] for a single k.

        The result for the first half waits on the host, except at the two lowest levels, where registers suffice."""
        chain, half = self._chain, len(ks) // 2
        if not hs:
            self._engine.write(chain.x, self._shifted(load(ks[0])))
            return
        self._fold(ks[:half], hs[1:], load)
        self._raise(hs[0])
        if half == 1:
            self._multiply(self._shifted(load(ks[1])))
        elif half == 2:
            self._engine.copy(chain.check, chain.x)
            self._fold(ks[half:], hs[1:], load)
            self._engine.multiply(chain.x, chain.check)
        else:
            first = self._engine.read(chain.x)
            self._fold(ks[half:], hs[1:], load)
            self._multiply(first)

    def _raise(self, h: int) -> None:
        """x = x^h"""
        engine, x, base = self._engine, self._chain.x, self._chain.scratch
        engine.copy(base, x)
        *runs, last = f"{h:b}"[1:].split("1")  # the zeros before each later one, and those at the end
        for zeros in runs:
            engine.square(x, len(zeros) + 1)
            engine.multiply(x, base)
        self._chain.square(len(last))

    def _multiply(self, value: mpz) -> None:
        self._engine.write(self._chain.scratch, value)
        self._engine.multiply(self._chain.x, self._chain.scratch)

    def _read(self, shift: int) -> mpz:
        return rotate(self._engine.read(self._chain.x), -shift, self._exponent)

    def _shifted(self, value: mpz) -> mpz:
        return rotate(value, self._shift, self._exponent)
