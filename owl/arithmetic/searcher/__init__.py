"""What trial factoring may ask of a device: to try candidates q = 2kp + 1 as factors of M = 2^p - 1.

The k of one residue mod 4620 make a class, in which either every q or none is +-1 mod 8 and prime to 3, 5, 7 and 11."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

CLASSES = 4 * 3 * 5 * 7 * 11
LEAST_EXPONENT = 100  # below it, M is hardly longer than a candidate, and the host can factor it whole
FACTOR_MARKS = 8  # a device's powers are below 8q
SAMPLES = 256


@dataclass(frozen=True)
class Findings:
    """A device works out the power 2^(1 - p) mod q, plus a small multiple of q, for each candidate that survives its
    sieve. The candidate's mark is (power - 2) / q mod 2^32: below FACTOR_MARKS for a factor, and otherwise as good as
    random. So the candidates with the least marks are all factors, and a sample of the rest."""

    sieved: int
    depth: int  # the sieve has used `sieving_primes` up to this
    tested: int
    most_mark: int
    hits: Sequence[tuple[int, int]]  # k and the power mod 2^32, for each mark up to `most_mark`


class Searcher(Protocol):
    """Hardware may give any wrong findings, and it is `audit` that finds out."""

    def search(self, strips: Sequence[range], samples: int = SAMPLES) -> Findings | None:
        """Each strip holds k of one class that can have a factor, in steps of CLASSES. There will be about so many
        hits. None if the device has noticed an error itself."""

    def close(self) -> None:
        """Give back all memory."""


class SearcherFactory(Protocol):
    def __call__(self, exponent: int, span: range) -> Searcher:
        """A searcher for these k, whose q all have the same number of bits. It has found some known factors."""


def candidate(exponent: int, k: int) -> int:
    return 2 * k * exponent + 1


def level(exponent: int, bits: int) -> range:
    """The k whose q have so many bits."""
    least, past = (max(1, -((1 - 2**n) // (2 * exponent))) for n in (bits - 1, bits))
    return range(least, past)


def classes(exponent: int, span: range) -> list[range]:
    """The k of each of the 960 classes that can have a factor, by rising residue. In a short span some are empty."""
    residues = [k for k in range(CLASSES) if (q := candidate(exponent, k)) % 8 in (1, 7) and math.gcd(q, CLASSES) == 1]
    return [span[(residue - span.start) % CLASSES :: CLASSES] for residue in residues]
