"""The ways in which an error could get past the checksum. tests/campaign/test_flips.py tries random faults."""

import operator
from contextlib import closing

import gmpy2
import numpy as np
import pyopencl as cl
import pytest

from owl.arithmetic.engine import MAX_EXPONENT
from owl.gpu.fft import checksum, limbs
from owl.gpu.fft.channels import M31, M61
from owl.gpu.fft.checksum import Q
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.opencl.stream import Stream
from tests.gpu.kit import (
    FUSED,
    PORTABLE,
    SMALL,
    SMALL_NTT,
    Twins,
    device,
    greatest,
    noise,
    opened,
    shares_builds,
)

pytestmark = shares_builds
PLAN = Plan(greatest(SMALL), SMALL, FUSED)


def test_the_prime_suits_every_length_exponent_and_channel():
    assert gmpy2.is_prime(Q) and gmpy2.is_prime(Q // 2) and pow(2, Q // 2, Q) == 1
    assert Q // 2 > MAX_EXPONENT // 5  # the most words, which are then coprime to it
    assert M31.tables.modulus % Q and M61.tables.modulus % Q


def negate_checksum(engine):
    """Change word 1 of register 0, so that S will change its sign once the carries have been spread over two words."""
    p, shape, register, queue = engine.exponent, engine.plan.shape, engine._registers[0], engine.passes.stream.queue
    raw, n = np.empty(register.size // 8, np.int64), shape.words
    cl.enqueue_copy(queue, raw, register)
    words = raw[:n].reshape(-1, shape.run, shape.width).transpose(2, 0, 1).ravel().tolist()
    carries = np.roll(raw[n:].reshape(-1, shape.width).T.ravel(), 1).tolist()
    for j, carry in zip(range(0, n, shape.run), carries, strict=True):
        base = 2 ** (-j * p // n - -(j + 1) * p // n)
        rest, digit = divmod(words[j] + carry + base // 2, base)
        words[j : j + 2] = digit - base // 2, words[j + 1] + rest
    root = pow(2, pow(n, -1, Q // 2), Q)
    weights = [pow(root, -p * j % n, Q) for j in range(n)]
    raw[shape.width] += -2 * sum(map(operator.mul, weights, words)) * pow(weights[1], -1, Q) % Q
    cl.enqueue_copy(queue, register, raw)


@pytest.mark.parametrize("is_compared", [True, False])
def test_an_error_that_would_heal_is_caught_on_the_way(monkeypatch, is_compared):
    """Its checksum is minus the right one, so the next squaring hides it. Only the comparison before that can tell."""
    launch, sums = Stream.launch, []

    def launching(stream, work):
        if work.kernel.function_name == "sum_words":
            sums.append(work)
            if len(sums) == 1 and is_compared:
                negate_checksum(engine)
            launch(stream, work)
            if len(sums) == 1 and not is_compared:
                negate_checksum(engine)
        else:
            launch(stream, work)

    monkeypatch.setattr("owl.gpu.fft.engine.SQUARINGS_UNCOMPARED", 5)
    with opened(Plan(greatest(SMALL_NTT), SMALL_NTT, FUSED)) as engine:
        twins = Twins(engine)
        x = twins.register(noise(engine.exponent, 1))
        monkeypatch.setattr(Stream, "launch", launching)
        twins.square(x, 12, minus_bit=1)
        assert len(sums) == 3
        assert not twins.agree(x)
        assert engine.health().checksum_failed == is_compared


def test_a_long_product_in_a_bank_is_compared_on_the_way(monkeypatch):
    """A factor of 0 hides the error from the last comparison."""
    monkeypatch.setattr("owl.gpu.fft.spectrum_bank.PRODUCTS_UNCOMPARED", 5)
    for products, is_caught in (3, False), (5, True):
        with closing(GpuBank(device(), Plan(30011, SMALL, PORTABLE, terms=41), 3, None)) as bank:
            for slot in range(3):
                bank.write(slot, noise(bank.exponent, slot))
            bank._copy.on(0, 2)()  # behind the checksum's back
            for _ in range(products):
                bank.multiply(0, 0, [1])
            bank.multiply(0, 0, [(1, 1)])
            assert (bank.read(0), bank.health().checksum_failed) == (0, is_caught)


@pytest.mark.parametrize("conversion", ["to_limbs", "from_packed"])
def test_an_error_on_the_way_to_or_from_the_device_is_caught(monkeypatch, conversion):
    right = getattr(limbs, conversion)
    wrong = {
        "to_limbs": lambda value, p: right(value ^ 2**99, p),
        "from_packed": lambda *given: ((read := right(*given))[0] ^ 2**99, read[1]),
    }
    monkeypatch.setattr(limbs, conversion, wrong[conversion])
    with opened(PLAN) as engine:
        x = engine.register(noise(engine.exponent, 1))
        engine.square(x, 2)
        engine.read(x)
        assert engine.health().checksum_failed


def test_words_whose_sum_is_many_times_the_modulus_pass():
    """All digits are short and alike, so the carry into the last run is far larger than the run."""
    with opened(Plan(3 * SMALL.words + 1, SMALL, PORTABLE)) as engine:
        twins, p = Twins(engine), engine.exponent
        x = twins.register(sum(3 << -(-j * p // SMALL.words) for j in range(SMALL.words)))
        twins.square(x, factor=3)
        assert twins.agree(x)
        assert engine.health().is_good


def test_a_device_that_is_wiped_fails_for_good():
    with opened(PLAN) as engine:
        x = engine.register(noise(engine.exponent, 1))
        assert not engine.health().checksum_failed
        for buffer in engine._registers[x], *engine.passes.checksum._sum_words._arguments[1:3]:
            engine.passes.stream.fill(buffer, np.int32(0))
        engine.square(x, 2)
        assert engine.read(x) == 0
        assert engine.health().checksum_failed and engine.health().checksum_failed


def test_the_shadow_follows_through_a_full_log(monkeypatch):
    monkeypatch.setattr(checksum, "_LOG_ENTRIES", 16)
    monkeypatch.setattr("owl.gpu.fft.engine.SQUARINGS_UNCOMPARED", 7)
    with opened(PLAN) as engine:
        twins = Twins(engine)
        x, y = twins.register(noise(engine.exponent, 1)), twins.register(noise(engine.exponent, 2))
        for times in range(20):
            twins.square(x, times, minus_bit=1000 * times)
            twins.multiply(y, x)
        assert twins.agree(x, y)
        assert engine.health().is_good
