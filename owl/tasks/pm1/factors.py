"""Takes the GCD that ends a stage of P-1, and turns it into verified factors. All of this runs on the host."""

import math
import time
from collections.abc import Sequence
from functools import cache

import gmpy2
from gmpy2 import mpz

from owl.errors import OwlError
from owl.tasks.pm1.split import split
from owl.tasks.pm1.state import Range

_PLANTED_FACTOR = 2**64 - 59
_GCD_TRIES = 3
_TIMED_BITS = 2**18  # their GCD takes about 15 ms
_GCD_GROWTH = 1.28  # from there on, the time grows about as this power of the length


def find(multiple: mpz, exponent: int, known: Sequence[int], b1: int, ranges: Sequence[Range]) -> tuple[int, ...]:
    """Return the new proper factors of M = 2^exponent - 1 that divide `multiple`, in ascending order.

    `multiple` comes from a stage 1 to `b1`, and a stage 2 over `ranges`."""
    modulus = (mpz(1) << exponent) - 1
    common = _checked_gcd(multiple, gmpy2.divexact(modulus, math.prod(known)))
    factors = sorted(split(common, exponent, b1, ranges)) if common else []
    if not common or any(gmpy2.powmod(2, exponent, factor) != 1 for factor in factors):
        raise OwlError(f"the GCD for {exponent} is wrong, so this machine's memory is faulty. Savefiles are kept")
    return tuple(int(factor) for factor in factors if factor != modulus)


def gcd_seconds(exponent: int) -> float:
    """Estimate how long this host takes over a GCD with M = 2^exponent - 1."""
    return float(_timed_gcd() * (exponent / _TIMED_BITS) ** _GCD_GROWTH)


@cache
def _timed_gcd() -> float:
    """Return the seconds for a GCD of _TIMED_BITS, the least of two."""
    state, times = gmpy2.random_state(0), []
    for _ in range(2):
        a, b = (gmpy2.mpz_urandomb(state, _TIMED_BITS) for _ in range(2))
        start = time.perf_counter()
        gmpy2.gcd(a, b)
        times.append(time.perf_counter() - start)
    return min(times)


def _checked_gcd(a: mpz, b: mpz) -> mpz | None:
    """Return gcd(a, b), or None if the host gets it wrong every time. Other threads run meanwhile.

    Both numbers are multiplied by a prime first. A flipped bit that loses a common factor loses that one too."""
    with gmpy2.context(allow_release_gil=True):
        for _ in range(_GCD_TRIES):
            common, remainder = divmod(gmpy2.gcd(a * _PLANTED_FACTOR, b * _PLANTED_FACTOR), _PLANTED_FACTOR)
            if not remainder:
                return common
    return None
