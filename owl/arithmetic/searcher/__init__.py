"""The interface to trial factoring on a device, which tests candidates q = 2kp + 1 as factors of M = 2^p - 1.

The values of k with the same residue mod 4620 form a class. Either every q of a class is +-1 mod 8 and coprime to 3, 5,
7 and 11, or none is, so only 960 classes can hold a factor. A strip is a range of k within one such class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

CLASSES = 4 * 3 * 5 * 7 * 11
LEAST_EXPONENT = 100  # below this, M is hardly longer than a candidate, and the host factors it completely
FACTOR_MARKS = 8  # a factor's mark is below this, because a device reduces its powers only to below 8q
SAMPLES = 256  # the hits that a search returns for the host to check


@dataclass(frozen=True)
class Findings:
    """The outcome of one search: counts, and the candidates that the host is to check.

    For each candidate that survives the sieve, the device computes the power 2^(1 - p) mod q, plus a small multiple of
    q. The candidate's mark is (power - 2) / q mod 2^32. It is below FACTOR_MARKS for a factor, and otherwise
    effectively random. So the candidates with the lowest marks include every factor, and a random sample of the
    rest."""

    sieved: int  # how many candidates went into the sieve
    depth: int  # the sieve has used `sieving_primes` up to this
    tested: int  # how many survived it
    most_mark: int  # the highest mark that counts as a hit
    hits: Sequence[tuple[int, int]]  # k and the power mod 2^32, for each mark up to `most_mark`


class Searcher(Protocol):
    """Tests candidates on a device. Faulty hardware can make its findings wrong, so pass them to `audit`."""

    def search(self, strips: Sequence[range], samples: int = SAMPLES) -> Findings | None:
        """Test the strips, whose step is CLASSES, and return findings with about `samples` hits.

        Returns None if the device has detected an error itself."""

    def close(self) -> None:
        """Free all memory."""


class SearcherFactory(Protocol):
    def __call__(self, exponent: int, span: range) -> Searcher:
        """Open a searcher for these k, whose q all have the same number of bits. It has passed a known-answer test."""


def candidate(exponent: int, k: int) -> int:
    """Return the candidate factor q = 2kp + 1."""
    return 2 * k * exponent + 1


def level(exponent: int, bits: int) -> range:
    """Return the k of a bit level: those whose q have exactly so many bits."""
    first, stop = (max(1, -((1 - 2**n) // (2 * exponent))) for n in (bits - 1, bits))
    return range(first, stop)


def classes(exponent: int, span: range) -> list[range]:
    """Split the span into one strip for each of the 960 classes, in order of residue. In a short span some are
    empty."""
    residues = [k for k in range(CLASSES) if (q := candidate(exponent, k)) % 8 in (1, 7) and math.gcd(q, CLASSES) == 1]
    return [span[(residue - span.start) % CLASSES :: CLASSES] for residue in residues]
