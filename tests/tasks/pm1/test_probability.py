import numpy as np
import pytest

from owl.tasks.pm1.probability import chance, rho


@pytest.mark.parametrize(
    ("u", "expected"), [(-1, 0), (0.5, 1), (2, 0.30685), (3, 0.048608), (4, 0.0049109), (6, 1.965e-5)]
)
def test_rho_matches_known_values_of_dickmans_function(u, expected):
    assert rho(u) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize(
    ("p", "tf_bits", "b1", "b2", "percents"),
    [
        (136_000_000, 77, 10**6, 3 * 10**7, (1.605, 4.020)),
        (136_000_000, 77, 10**6, 3 * 10**8, (1.605, 5.802)),
        (100_000_000, 76, 500_000, 15_000_000, (1.265, 3.412)),
        (10_000_000, 68, 10**6, 10**10, (2.978, 13.383)),
    ],
)
def test_chances_are_those_of_gpuowls_calculator(p, tf_bits, b1, b2, percents):
    assert 100 * chance(p, tf_bits, b1, [b1, b2]) == pytest.approx(percents, abs=0.01)


@pytest.mark.parametrize("tf_bits", [0, 30, 77, 99, 250, 10**6])
@pytest.mark.parametrize("b1", [1, 2, 1000, 10**8])
def test_any_input_gives_a_chance_that_rises_with_b2(tf_bits, b1):
    chances = chance(1409, tf_bits, b1, [0, b1, 10 * b1, 10**14])
    assert chances[0] >= 0
    assert (np.diff(chances) >= 0).all()
    assert chances[-1] < 1
