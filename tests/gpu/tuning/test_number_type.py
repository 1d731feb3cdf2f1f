"""Which number type and size a task gets, and what finding that out costs."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from owl.arithmetic.engine import Health
from owl.arithmetic.spectrum_bank import Filter
from owl.errors import DeviceError
from owl.gpu.backend import bank_factory
from owl.gpu.backend.burn_in import cases
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.fft_flag import fitting_shapes, parse_fft
from owl.gpu.fft.number_types import FP32_M31, FP64, M31_M61, NUMBER_TYPES
from owl.gpu.fft.variant import BOTH, NEITHER
from owl.gpu.opencl import build
from owl.gpu.tuning import shipped, store
from owl.gpu.tuning.estimate import estimated_microseconds, fastest_shape, ranked
from owl.gpu.tuning.rates import fp64_cost
from owl.gpu.tuning.space import Space
from owl.tasks.pm1.planner import Planner
from tests import oracle
from tests.cards import ITERATION_TIME, P, ship
from tests.gpu.kit import device

SAMPLE = oracle.DATA / "tuning" / "type-1.json"
ALL = len(NUMBER_TYPES)


def size(card, squarings=P, exponent=P, fft=None):
    card.compared = []
    factory = GpuEngineFactory(card, fft and parse_fft(fft), squarings_ahead=lambda exponent: squarings)
    shape = factory(exponent).plan.shape
    return f"{shape.type.name} {shape.size}"


@pytest.fixture
def card(card):
    """Its FP64 looks fast, but M31+M61 is the fastest type."""
    card.iteration_time = lambda plan: ITERATION_TIME * (1 if plan.shape.type == M31_M61 else 2)
    return card


def test_a_long_task_times_every_type_once_for_all_tasks_of_its_sizes(card, caplog):
    assert (size(card), {plan.shape.type for plan in card.compared}) == ("ntt 4M", set(NUMBER_TYPES))
    assert {f"{P} FP64 at 8M: 260.0 us", f"{P} M31+M61 at 4M: 130.0 us"} <= set(caplog.messages)
    assert {plan.shape.type for plan in card.timed} == {M31_M61}
    for squarings in P, 1000:
        assert (size(card, squarings, exponent=P + 2), card.compared) == ("ntt 4M", [])
    assert (size(card, exponent=82500017), len(card.compared)) == ("ntt 2M", ALL)


def test_a_task_times_one_more_type_for_each_half_hour_and_a_longer_one_times_the_rest(card):
    half_hour = round(1800 / (2 * ITERATION_TIME))
    assert (size(card, half_hour + 1), len(card.compared)) == ("fp64 8M", 2)
    assert (size(card, half_hour + 1), len(card.compared)) == ("fp64 8M", 1)
    assert (size(card), len(card.compared)) == ("ntt 4M", ALL)


@pytest.mark.parametrize(("cost", "wanted"), [(0.5, "fp64 8M"), (16, "fp32+m31 8M")])
@pytest.mark.parametrize("squarings", [0, 1_000_000])
def test_a_short_task_goes_by_the_rates_and_builds_one_type(card, cost, wanted, squarings):
    card.fp64_cost = cost
    assert size(card, squarings) == wanted
    assert all(plan.shape.type.name == wanted.split()[0] for plan in card.compared)


@pytest.mark.parametrize(
    ("fft", "wanted"),
    [
        *(("fp64", "fp64 8M"), ("9M", "fp64 9M"), ("2048:16:128", "fp64 8M"), ("+1", "fp64 9M")),
        *(("ntt", "ntt 4M"), ("NTT:5M", "ntt 5.5M"), ("ntt:2048:8:128", "ntt 4M"), ("ntt:+1", "ntt 4.5M")),
        *(("fp32+m31", "fp32+m31 8M"), ("FP32+M31+M61:3M", "fp32+m31+m61 3M"), ("nofp64", "fp32+m31 8M")),
    ],
)
def test_fft_fixes_the_type(card, fft, wanted):
    size(card)
    assert (size(card, 0, fft=fft), card.compared) == (wanted, [])


@pytest.mark.parametrize(("has_fp64", "fft"), [(False, None), (True, "nofp64")])
def test_without_fp64_the_other_types_are_timed(card, has_fp64, fft):
    card.has_fp64 = has_fp64
    assert size(card, fft=fft) == "ntt 4M"
    assert {plan.shape.type for plan in card.compared} == {each for each in NUMBER_TYPES if not each.needs_fp64}
    assert (size(card, fft="+1"), card.compared) == ("fp64 9M" if has_fp64 else "ntt 4.5M", [])


def test_no_size_is_taken_if_a_larger_one_should_be_faster(card):
    assert (size(card, 0, 110000017, "ntt"), size(card, 0, 110000017, "ntt:2.75M")) == ("ntt 3M", "ntt 2.75M")
    chance = random.Random(1)
    for exponent in (round(10 ** chance.uniform(4.01, 9.07)) for _ in range(100)):
        shapes = fitting_shapes(exponent, FP32_M31)
        taken = estimated_microseconds(fastest_shape(exponent, FP32_M31))
        assert all(taken <= estimated_microseconds(shape) for shape in shapes)
        assert fastest_shape(exponent, FP64) == fitting_shapes(exponent, FP64)[0]


# The microseconds of a squaring on an H100, in the shipped settings, by the engine alone.
SIZES = ["1M", "1.125M", "1.375M", "1.5M", "1.75M", "2M", "2.25M", "2.75M", "3M", "3.5M", "4M", "4.5M", "5.5M", "6M"]
SIZES += ["7M", "8M", "9M", "11M", "12M", "14M", "16M"]
MEASURED = {
    "fp32+m31": [24, 27, 35, 32, 39, 40, 49, 60, 58, 71, 75, 93, 120, 121, 145, 157, 183, 267, 242, 299, 329],
    "fp32+m61": [49, 58, 66, 63, 78, 80, 98, 127, 127, 155, 166, 192, 254, 262, 329, 343],
    "ntt": [55, 66, 75, 75, 89, 91, 109, 140, 144, 179, 189, 214, 283, 302, 364, 383],
    "fp32+m31+m61": [60, 74, 88, 87, 104, 108, 131, 172, 173, 210, 224, 256, 341, 358, 445, 468],
}
OF_LONG_MIDDLES = {"512:21:128": 55, "1024:21:128": 112, "2048:21:128": 218, "2048:36:128": 396}


def test_the_estimate_comes_near_the_best_that_was_measured_without_fp64():
    rows = [(f"{name}:{size}", time) for name, row in MEASURED.items() for size, time in zip(SIZES, row, strict=False)]
    rows += [(f"fp32+m31:{sides}", time) for sides, time in OF_LONG_MIDDLES.items()]
    measured = {parse_fft(fft).shape: time for fft, time in rows}
    times = {(shape.type, shape.words): time for shape, time in measured.items()}
    for exponent in range(20 * 10**6, 400 * 10**6, 10**6):
        usual, *_ = ranked("NVIDIA H100", exponent, parse_fft("nofp64").types, 1.0)
        taken = shipped.look_up("NVIDIA H100", usual, Space(None, exponent, usual).allows).shape or usual
        best = min(time for shape, time in measured.items() if exponent <= shape.max_exponent)
        assert times[taken.type, taken.words] <= 1.04 * best, exponent


@pytest.mark.parametrize(("exponent", "size"), [(28_000_003, "1.5M"), (53_000_003, "2.625M"), (56_000_003, "3M")])
def test_hopper_takes_a_neighbour_in_place_of_a_small_size_with_the_factor_11(exponent, size):
    usual = fastest_shape(exponent, FP32_M31)
    assert usual.odd == 11
    assert shipped.look_up("NVIDIA H100", usual, Space(None, exponent, usual).allows).shape.size == size


def test_the_tuner_still_tries_a_smaller_size_that_was_passed_over(card):
    card.iteration_time = lambda plan: ITERATION_TIME * plan.shape.words / 2**22
    assert size(card, exponent=136279841, fft="ntt") == "ntt 3.5M"


def test_a_task_that_moves_up_keeps_its_type_and_so_does_its_bank(card, tmp_path):
    (tmp_path / "tuning").write_text("so that nothing is kept")
    factory = GpuEngineFactory(card, squarings_ahead=lambda exponent: P)
    assert 80 not in factory.banks.rings(P)  # P-1 plans its stage 2 before it has an engine; a field has no length of 5
    assert str(factory(P, above=factory(P).plan.shape.words).plan.shape) == "ntt:2048:9:128"
    assert (factory.banks.usual_shape(P).type, len(card.compared)) == (M31_M61, ALL)


def test_moving_up_leaves_a_forced_shape_behind_and_ends_at_the_largest(card):
    assert GpuEngineFactory(card, parse_fft("5M")).space(89796247, above=5 * 2**20).shape.size == "5.5M"
    assert GpuEngineFactory(card).space(1199999993, above=2**27).shape.words == 2**27


@pytest.mark.parametrize("squarings", [0, P])
def test_a_plainer_type_stands_in_for_kernels_that_fail(card, squarings):
    card.fp64_cost, card.is_wrong = 16, lambda plan: plan.shape.type.is_mixed
    assert size(card, squarings) == "ntt 4M"
    card.is_wrong = lambda plan: plan.shape.type.is_modular
    assert size(card, squarings) == "fp64 8M"
    with pytest.raises(DeviceError, match="wrong answer"):
        size(card, fft="ntt")


def test_shipped_entries_name_the_faster_type_and_hold_for_their_own(card):
    entries = (
        'faster = "ntt"\ncarry = "long"',
        'type = "ntt"\nuse = "LOCAL_PAD=0"',
        'faster = "fp64"\nexponents = [1, 2e7]',
    )
    ship("".join(f'[[card]]\nnames = ["Paper*"]\n{entry}\n' for entry in entries))
    ntt, fp64 = (GpuEngineFactory(card, fft)(P).plan for fft in (None, parse_fft("fp64")))
    assert (ntt.shape.type, ntt.variant.fused_carry, ntt.variant.pad) == (M31_M61, True, NEITHER)
    assert (fp64.variant.fused_carry, fp64.variant.pad) == (False, BOTH)
    assert (size(card, exponent=10100009).split()[0], card.compared) == ("fp64", [])


def test_format_1_is_read_and_a_damaged_file_is_measured_anew(card, tmp_path, monkeypatch):
    monkeypatch.setattr(store.program, "source", lambda *names: "kernel source")
    size(card)
    (path,) = (tmp_path / "tuning").glob("type-*")
    sample = json.loads(SAMPLE.read_text()) | {"for": json.loads(path.read_text())["for"]}
    path.write_text(json.dumps(sample))
    assert (size(card), card.compared) == ("fp64 8M", [])
    path.write_text(json.dumps(sample | {"faster": "abacus"}))
    assert (size(card), len(card.compared)) == ("ntt 4M", ALL)


def test_tune_takes_the_fastest_type_or_that_of_fft(owl, card):
    assert "-fft ntt:1024:16:128" in owl("-tune").out.splitlines()[-1]
    assert "-fft 2048:10:128" in owl("-tune", "-fft", "5M").out.splitlines()[-1]
    card.timed = []
    assert "-fft ntt:1024:16:64" in owl("-tune", "-fft", "ntt:2M").out.splitlines()[-1]
    assert len({plan.shape for plan in card.timed}) > 1


@pytest.mark.parametrize(("fft", "types"), [(None, set(NUMBER_TYPES)), ("ntt", {M31_M61}), ("8M", {FP64})])
def test_the_selftest_meets_every_type_that_is_open(card, fft, types):
    found = cases(GpuEngineFactory(card, fft and parse_fft(fft)), [P], endless=False)
    assert {case.plan.shape.type for case in found} == types


def test_the_rates_of_a_real_device_are_those_of_some_hardware():
    assert 1 / 200 < fp64_cost(device()) < 200


def test_where_fp64_does_not_build_owl_says_so_and_starts_without_it(monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(build, "source", lambda *files: "#error no FP64\n")
    cost = fp64_cost.__wrapped__(device())
    assert not ranked("", P, NUMBER_TYPES, cost)[0].type.needs_fp64
    assert ["takes it for slow" in line for line in caplog.messages] == [True]


def plan_in(card, gigabytes, fft=None, p=P):
    card.memory.cap = card.memory.largest = gigabytes * 10**9
    banks = GpuEngineFactory(card, fft and parse_fft(fft)).banks
    return banks, Planner(p, banks, "polynomial").best(10**6, 10**10)


@pytest.mark.parametrize(("fft", "stays"), [("nofp64", False), ("fp32+m31", True), ("fp64", True)])
def test_a_polynomial_takes_a_denser_type_where_that_is_open(card, fft, stays):
    banks, plan = plan_in(card, 12, fft)
    pairing, own = banks.offer(P), banks.offer(P, degree=48)
    assert (pairing.words, own.words) == (8 * 2**20, 9 * 2**20)
    assert 1 < pairing.costs.factor < own.costs.factor
    if stays:
        assert (own.other_type, plan.filter.number_type) == (None, "")
    else:
        denser = own.other_type.offer
        assert denser.most_slots > 1.3 * pairing.most_slots
        assert denser.costs.factor / denser.words > 2 * pairing.costs.factor / pairing.words
        assert plan.filter.number_type == own.other_type.name and plan.filter.ring in own.other_type.rings


def test_a_card_with_fast_fp64_takes_a_denser_type_only_where_that_wins(card):
    assert plan_in(card, 72, p=136279841)[1].number_type == "fp64+m31"
    assert plan_in(card, 24, p=136279841)[1].number_type == ""
    assert plan_in(card, 24, p=2000003)[0].offer(2000003, degree=240).other_type is None


def test_a_polynomial_goes_back_to_the_engine_s_type_if_the_denser_one_fails(card, monkeypatch):
    def open_bank(device, plan, *more):
        return SimpleNamespace(plan=plan, passes=SimpleNamespace(), health=Health, close=lambda: None)

    monkeypatch.setattr(bank_factory, "GpuBank", open_bank)
    monkeypatch.setattr(bank_factory, "bank_gives_known_answer", lambda bank, _: bank.plan.shape.type == FP32_M31)
    banks, _ = plan_in(card, 12, "nofp64")
    filter = Filter(48, 112, banks.offer(P, degree=48).other_type.name)
    assert banks.bank(P, 200, filter).plan.shape.size == "9M"
    assert banks.offer(P, degree=48).other_type is None


def test_a_new_mix_of_channels_needs_no_entry_in_the_estimate():
    widest = replace(M31_M61, name="new", channels=(*FP64.channels, *M31_M61.channels), base_bits=70)
    assert estimated_microseconds(fastest_shape(148777061, widest)) > 0
