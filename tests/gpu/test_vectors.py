"""Residues that other programs computed, at the sizes of real work. A CPU has time for the first row only, in FP64."""

from collections import defaultdict
from contextlib import closing

import pytest

from owl.arithmetic.engine import ROUNDOFF_LIMIT, Feature
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.fft_flag import FftChoice, choose_shape
from owl.gpu.fft.number_types import FP64, NUMBER_TYPES
from owl.gpu.fft.plan import Plan
from tests import oracle
from tests.gpu.kit import LL, PORTABLE, device, opened

START_AND_MINUS = {"prp": (3, None), "ll": (4, 1)}


def read_vectors():
    """{exponent: {test: [(iteration, res64), ...]}}"""
    vectors = defaultdict(lambda: defaultdict(list))
    for row in oracle.rows("residues.csv"):
        vectors[int(row["exponent"])][row["test"]].append((int(row["iteration"]), row["res64"]))
    return vectors


VECTORS = read_vectors()


def assert_gives(engine, test, rows):
    start, minus = START_AND_MINUS[test]
    x, done = engine.register(start), 0
    for iteration, res64 in rows:
        engine.square(x, iteration - done, minus_bit=minus)
        done = iteration
        found = oracle.hex64(engine.read(x))
        assert found == res64, f"{test} at {iteration}"
    assert engine.health().roundoff < ROUNDOFF_LIMIT


@pytest.mark.parametrize("number_type", NUMBER_TYPES, ids=lambda each: each.name)
@pytest.mark.parametrize("exponent", sorted(VECTORS, reverse=True))  # the slowest first
def test_the_default_and_the_portable_path(exponent, number_type):
    choice = FftChoice(types=(number_type,))
    if device().is_gpu:
        factory = GpuEngineFactory(device(), choice)
        for test, rows in VECTORS[exponent].items():
            with closing(factory(exponent, features=LL if test == "ll" else Feature.NONE)) as engine:
                assert engine.plan.variant == factory.plans(factory.space(exponent))[0].variant, "owl fell back"
                assert_gives(engine, test, rows)
    elif exponent > min(VECTORS) or number_type != FP64:
        pytest.skip("needs a GPU")

    test, rows = next(iter(VECTORS[exponent].items()))
    with opened(Plan(exponent, choose_shape(exponent, choice), PORTABLE)) as engine:
        assert_gives(engine, test, rows[:1])
