from dataclasses import replace

import pytest

from owl.errors import DeviceHangError
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.shapes import Shape
from owl.gpu.fft.variant import BOTH, NEITHER
from owl.gpu.tuning.use import OPTIONS, parse_use
from tests.cards import ITERATION_TIME, P

STRIPS = parse_use(["WORKINGIN5"]).options()["layout_in"]


def tuned(card, exponent=P, **flags):
    tuner = GpuEngineFactory(card, **flags).tuner(exponent)
    tuner.tune_thoroughly()
    return tuner.best


def test_every_value_is_tried_and_no_plan_twice(card):
    card.handle.max_work_group_size = 1024
    assert tuned(card, 72732031) == card.timed[0]  # every option applies at this size
    assert card.retimed == 0
    for option in (option for option in OPTIONS if not option.needs):
        assert {getattr(plan.variant, option.field) for plan in card.timed} == set(option.candidates(is_gpu=True))


def test_gains_add_up_even_where_one_opens_the_way_to_another(card):
    def seconds(plan):
        gains = [plan.shape.width == 4096 and not plan.variant.fused_carry, not plan.variant.fused_carry]
        return ITERATION_TIME * 0.9 ** sum(gains)

    card.iteration_time = seconds
    assert seconds(tuned(card)) == pytest.approx(ITERATION_TIME * 0.81)


def test_layouts_that_win_only_together_are_found(card):
    def seconds(plan):
        one, other = plan.variant.layout_in, plan.variant.layout_out
        return ITERATION_TIME * (1.2 if one != other else 0.9 if one == STRIPS else 1)

    card.iteration_time = seconds
    assert tuned(card).variant.layout_out == STRIPS


@pytest.mark.parametrize(("gain", "spread", "taken"), [(0.003, 0, False), (0.03, 0.02, False), (0.03, 0.005, True)])
def test_a_change_must_beat_the_noise(card, gain, spread, taken):
    card.iteration_time, card.spread = (
        lambda plan: ITERATION_TIME * (1 if plan.variant.fused_carry else 1 - gain),
        spread,
    )
    assert tuned(card).variant.fused_carry != taken


def test_a_load_on_the_device_during_the_baseline_makes_no_winner(card):
    card.iteration_time = lambda plan: ITERATION_TIME * (2 if len(card.timed) == 1 else 1)
    assert tuned(card) == card.timed[0]


def test_a_wrong_variant_is_rejected_however_fast(card, caplog):
    caplog.set_level("DEBUG")
    card.is_wrong = lambda plan: not plan.variant.fused_carry
    card.iteration_time = lambda plan: ITERATION_TIME / 2 if card.is_wrong(plan) else ITERATION_TIME
    assert tuned(card).variant.fused_carry
    assert "-carry long is rejected: wrong answer" in caplog.text


def test_a_hang_is_not_taken_for_a_rejection(card):
    def hang(plan):
        if not plan.variant.fused_carry:
            raise DeviceHangError("no answer")

    card.is_wrong = hang
    with pytest.raises(DeviceHangError):
        tuned(card)


@pytest.mark.parametrize("exponent", [10007, 1300021, P, 1199999993])
def test_only_shapes_that_hold_the_exponent_are_tried(card, exponent):
    tuned(card, exponent)
    assert all(plan.shape.min_exponent <= exponent <= plan.shape.max_exponent for plan in card.timed)


def test_a_larger_size_can_win(card):
    card.iteration_time = lambda plan: ITERATION_TIME * (0.9 if plan.shape.size == "8M" else 1)
    assert tuned(card, 136279841).shape.size == "8M"


def test_given_flags_hold_in_every_trial(card):
    tuned(card, fft=parse_fft("4096:8:128"), carry="long", use=parse_use(["WORKINGIN5"]))
    assert {(plan.shape, plan.variant.fused_carry, plan.variant.layout_in) for plan in card.timed} == {
        (Shape(4096, 8, 128), False, STRIPS)
    }


def test_a_merged_middle_that_was_asked_for_is_not_lost_to_a_shape(card):
    tuned(card, use=parse_use(["MERGED_MIDDLE"]))
    assert all(plan.merged for plan in card.timed)


def test_one_option_makes_room_for_another(card):
    start = GpuEngineFactory(card).tuner(P).best
    card.handle.local_mem_size = replace(
        start, variant=replace(start.variant, t2_shuffle=BOTH, pad=NEITHER)
    ).local_bytes
    card.iteration_time = lambda plan: ITERATION_TIME * (0.9 if plan.variant.t2_shuffle == BOTH else 1)
    assert tuned(card).variant.t2_shuffle == BOTH
    assert all(plan.local_bytes <= card.handle.local_mem_size for plan in card.timed)
