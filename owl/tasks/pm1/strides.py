"""Properties of stage 2's stride D. Every prime that does not divide D is kD + j or kD - j, for some offset j."""

import math
from functools import cache


@cache
def prime_divisors(stride: int) -> tuple[int, ...]:
    """Return the primes that divide the stride, in ascending order."""
    smallest = next((q for q in range(2, math.isqrt(stride) + 1) if stride % q == 0), stride)
    return tuple(sorted({smallest, *prime_divisors(stride // smallest)})) if stride > 1 else ()


@cache
def half_totient(stride: int) -> int:
    """Return the number of offsets, phi(D) / 2."""
    return stride * math.prod(q - 1 for q in prime_divisors(stride)) // math.prod(prime_divisors(stride)) // 2


def offsets(stride: int) -> list[int]:
    """Return the j below D/2 that are coprime to the stride."""
    return [j for j in range(1, stride // 2) if math.gcd(j, stride) == 1]
