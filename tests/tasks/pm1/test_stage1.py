import random
from contextlib import suppress

import pytest
from gmpy2 import mpz, powmod

from owl.arithmetic.exact import ExactEngine
from owl.errors import DeviceError, OutOfMemoryError
from owl.stop import Stopped
from owl.tasks import events
from owl.tasks.pm1 import factors
from owl.tasks.pm1.powering import Powering
from owl.tasks.pm1.stage1 import best_start
from owl.tasks.pm1.state import State
from tests.faults import FaultyDevice, flip, once
from tests.tasks.pm1.kit import ROWS, stage_1

P = 1279  # M is prime, so no run ends early


@pytest.mark.parametrize("b1", [1, 2, 3, 4, 8, 9, 60, 1000, 20000])
def test_x_is_the_power_of_3(bench, b1):
    result = bench.run(P, b1, b1)
    assert (result.b1, result.b2, result.factors) == (b1, None, ())
    assert bench.saved(P).x == stage_1(P, b1)


@pytest.mark.parametrize(
    "row", [row for row in ROWS if row.b1 == row.b2 and row.p < 510_000], ids=lambda row: row.factor
)
def test_a_factor_is_found_at_its_least_b1_and_not_below(bench, row):
    assert row.factor not in bench.run(row.p, row.b1 - 1, 0).factors
    assert row.factor in bench.run(row.p, row.b1, 0).factors


def test_a_finished_stage_1_is_extended(bench):
    for b1 in (1000, 1001, 1009, 1024, 1500):
        device = FaultyDevice()
        assert bench.run(P, b1, 0, factory=device).b1 == b1
        assert bench.saved(P).x == stage_1(P, b1)
    assert bench.seen(events.Stage1Began)[0].base_b1 == 1024
    assert device.counts["square"] < 1000


@pytest.mark.parametrize("registers", [4, 5, 6, 10])
def test_an_extension_works_with_few_registers(bench, registers):
    class Small(ExactEngine):
        def register(self, value=0):
            if len(self._values) == registers:
                raise OutOfMemoryError("full")
            return super().register(value)

    bench.run(P, 1000, 0)
    bench.run(P, 1500, 0, factory=lambda p, above, features: Small(p))
    assert bench.seen(events.Stage1Began)[0].base_b1 == 1000
    assert bench.saved(P).x == stage_1(P, 1500)


@pytest.mark.parametrize("seed", range(25))
def test_the_bound_reported_is_the_bound_covered_however_it_changes(bench, check_always, monkeypatch, seed):
    rng = random.Random(seed)
    gcds = []
    monkeypatch.setattr(factors, "find", lambda multiple, *_: gcds.append(multiple) or ())
    for blocks in [*rng.choices(range(1, 30), k=4), 1000]:
        b1 = rng.randint(200, 600)
        with suppress(Stopped):
            result = bench.run(P, b1, 0, watch=bench.stop_at(events.Progress, blocks))
            assert result.b1 >= b1
            assert gcds[-1] == stage_1(P, result.b1) - 1
    assert gcds


def test_a_stop_loses_no_block(bench):
    with pytest.raises(Stopped):
        bench.run(P, 5000, 0, watch=bench.stop_at(events.Progress, 20))
    last = bench.seen(events.Progress)[-1]
    bench.run(P, 5000, 0)
    began = bench.seen(events.Stage1Began)[0]
    assert 0 < began.bits - began.done == last.total - last.done < began.bits


def test_a_much_lower_b1_starts_again_instead_of_finishing_a_long_stage_1(bench):
    with pytest.raises(Stopped):
        bench.run(P, 50000, 0, watch=bench.stop_at(events.Progress))
    assert bench.run(P, 100, 0).b1 == 100


@pytest.mark.parametrize("damage", [flip, lambda value: 0, lambda value: -value], ids=["flip", "zero", "sign"])
@pytest.mark.parametrize("extends", [False, True])
def test_no_single_fault_changes_x(bench, tmp_path, damage, extends):
    def run(device, name):
        bench.folder = tmp_path / str(name)
        if extends:
            bench.run(P, 25, 0)
        return bench.run(P, 40, 0, factory=device)

    run(healthy := FaultyDevice(), "healthy")
    steps, caught = range(1, healthy.steps + 1, 3 if extends else 1), 0
    assert bench.seen(events.Stage1Began)[0].base_b1 == 25 * extends
    for step in steps:
        caught += run(FaultyDevice(once(step, damage)), step).errors
        assert bench.saved(P).x == stage_1(P, 40), step
    assert caught > 5


@pytest.mark.parametrize("base", [None, mpz(7**400)], ids=["3", "an extension"])
@pytest.mark.parametrize("blocks", [1, 2])
def test_a_fault_that_repeats_on_the_same_data_fails_the_check(base, blocks):
    """Round-off errors and damaged tables behave like this."""

    def power(fault):
        powering = Powering(FaultyDevice(fault)(P))
        powering.begin(mpz(5**500), base, 12)
        for digit in [mpz(0b101101110011), mpz(0b110000010111)][:blocks]:
            powering.run_block(digit)
        return powering.verify()

    exponent = [0b101101110011, 0b101101110011_110000010111][blocks - 1]
    right = powmod(5**500, 2 ** (12 * blocks), 2**P - 1) * powmod(base or 3, exponent, 2**P - 1) % (2**P - 1)
    steps = set()
    assert power(lambda _, *step: steps.add(step)) == right
    outcomes = {power(lambda _, *step, bad=bad: flip(step[1]) if step == bad else None) for bad in steps}
    assert {None} <= outcomes <= {None, right}


@pytest.mark.parametrize("stuck", [0, 1, 12345])
def test_a_dead_device_saves_nothing(bench, stuck):
    with pytest.raises(DeviceError, match="checks in a row"):
        bench.run(P, 100, 0, factory=FaultyDevice(lambda device, operation, value: stuck))
    assert bench.saved(P) is None


def test_round_off_moves_up_a_size(bench):
    device = FaultyDevice(roundoff=lambda device: 0.45 if device.size == 1 else 0.1)
    assert bench.run(P, 100, 0, factory=device).words == device.engines[1].words
    assert bench.saved(P).x == stage_1(P, 100)


def test_a_stage_1_that_has_just_begun_is_resumed():
    begun = State(b1=150, bits_left=220, x=mpz(729))
    assert best_start(begun, 150) is begun
