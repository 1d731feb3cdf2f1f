import random

import pytest

from owl.arithmetic.exact import divide
from tests.oracle import modulus


@pytest.mark.parametrize("p", [3, 5, 61, 127, 1279])
def test_dividing_undoes_multiplying(p):
    rng = random.Random(p)
    for divisor in 3, 9, 2**64 - 59:
        for value in 0, 1, modulus(p) - 1, rng.randrange(modulus(p)):
            assert divide(value, divisor, p) == value * pow(divisor, -1, modulus(p)) % modulus(p)
