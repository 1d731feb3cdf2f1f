"""What is built in the background is what is needed next, and is asked for in time."""

import math

import pytest

from owl.arithmetic.engine import Feature
from owl.gpu.backend.burn_in import cases
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import sources
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.tuning.search import LOOK_AHEAD
from tests.cards import ITERATION_TIME, P


@pytest.fixture
def prepared(card, monkeypatch):
    """Each plan that has been prepared, with the number of plans that had been timed by then."""
    plans = {}

    def prepare(device, more):
        for plan in more:
            plans.setdefault(plan, len(card.timed))

    monkeypatch.setattr(sources, "prepare_plans", prepare)
    return plans


def test_each_of_the_tuner_s_candidates_is_prepared_a_few_trials_early(card, prepared):
    GpuEngineFactory(card).tuner(P).tune_thoroughly()
    leads = [trial - prepared[plan] for trial, plan in enumerate(card.timed) if trial]
    assert len(leads) == len(prepared) > 2 * LOOK_AHEAD
    assert min(leads) >= 1 and max(leads) == LOOK_AHEAD


def test_the_tuner_prepares_changes_of_a_new_best_plan(card, prepared):
    card.iteration_time = lambda plan: ITERATION_TIME * (0.9 if plan.shape.width == 4096 else 1)
    GpuEngineFactory(card).tuner(P).tune_thoroughly()
    assert card.timed[-1].shape.width == 4096
    assert len({*card.timed[1:]} - {*prepared}) <= 1


def test_the_number_types_that_are_compared_are_prepared(card, prepared):
    GpuEngineFactory(card).choose_type(P, math.inf)
    assert list(prepared) == card.compared[1:] != []


def test_the_selftest_prepares_its_next_cases(card, prepared):
    for number, case in zip(range(LOOK_AHEAD), cases(GpuEngineFactory(card), [P, 2000003], endless=True), strict=False):
        assert list(prepared).index(case.plan) == number == len(prepared) - 1 - LOOK_AHEAD


@pytest.mark.parametrize("features", [Feature.NONE, Feature.TRIPLING])
def test_a_later_task_s_plan_is_prepared_and_nothing_is_timed_for_it(card, prepared, features):
    factory = GpuEngineFactory(card)
    factory.prepare(P, features)
    assert (card.timed, card.compared, factory.has_chosen_type) == ([], [], False)
    assert list(prepared) == [factory(P, features=features).plan]


def test_a_task_that_cannot_run_does_not_fail_the_one_before(card, prepared):
    GpuEngineFactory(card, parse_fft("8M")).prepare(100003)
    assert prepared == {}
