"""Which number type a task gets, and what finding that out costs."""

import json

import pytest

from owl.errors import DeviceError
from owl.gpu.backend.engine_factory import GpuFactory
from owl.gpu.fft.shapes import parse_fft
from owl.gpu.tuning import shipped, store
from owl.gpu.tuning.burn_in import rounds
from owl.gpu.tuning.rates import fp64_cost
from tests import oracle
from tests.cards import PACE, P
from tests.gpu.kit import device

SAMPLE = oracle.DATA / "tuning" / "type-1.json"


def size(card, squarings=P, exponent=P, fft=None):
    card.compared = []
    source = GpuFactory(card, fft and parse_fft(fft), squarings_ahead=lambda exponent: squarings)
    shape = source(exponent).plan.shape
    return f"{shape.type_name} {shape.size}"


@pytest.fixture
def card(card):
    """Its FP64 looks fast, and is not."""
    card.pace = lambda plan: PACE * (1 if plan.shape.ntt else 2)
    return card


def test_a_long_task_times_both_types_once_for_all_tasks_of_its_sizes(card, caplog):
    assert (size(card), len(card.compared)) == ("ntt 4M", 2)
    assert {f"{P} FP64 at 8M: 260.0 us", f"{P} M31+M61 at 4M: 130.0 us"} <= set(caplog.messages)
    assert all(plan.shape.ntt for plan in card.timed)
    for squarings in P, 1000:
        assert (size(card, squarings, exponent=P + 2), card.compared) == ("ntt 4M", [])
    assert (size(card, exponent=82500017), len(card.compared)) == ("ntt 2M", 2)


@pytest.mark.parametrize(("cost", "wanted"), [(0.5, "fp64 8M"), (16, "ntt 4M")])
@pytest.mark.parametrize("squarings", [0, 1_000_000])
def test_a_short_task_goes_by_the_rates_and_builds_one_type(card, cost, wanted, squarings):
    card.fp64_cost = cost
    assert size(card, squarings) == wanted
    assert all(plan.shape.type_name in wanted for plan in card.compared)


@pytest.mark.parametrize(
    ("fft", "wanted"),
    [
        *(("fp64", "fp64 8M"), ("9M", "fp64 9M"), ("2048:16:128", "fp64 8M"), ("+1", "fp64 9M")),
        *(("ntt", "ntt 4M"), ("NTT:5M", "ntt 5.5M"), ("ntt:2048:8:128", "ntt 4M"), ("ntt:+1", "ntt 4.5M")),
    ],
)
def test_fft_fixes_the_type(card, fft, wanted):
    size(card)
    assert (size(card, 0, fft=fft), card.compared) == (wanted, [])


def test_with_no_fp64_there_is_nothing_to_time(card):
    card.has_fp64 = False
    assert (size(card), size(card, fft="+1"), card.compared) == ("ntt 4M", "ntt 4.5M", [])


def test_a_task_that_moves_up_keeps_its_type_and_so_does_its_bank(card, tmp_path):
    (tmp_path / "tuning").write_text("so that nothing is kept")
    source = GpuFactory(card, squarings_ahead=lambda exponent: P)
    assert not source.banks.rings(P)  # P-1 plans its stage 2 before it has an engine
    assert str(source(P, above=source(P).plan.shape.words).plan.shape) == "ntt:2048:9:128"
    assert (source.banks.usual_shape(P).ntt, len(card.compared)) == (True, 2)


@pytest.mark.parametrize("squarings", [0, P])
def test_fp64_stands_in_for_integer_kernels_that_fail(card, squarings):
    card.fp64_cost, card.is_wrong = 16, lambda plan: plan.shape.ntt
    assert size(card, squarings) == "fp64 8M"
    with pytest.raises(DeviceError, match="wrong answer"):
        size(card, fft="ntt")


def test_shipped_entries_name_the_faster_type_and_hold_for_their_own(card):
    entries = 'faster = "ntt"\ncarry = "long"', 'type = "ntt"\nuse = "LOCAL_PAD=0"'
    shipped.FILE.write_text("".join(f'[[card]]\nnames = ["Paper*"]\n{entry}\n' for entry in entries))
    ntt, fp64 = (GpuFactory(card, fft)(P).plan for fft in (None, parse_fft("fp64")))
    assert (ntt.shape.ntt, ntt.variant.fused_carry, ntt.variant.pad) == (True, True, False)
    assert (fp64.variant.fused_carry, fp64.variant.pad) == (False, True)


def test_format_1_is_read_and_a_damaged_file_is_measured_anew(card, tmp_path, monkeypatch):
    monkeypatch.setattr(store.program, "source", lambda *names: "kernel source")
    size(card)
    (path,) = (tmp_path / "tuning").glob("type-*")
    path.write_bytes(SAMPLE.read_bytes())
    assert (size(card), card.compared) == ("fp64 8M", [])
    path.write_text(json.dumps(json.loads(SAMPLE.read_text()) | {"faster": "abacus"}))
    assert (size(card), len(card.compared)) == ("ntt 4M", 2)


def test_tune_takes_the_faster_type_or_that_of_fft(owl, card):
    assert "-fft ntt:1024:16:128" in owl("-tune").out.splitlines()[-1]
    assert "-fft 2048:10:128" in owl("-tune", "-fft", "5M").out.splitlines()[-1]
    card.timed = []
    assert "-fft ntt:1024:16:64" in owl("-tune", "-fft", "ntt:2M").out.splitlines()[-1]
    assert len({plan.shape for plan in card.timed}) > 1


@pytest.mark.parametrize(("fft", "types"), [(None, {False, True}), ("ntt", {True}), ("8M", {False})])
def test_the_selftest_meets_every_type_that_is_open(card, fft, types):
    plans = rounds(GpuFactory(card, fft and parse_fft(fft)), [P], endless=False)
    assert {plan.shape.ntt for plan in plans} == types


def test_the_rates_of_a_real_device_are_those_of_some_hardware():
    assert 1 / 200 < fp64_cost(device()) < 200
