"""Splits a divisor of M = 2^p - 1 into primes. It is quick for divisors below 2^100."""

from itertools import count

import gmpy2
from gmpy2 import mpz


def prime_factors(divisor: int, exponent: int) -> set[int]:
    """Return the primes that divide `divisor`."""
    if gmpy2.is_prime(divisor):
        return {divisor}
    part = int(_proper_divisor(mpz(divisor), exponent))
    return prime_factors(part, exponent) | prime_factors(divisor // part, exponent)


def _proper_divisor(n: mpz, exponent: int) -> mpz:
    """Return a proper divisor of the composite n, by Pollard's rho method with x^2p + c.

    Since 2p divides f - 1, that map cycles mod a factor f within about sqrt(f / 2p) steps."""
    for c in count(1):
        x = kept = mpz(3)
        for steps in count(1):
            x = gmpy2.powmod(x, 2 * exponent, n) + c
            if (common := gmpy2.gcd(x - kept, n)) > 1:
                break
            if steps & (steps - 1) == 0:
                kept = x
        if common < n:
            break
    return common
