"""The numpy model of the transform, which the docs teach from."""

import random

import gmpy2
import numpy as np
import pytest

from docs.internals.two_passes import Transform
from tests import oracle

SHAPES = [(127, 2, 1, 2), (521, 4, 1, 4), (1277, 4, 3, 4), (10007, 8, 5, 8), (86243, 32, 9, 8), (110503, 128, 3, 8)]


@pytest.mark.parametrize(("p", "width", "middle", "height"), SHAPES)
def test_squares_are_gmpy2s(p, width, middle, height):
    transform, chance, modulus = Transform(p, width, middle, height), random.Random(p), 2**p - 1
    for residue in 0, 3, modulus - 1, 2 ** (p - 1), chance.getrandbits(p), chance.getrandbits(p):
        times = chance.randint(1, 20)
        assert transform.square(residue, times) == gmpy2.powmod(residue, 2**times, modulus)


@pytest.mark.parametrize(("p", "is_prime"), [(521, True), (523, False)])
def test_a_whole_prp_test(p, is_prime):
    final = Transform(p, 4, 1, 4).square(3, p)
    assert (final, final == 9) == (oracle.x(p, p), is_prime)


def test_carrying_keeps_the_residue_and_balances_the_words():
    transform = Transform(10007, 8, 5, 8)
    words = np.random.default_rng(1).integers(-(2**40), 2**40, 640)
    carried = transform.carry(words)
    assert transform.join(carried) == transform.join(words)
    assert np.all(abs(carried) <= 2 ** (transform.bits.ravel() - 1) + 1)
