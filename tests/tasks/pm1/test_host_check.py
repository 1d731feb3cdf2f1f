"""A bit flips in a residue that waits in the host's memory, after that residue has been saved."""

import pytest

from owl.arithmetic.exact import ExactBankFactory
from owl.errors import OwlError
from owl.storage.checkpoints import Checkpoints
from tests.tasks.pm1.kit import METHODS, row, stage_1

ROW = row(1409)

pytestmark = pytest.mark.usefixtures("check_always")


def flip_after_saves(monkeypatch, field, when, times=1):
    save, flips = Checkpoints.save, []

    def flipping(files, state):
        save(files, state)
        if len(flips) < times and when(state):
            flips.append(state)
            object.__setattr__(state, field, getattr(state, field) ^ 2**100)

    monkeypatch.setattr(Checkpoints, "save", flipping)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("field", "when"),
    [
        ("x", lambda state: state.bits_left),
        ("x", lambda state: not state.bits_left),
        ("x", lambda state: state.high),
        ("product", lambda state: state.high > ROW.b2),
    ],
    ids=["in stage 1", "between the stages", "x in stage 2", "the product with the factor"],
)
def test_the_factor_is_still_found(bench, monkeypatch, method, field, when):
    flip_after_saves(monkeypatch, field, when)
    assert bench.run(ROW.p, ROW.b1, 3 * ROW.b2, method=method, banks=ExactBankFactory(10_000)).factors == (ROW.factor,)
    assert bench.log.count("goes back to its last savefile") == 1


def test_the_base_of_an_extension_is_covered_too(bench, monkeypatch):
    bench.run(1279, 1000, 0)
    flip_after_saves(monkeypatch, "base", lambda state: state.base)
    bench.run(1279, 1500, 0)
    assert bench.saved(1279).x == stage_1(1279, 1500)


def test_memory_that_keeps_failing_ends_the_task_and_saves_nothing_wrong(bench, monkeypatch):
    with monkeypatch.context() as patch:
        flip_after_saves(patch, "x", lambda state: True, times=99)
        with pytest.raises(OwlError, match="5 times, so that memory is faulty"):
            bench.run(1279, 1000, 0)
    bench.run(1279, 1000, 0)
    assert bench.saved(1279).x == stage_1(1279, 1000)
