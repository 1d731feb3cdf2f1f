import random
import re

import pytest

from owl.arithmetic.binary import MIB
from owl.errors import OutOfMemoryError, OwlError
from owl.gimps.assignments import Pm1Assignment
from owl.tasks.pm1 import MAX_B1, MAX_B2, Pm1Options, bounds
from owl.tasks.pm1.bounds import Bounds
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.probability import chance
from tests.tasks.pm1.kit import GB, METHODS, SizesOnlyBankFactory

P = 136279841


def choose(line=None, memory=24 * GB, begun_b1=0, **options):
    def planner():
        return Planner(P, SizesOnlyBankFactory(memory), options.get("method"))

    return bounds.choose(Pm1Assignment(P, **(line or {})), Pm1Options(**options), planner, begun_b1)


def test_every_plan_fits_its_memory():
    rng = random.Random(1)
    for _ in range(40):
        p, method = rng.choice([200003, 24000577, P, 520000009]), rng.choice([None, *METHODS])
        banks = SizesOnlyBankFactory(int(p * 10 ** rng.uniform(1.2, 4)))
        low = int(10 ** rng.uniform(0, 7))
        plan = Planner(p, banks, method).best(low, min(low + int(10 ** rng.uniform(0, 14)), MAX_B2))
        assert plan.bytes <= banks.most_bytes
        assert method in (None, plan.method)


@pytest.mark.parametrize(("p", "mib"), [(520000009, 10240), (100000007, 1900), (24000577, 3000), (299993, 8)])
def test_stage_2_fits_memory_in_which_gpuowl_skips_it(p, mib):
    assert Planner(p, SizesOnlyBankFactory(mib * MIB), None).best(10**6, 3 * 10**7).bytes <= mib * MIB


@pytest.mark.parametrize("method", [None, *METHODS])
def test_the_out_of_memory_message_gives_the_memory_needed(method):
    with pytest.raises(OutOfMemoryError) as refusal:
        Planner(P, SizesOnlyBankFactory(100 * MIB), method)
    needed = int(re.search(r"at least (\d+) MiB", str(refusal.value))[1])
    Planner(P, SizesOnlyBankFactory(needed * MIB), method)
    with pytest.raises(OutOfMemoryError):
        Planner(P, SizesOnlyBankFactory((needed - 1) * MIB), method)


@pytest.mark.parametrize(("memory", "method"), [(1 * GB, "pairing"), (2 * GB, "pairing"), (16 * GB, "polynomial")])
def test_the_faster_method_is_taken(memory, method):
    assert Planner(P, SizesOnlyBankFactory(memory), None).best(10**6, 3 * 10**7).method == method


def test_memory_that_gains_no_speed_is_not_used():
    assert Planner(P, SizesOnlyBankFactory(140 * GB), None).best(100, 3000).slots < 50
    assert Planner(10000019, SizesOnlyBankFactory(140 * GB), "pairing").best(10**5, 3 * 10**6).bytes < 14 * GB


@pytest.mark.parametrize(
    ("memory", "method", "b1", "percent"),
    [(80 * GB, "pairing", 520e3, 3.5), (24 * GB, None, 650e3, 4.7), (80 * GB, None, 730e3, 5.6)],
)
def test_chosen_bounds_are_near_those_of_an_independent_model(memory, method, b1, percent):
    chosen = choose({"tf_bits": 77}, memory, method=method)
    assert chosen.b1 == pytest.approx(b1, rel=0.25)
    assert 100 * chance(P, 77, chosen.b1, chosen.b2) == pytest.approx(percent, abs=0.35)


def test_neighbouring_exponents_share_one_search_for_bounds_but_other_memory_does_not(monkeypatch):
    def chosen(p, memory):
        return bounds.choose(Pm1Assignment(p), Pm1Options(), lambda: Planner(p, SizesOnlyBankFactory(memory), None))

    first = chosen(2000003, GB)
    assert chosen(2000029, GB // 50).b2 < first.b2
    monkeypatch.setattr(bounds, "chance", None)
    assert chosen(2000029, GB) == first


def test_bounds_rise_with_what_a_factor_saves_and_fall_with_trial_factoring():
    usual = choose({"tf_bits": 77})
    assert choose({"tf_bits": 77, "tests_saved": 2}).b1 > usual.b1 > choose({"tf_bits": 82}).b1
    assert choose({"tests_saved": 1e308}).b1 == MAX_B1


@pytest.mark.parametrize("line", [{"tf_bits": 200}, {"tests_saved": 0}])
def test_a_p_minus_1_that_does_not_pay_is_left_out_only_if_optional(line):
    assert choose(line, optional=True) is None
    assert choose(line) == choose()


@pytest.mark.parametrize("p", [86243, 100003, 120011])
def test_a_required_p_minus_1_gets_useful_bounds_even_if_none_pay(p):
    chosen = bounds.choose(Pm1Assignment(p), Pm1Options(), lambda: Planner(p, SizesOnlyBankFactory(GB), None))
    assert chosen.b1 >= 500


def test_given_bounds_are_used_and_the_work_line_overrides_the_flags():
    assert choose(b1=1, b2=2, memory=0) == Bounds(1, 2)
    assert choose({"b1": 7, "b2": 0}, b1=100, b2=1000, ratio=5) == Bounds(7, 0)
    assert choose({"b1": 7}, b1=100, b2=1000, ratio=5) == Bounds(7, 1000)
    assert choose({"b1": 7}, ratio=5) == Bounds(7, 35)


def test_one_bound_is_chosen_to_suit_the_other():
    assert choose(b1=10) == Bounds(10, 300)
    assert 3 * 10**7 <= choose(b1=10**6, memory=2 * GB).b2 < choose(b1=10**6).b2 < choose(b1=10**6, memory=80 * GB).b2
    assert 10**5 < choose(b2=10**8).b1 < 10**6
    chosen = choose(ratio=20)
    assert chosen.b2 == 20 * chosen.b1


def test_a_stage_1_that_was_begun_is_kept_if_its_bound_is_near_the_best():
    best = choose()
    assert choose(begun_b1=best.b1 - 1000).b1 == best.b1 - 1000
    assert choose(begun_b1=1000) == best


@pytest.mark.parametrize("options", [{"b1": MAX_B1 + 1}, {"b1": 0}, {"b2": MAX_B2 + 1}, {"b1": 10, "ratio": 1e300}])
def test_bounds_past_the_limits_are_refused(options):
    with pytest.raises(OwlError, match="must be"):
        choose(**options)
