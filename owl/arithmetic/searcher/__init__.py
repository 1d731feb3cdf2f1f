"""The interface to trial factoring on a device, which tests candidates q = 2kp + 1 as factors of M = 2^p - 1.

The values of k with the same residue mod 4620 form a class. Either every q of a class is +-1 mod 8 and coprime to 3, 5,
7 and 11, or none is, so only 960 classes can hold a factor. A strip is a range of k within one such class. A short
search takes its classes mod 420 or 60 instead, which makes longer strips, and leaves 11, or 7 and 11, to the sieve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

CLASSES = 4 * 3 * 5 * 7 * 11
FEWER_CLASSES = 4 * 3 * 5 * 7
FEWEST_CLASSES = 4 * 3 * 5
LEAST_EXPONENT = 100  # below this, M is hardly longer than a candidate, and the host factors it completely
FACTOR_MARKS = 8  # a factor's mark is below this, because a device reduces its powers only to below 8q
SAMPLES = 256  # the hits that a search returns for the host to check

# The strips of each exponent. None is empty, and all have the same step: one of the three above.
Strips = Mapping[int, Sequence[range]]


@dataclass(frozen=True)
class Findings:
    """The outcome of one search: counts, and the candidates that the host is to check.

    For each candidate that survives the sieve, the device computes the power 2^(1 + sign * p) mod q, plus a small
    multiple of q. The candidate's mark is (power - 2) / q mod 2^32. It is below FACTOR_MARKS for a factor, and
    otherwise effectively random. So the candidates with the lowest marks include every factor, and a random sample of
    the rest."""

    sieved: int  # how many candidates went into the sieve
    depth: int  # the sieve has used `sieving_primes` up to this
    tested: int  # how many survived it
    most_mark: int  # the highest mark that counts as a hit
    hits: Sequence[tuple[int, int, int]]  # p, k and the power mod 2^32, for each mark up to `most_mark`
    sign: int = -1  # or 1, whichever suits the device's arithmetic


class Searcher(Protocol):
    """Tests candidates on a device. Faulty hardware can make its findings wrong, so pass them to `audit`."""

    def search(self, strips: Strips, samples: int = SAMPLES) -> Findings | None:
        """Test the strips, and return findings with about `samples` hits.

        Returns None if the device has detected an error itself."""

    def close(self) -> None:
        """Free all memory."""


class SearcherFactory(Protocol):
    def searcher(self, strips: Strips, after_error: bool = False) -> Searcher:
        """Open a searcher for these strips or parts of them. Its kernels have lately passed a known-answer test.

        `after_error` makes that test due at once. Most candidates must be of about the size of the largest."""

    def search_speed(self, bits: int) -> float:
        """Return about how many values of k the device covers in a second, if their q have up to so many bits."""


def candidate(exponent: int, k: int) -> int:
    """Return the candidate factor q = 2kp + 1."""
    return 2 * k * exponent + 1


def level(exponent: int, bits: int) -> range:
    """Return the k of a bit level: those whose q have exactly so many bits."""
    first, stop = (max(1, -((1 - 2**n) // (2 * exponent))) for n in (bits - 1, bits))
    return range(first, stop)


def classes(exponent: int, span: range, modulus: int = CLASSES) -> list[range]:
    """Split the span into one strip for each class that can hold a factor, in order of residue.

    In a short span some are empty."""
    return [span[(residue - span.start) % modulus :: modulus] for residue in _residues(exponent % modulus, modulus)]


def strips_of(exponent: int, ranges: Sequence[range]) -> Strips:
    """Return those of one exponent's ranges that are not empty."""
    return {exponent: kept} if (kept := [*filter(None, ranges)]) else {}


def modulus_of(strips: Strips) -> int:
    """Return the modulus of the strips' classes."""
    return next(iter(strips.values()))[0].step


def size_of(strips: Strips) -> int:
    """Return the number of candidates."""
    return sum(sum(map(len, own)) for own in strips.values())


def bits_of(strips: Strips) -> int:
    """Return the number of bits of the largest candidate."""
    return max(candidate(p, max(strip[-1] for strip in own)) for p, own in strips.items()).bit_length()


@lru_cache(maxsize=32)
def _residues(exponent: int, modulus: int) -> list[int]:
    k = np.arange(modulus)
    q = 2 * k * exponent + 1
    return [*k[((q + 1) % 8 <= 2) & (np.gcd(q, modulus) == 1)].tolist()]
