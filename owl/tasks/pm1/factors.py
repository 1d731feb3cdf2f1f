"""From a stage's last residue to verified prime factors, on the host."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import gmpy2
from gmpy2 import mpz

from owl.arithmetic import primes
from owl.errors import OwlError

MOST_SPLITTING_B2 = 10**9  # a composite is reported whole if two of its factors both need more

_BASES = (3, 5, 7, 11, 13, 17, 19, 23)
_OVERSHOOT = 10**5  # stage 2 covers some numbers past B2, and composite ones


def find(multiple: mpz, exponent: int, known: Sequence[int], b1: int, b2: int) -> tuple[int, ...]:
    """The proper factors of M that divide `multiple` and are not known, rising. P-1 found them with those bounds."""
    modulus = (mpz(1) << exponent) - 1
    common = gmpy2.gcd(multiple, gmpy2.divexact(modulus, math.prod(known)))
    if common == 1:
        return ()
    reach = max(b1, b2) + _OVERSHOOT
    factors = sorted(_split(common, exponent, max(b1, math.isqrt(reach)), reach))
    if any(gmpy2.powmod(2, exponent, factor) != 1 for factor in factors):
        raise OwlError(f"the GCD for {exponent} is no factor, so this machine's memory is faulty. Savefiles are kept")
    return tuple(int(factor) for factor in factors if factor != modulus)


def _split(n: mpz, exponent: int, b1: int, b2: int) -> list[mpz]:
    """By P-1 again, mod n and with a GCD after each prime. If all factors fall at the same prime, that prime goes
    first, until another one parts them. If none does, the base has the same order mod each, but the next may not."""
    if gmpy2.is_prime(n):
        return [n]
    for base in _BASES:
        y = gmpy2.powmod(base, exponent, n)
        while y != 1:
            falls = ((q, part) for q, power in _powers(y, n, b1, b2) if (part := gmpy2.gcd(power - 1, n)) > 1)
            q, part = next(falls, (0, n))
            if part < n:
                return _split(part, exponent, b1, b2) + _split(n // part, exponent, b1, b2)
            if not q:
                return [n]
            y = gmpy2.powmod(y, q, n)
    return [n]


def _powers(y: mpz, n: mpz, b1: int, b2: int) -> Iterator[tuple[int, mpz]]:
    """Each prime of both stages, with the power of y mod n that it leads to."""
    for q in primes.between(1, b1):
        for _ in range(int(math.log(b1 * b2, q))):
            y = gmpy2.powmod(y, q, n)
            yield q, y
    leap = cache(lambda gap: gmpy2.powmod(y, gap, n))
    last, power = 0, mpz(1)
    for q in primes.between(b1, min(b2, MOST_SPLITTING_B2)):
        last, power = q, power * leap(q - last) % n
        yield q, power
