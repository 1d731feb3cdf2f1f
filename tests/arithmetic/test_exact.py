import random

import pytest

from owl.arithmetic.exact import divide, reduce
from tests.oracle import modulus


@pytest.mark.parametrize("p", [3, 5, 61, 127, 1279])
def test_dividing_undoes_multiplying(p):
    rng = random.Random(p)
    for divisor in 3, 9, 2**64 - 59:
        for value in 0, 1, modulus(p) - 1, rng.randrange(modulus(p)):
            assert divide(value, divisor, p) == value * pow(divisor, -1, modulus(p)) % modulus(p)


@pytest.mark.parametrize("p", [2, 3, 61, 127])
def test_reducing_gives_the_remainder(p):
    rng, m = random.Random(p), modulus(p)
    edges = [multiple + step for multiple in (0, m, 2 * m, m * m, m << p, m << 5 * p) for step in (-1, 0, 1)]
    for value in *edges, *(rng.getrandbits(rng.randrange(4 * p)) for _ in range(100)):
        for signed in value, -value, int(value):
            assert reduce(signed, p) == signed % m
