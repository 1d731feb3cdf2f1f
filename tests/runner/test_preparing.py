import pytest

from owl.gpu.backend.engines import Engines
from owl.tasks.ll.run import FEATURES as LL_FEATURES
from owl.tasks.pm1.run import FEATURES as PM1_FEATURES
from tests.conftest import results
from tests.runner.kit import AID, NO_FACTOR, WORK, write_start
from tests.tasks.tf.kit import PlainSearchers


@pytest.mark.parametrize(
    ("line", "engines"),
    [
        ("PRP=1,2,1277,-1", [()]),
        (f"Cert={AID},1,2,1277,-1,50", [()]),
        (f"{NO_FACTOR}Pfactor=1277", [(PM1_FEATURES,)]),
        (f"{NO_FACTOR}Test=1277,60,0", [(PM1_FEATURES,), (LL_FEATURES,)]),
    ],
)
def test_the_next_task_s_engines_are_prepared_during_the_one_before(owl, monkeypatch, line, engines):
    early = []

    def prepare(device, exponent, features=None):
        if exponent == 1277 and not results():
            early.append((features,) if features else ())

    monkeypatch.setattr(Engines, "prepare", prepare)
    write_start(1277), write_start(607)
    WORK.write_text(f"Cert={'B' * 32},1,2,607,-1,50\n{line}\n")
    assert owl().status == 0
    assert early == engines


def test_trial_factoring_prepares_its_next_levels_and_the_next_line(owl, monkeypatch, no_short_levels):
    early = []
    monkeypatch.setattr(Engines, "searcher", lambda *more, **named: PlainSearchers())
    monkeypatch.setattr(Engines, "prepare_searcher", lambda device, bits: results() or early.append(bits))
    monkeypatch.setattr("owl.tasks.tf.kind.LEAST_SPEED", 100)
    WORK.write_text("Factor=60008387,36,38\nFactor=60002251,30,36\n")
    assert owl().status == 0
    assert early == [37, 38, 35, 36]
