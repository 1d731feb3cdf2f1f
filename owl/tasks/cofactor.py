"""What the test of M says about its cofactor C = M / F, where F is the product of the known factors.

If C is prime, then 3^(M-1) = 3^(F (C-1)) * 3^(F-1) = 3^(F-1) mod C. So the squarings are those of any other test."""

import math
from collections.abc import Callable, Sequence

from gmpy2 import mpz

from owl.arithmetic.exact import ExactEngine, reduce


def is_probable_prime(residue: mpz, exponent: int, factors: Sequence[int], check_stop: Callable[[], None]) -> bool:
    """Of the cofactor, given residue = 3^(M-1) mod M. With no factors, that is M itself."""
    if not factors:
        return bool(residue == 1)
    product = math.prod(factors)
    exact = ExactEngine(exponent)
    power = exact.register(1)
    for digit in f"{product - 1:b}":
        check_stop()
        exact.square(power, factor=3 if digit == "1" else 1)
    return bool(reduce((residue - exact.read(power)) * product, exponent) == 0)  # C divides n if M divides n F
