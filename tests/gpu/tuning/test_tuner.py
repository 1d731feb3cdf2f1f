"""When owl tunes itself, for how long, and what a later task gets."""

from dataclasses import replace

import pytest

from owl.errors import DeviceError
from owl.gpu.backend import engine_factory
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.shapes import Shape
from owl.gpu.fft.variant import BOTH, NEITHER, Variant
from owl.gpu.tuning import geforce
from owl.gpu.tuning.space import Space
from owl.gpu.tuning.tuner import known_choice
from owl.gpu.tuning.use import parse_use
from owl.stop import Stop, Stopped
from tests.cards import ITERATION_TIME, P, ship
from tests.gpu.kit import SHAPES

WIDE = Shape(4096, 8, 128)


def task(card, squarings=P, exponent=P, above=0, **flags):
    """Return the plan that a task gets. The card's clock and list then show what it cost."""
    card.now, card.timed = 0.0, []
    return GpuEngineFactory(card, squarings_ahead=lambda exponent: squarings, **flags)(exponent, above).plan


@pytest.fixture
def card(card):
    card.iteration_time = lambda plan: ITERATION_TIME * (0.9 if plan.shape == WIDE else 1)
    return card


@pytest.mark.parametrize("trial_seconds", [0.5, 5, 9])
@pytest.mark.parametrize("squarings", [12_000_000, 30_000_000, P])
def test_tuning_takes_at_most_a_minute_and_a_hundredth_of_the_task(card, squarings, trial_seconds):
    card.trial_seconds = trial_seconds
    task(card, squarings)
    assert len(card.timed) > 1
    assert card.now <= min(60, squarings * ITERATION_TIME / 100)


@pytest.mark.parametrize("squarings", [0, 40_000, 5_000_000])
def test_a_short_task_does_not_tune(card, squarings):
    task(card, squarings)
    assert card.timed == []


def test_a_move_up_does_not_tune_and_leaves_the_tuned_size(card):
    words = task(card).shape.words
    assert task(card, above=words).shape.words > words
    assert card.timed == []


@pytest.mark.parametrize("culprit", ["engine", "bank"])
def test_after_a_stall_engines_and_banks_have_the_long_carry(card, culprit):
    source = GpuEngineFactory(card)
    engine = source(P)

    def carries():
        return {plan.variant.fused_carry for plan in (source(P).plan, source.banks.plans(P, engine.plan.shape)[0])}

    assert carries() == {True}
    (engine.passes if culprit == "engine" else source.banks).on_stall()
    assert carries() == {False}


def test_a_stall_in_a_self_test_ends_the_short_carry_too(card, monkeypatch):
    def stall(device, plan, on_stall):
        tested.append(plan.variant.fused_carry)
        if plan.variant.fused_carry:
            on_stall()
            raise DeviceError("stalled")

    tested, factory = [], GpuEngineFactory(card, squarings_ahead=lambda exponent: 1000)
    monkeypatch.setattr(engine_factory, "self_test", stall)
    assert factory(P).plan.variant == factory(P + 2).plan.variant != Variant()
    assert tested == [True, False, False]


def test_a_choice_is_made_once_and_serves_short_tasks_too(card):
    assert task(card).shape == WIDE
    for squarings in P, 1000:
        assert (task(card, squarings).shape, card.timed) == (WIDE, [])


def test_a_brief_search_is_taken_further_only_by_a_far_longer_task(card):
    task(card, 15_000_000)
    task(card, 20_000_000)
    assert card.timed == []
    task(card)
    assert card.timed[0].shape == WIDE


def test_a_stop_ends_the_search_which_goes_on_later_from_what_it_found(card):
    stop, pace = Stop(), card.iteration_time

    def stop_at_the_gain(plan):
        stop.requested = card.retimed > 0  # the gain is being confirmed
        return pace(plan)

    card.iteration_time = stop_at_the_gain
    with pytest.raises(Stopped):
        task(card, stop=stop)
    assert card.timed[-1].shape == WIDE
    card.iteration_time = pace
    task(card)
    assert card.timed[0].shape == WIDE


def test_given_flags_win_over_the_choice(card):
    task(card)
    plan = task(card, carry="long", use=parse_use(["T2_SHUFFLE=0"]))
    assert (plan.shape, plan.variant.fused_carry, plan.variant.t2_shuffle, card.timed) == (WIDE, False, NEITHER, [])


def test_given_flags_do_not_outlast_their_run(card):
    task(card, carry="long")
    assert (task(card, carry="long").shape, card.timed) == (WIDE, [])
    assert task(card, 1000).variant.fused_carry


def test_a_choice_that_fails_its_check_gives_way_and_is_replaced(card, caplog):
    task(card)
    card.is_wrong = lambda plan: plan.shape == WIDE
    assert task(card).shape != WIDE
    assert "trying plainer kernels" in caplog.text
    caplog.clear()
    task(card)
    assert "plainer" not in caplog.text


def test_a_given_flag_that_fails_its_check_is_given_up_aloud(card, caplog):
    card.is_wrong = lambda plan: any(plan.variant.t2_shuffle)
    assert task(card, use=parse_use(["T2_SHUFFLE"])).variant.t2_shuffle == NEITHER
    assert "without the T2_SHUFFLE=1 that you asked for" in caplog.text


CARDS = """
[[card]]
names = ["Other", "paper card*"]
use = "T2_SHUFFLE=0,LOCAL_PAD=0"

[[card]]
names = ["Paper Card 9"]
sizes = ["7.5M", "8M"]
use = "LOCAL_PAD"
carry = "long"
fft = "4096:15:64"

[[card]]
names = ["Paper Card 90"]
use = "T2_SHUFFLE"
"""


def test_a_listed_size_needs_no_tuning(card):
    ship(CARDS)
    plan = task(card, exponent=136279841)
    assert (plan.variant.t2_shuffle, plan.variant.pad, plan.variant.fused_carry) == (NEITHER, BOTH, False)
    assert (str(plan.shape), card.timed) == ("4096:15:64", [])


def test_a_listed_size_is_tuned_where_its_shape_is_too_small(card):
    ship(CARDS)
    assert task(card).shape.size == "8M"
    assert card.timed[0].variant.fused_carry


def test_of_two_listed_shapes_the_later_is_taken_while_it_holds_the_exponent(card):
    entry = '[[card]]\nnames = ["*"]\nsizes = ["7.5M"]\nfft = "{}"\nuse = "{}"\n'
    ship(entry.format("4096:8:128", "CHAIN") + entry.format("4096:7:128", "CARRY_RING=300"))
    limit = Shape(4096, 7, 128).max_exponent
    space = Space(card, limit, Shape(2048, 15, 128))
    held, larger = known_choice(space), known_choice(replace(space, exponent=limit + 1))
    assert (held.shape.size, held.options["carry_ring"]) == ("7M", 300)
    assert (larger.shape, larger.options) == (WIDE, {"chain": True})


def test_at_other_sizes_a_card_s_entry_is_where_tuning_starts(card):
    ship(CARDS)
    task(card, exponent=89796247)
    assert card.timed[0].variant.pad == NEITHER


def test_a_shape_too_large_for_the_exponent_is_left_aside_with_its_options(card):
    ship('[[card]]\nnames = ["*"]\nfft = "4096:8:128"\ncarry = "long"')
    plan = task(card, 0, exponent=10007)
    assert (plan.shape, plan.variant.fused_carry) == (SHAPES[0], True)


@pytest.mark.parametrize(("work_items", "shape"), [(1024, "2048:21:128"), (256, "4096:21:64")])
def test_long_middles_are_tried_where_the_device_has_the_work_items(card, work_items, shape):
    card.handle.max_work_group_size = work_items
    card.iteration_time = lambda plan: ITERATION_TIME * plan.shape.words / 2**23
    card.trial_seconds = 0.5
    assert str(task(card, exponent=196999969, fft=parse_fft("fp32+m31")).shape) == f"fp32+m31:{shape}"
    assert max(plan.threads for plan in card.timed) <= work_items


@pytest.fixture
def rtx_30(card, monkeypatch):
    monkeypatch.setattr(geforce, "architecture", lambda device: "sm_86")
    card.handle.max_work_group_size = 1024
    return card


@pytest.mark.parametrize(
    ("exponent", "fft", "shape"),
    [
        (45000017, "fp32+m31", "fp32+m31:512:18:128"),
        (89796247, "fp32+m31", "fp32+m31:1024:18:128"),
        (170000009, "fp32+m31", "fp32+m31:2048:18:128"),
        (23000009, "fp32+m31", "fp32+m31:1024:9:64"),
        (89796247, "ntt", "ntt:1024:9:128"),
        (89796247, "fp32+m31:2048:9:128", "fp32+m31:2048:9:128"),
    ],
)
def test_a_geforce_starts_from_a_middle_of_18_where_one_of_9_would_leave_threads_idle(rtx_30, exponent, fft, shape):
    assert str(task(rtx_30, 0, exponent, fft=parse_fft(fft)).shape) == shape


def test_other_cards_start_from_the_middle_of_9(card):
    card.handle.max_work_group_size = 1024
    assert task(card, 0, 89796247, fft=parse_fft("fp32+m31")).shape.middle == 9


@pytest.mark.parametrize("trouble", ["too few threads", "wrong", "slower"])
def test_a_geforce_goes_back_to_the_middle_of_9(rtx_30, trouble):
    rtx_30.handle.max_work_group_size = 256 if trouble == "too few threads" else 1024
    rtx_30.is_wrong = lambda plan: trouble == "wrong" and plan.shape.middle == 18
    rtx_30.iteration_time = lambda plan: ITERATION_TIME * (0.9 if plan.shape.middle == 9 else 1)
    for squarings in P if trouble == "slower" else 0, 0:
        assert str(task(rtx_30, squarings, 89796247, fft=parse_fft("fp32+m31")).shape) == "fp32+m31:2048:9:128"
