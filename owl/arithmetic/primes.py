"""Finds the primes in a range with a segmented sieve."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_SEGMENT = 2**20


def sieve(low: int, high: int) -> NDArray[np.bool_]:
    """Return an array that says for each number in (low, high] whether it is prime."""
    first = low + 1
    is_prime = np.ones(high - low, bool)
    is_prime[: max(2 - first, 0)] = False
    for q in between(1, math.isqrt(high)):
        is_prime[max(q * q - first, -first % q) :: q] = False
    return is_prime


def between(low: int, high: int) -> Iterator[int]:
    """Yield the primes in (low, high] in ascending order, using little memory."""
    for segment in segments(low, high):
        yield from segment.tolist()


def segments(low: int, high: int) -> Iterator[NDArray[np.intp]]:
    """Yield the primes in (low, high] in ascending order, as one array for each segment."""
    for start in range(low, high, _SEGMENT):
        yield np.flatnonzero(sieve(start, min(start + _SEGMENT, high))) + start + 1
