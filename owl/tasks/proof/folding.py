"""The arithmetic of a proof. It uses the three registers of the test's Chain, and so needs no more memory.

The claim A^(2^s) = B is halved by its middle m = A^(2^(s/2)). With h a hash of all that came before, the claims for
the two halves merge into one: (A^h m)^(2^(s/2)) = m^h B. An odd s is first made even, by squaring B.

Nothing here is checked. But every input may be shifted, that is multiplied by 2^shift, and the outcome is shifted
back. With another shift the device works on other data, so even a fault that depends on the data does not repeat."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from gmpy2 import mpz

from owl.arithmetic import binary
from owl.arithmetic.exact import rotate
from owl.gimps.proofs import Proof
from owl.tasks.checking.gerbicz import PRP_BASE, Chain
from owl.tasks.proof.points import spans


class _Hashes:
    """Hashes the final residue, and then each middle. The hash after a middle is the h of its level."""

    def __init__(self, exponent: int) -> None:
        self._size, self._digest = binary.residue_size(exponent), b""

    def after(self, residue: mpz) -> int:
        sha3 = hashlib.sha3_256(self._digest)
        sha3.update(binary.to_view(residue, self._size))
        self._digest = sha3.digest()
        return int.from_bytes(self._digest[:8], "little")


def start_hashing(proof: Proof) -> Iterator[int]:
    """Return the h of each level. A thread computes them from now on, as each takes longer than a GPU's work on it."""
    thread = ThreadPoolExecutor(1)
    hashes = thread.map(_Hashes(proof.exponent).after, (proof.final, *proof.middles))
    thread.shutdown(wait=False)
    return islice(hashes, 1, None)


class Folding:
    """Builds a proof's middles, or reduces a proof to its last claim, with all inputs multiplied by 2^shift."""

    def __init__(self, chain: Chain, shift: int) -> None:
        self._chain, self._engine, self._exponent = chain, chain.engine, chain.engine.exponent
        self._shift = shift

    def middles(self, final: mpz, power: int, residues: Iterator[mpz]) -> Iterator[mpz]:
        """Yield the proof's middles, from the residues `in_building_order`. The first n are the proof of power n."""
        hashes, hs, shift = _Hashes(self._exponent), list[int](), self._shift
        hashes.after(final)
        for level in range(1, power + 1):
            self._fold(hs, residues)
            yield (middle := self._read(shift))
            if level < power:
                hs.append(hashes.after(middle))
                shift *= hs[-1] + 1

    def last_claim(self, proof: Proof, hashes: Iterator[int], check_stop: Callable[[], None]) -> tuple[mpz, mpz]:
        """Return A and B of the last claim. The proof is valid if A, squared as often as the last span says, is B."""
        x, hs, shift = self._chain.x, list[int](), self._shift
        self._engine.write(x, self._shifted(PRP_BASE))
        for middle, h in zip(proof.middles, hashes, strict=True):
            hs.append(h)
            check_stop()
            self._raise(h)
            self._multiply(self._shifted(middle))
            shift = shift * h + self._shift
        a = self._read(shift)

        b, shift = self._chain.check, self._shift
        self._engine.write(b, self._shifted(proof.final))
        for middle, h, span in zip(proof.middles, hs, spans(proof.squarings, proof.power), strict=False):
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

    def _fold(self, hs: list[int], residues: Iterator[mpz]) -> None:
        """Fold the next 2^len(hs) residues: x = (the fold of the first half)^hs[0] * (the fold of the second).

        The result for the first half waits on the host, except at the two lowest levels, where registers suffice."""
        chain = self._chain
        if not hs:
            self._engine.write(chain.x, self._shifted(next(residues)))
            return
        self._fold(hs[1:], residues)
        self._raise(hs[0])
        if len(hs) == 1:
            self._multiply(self._shifted(next(residues)))
        elif len(hs) == 2:
            self._engine.copy(chain.check, chain.x)
            self._fold(hs[1:], residues)
            self._engine.multiply(chain.x, chain.check)
        else:
            first = self._engine.read(chain.x)
            self._fold(hs[1:], residues)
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
