import math
from pathlib import Path

import pytest

from owl.cli.expected import expected_time, time_left
from owl.gimps import worklines
from owl.gimps.assignments import Pm1Assignment, VerifyAssignment
from owl.gimps.proofs import Proof
from owl.gpu.backend import speeds
from owl.gpu.backend.speeds import Measurements, Speeds
from owl.runner.workers import speedometer
from owl.settings import Settings
from owl.tasks import effort
from owl.tasks.events import Progress
from owl.tasks.pm1 import bounds
from owl.tasks.pm1.planner import Planner
from tests.cards import P, ship
from tests.gpu.kit import device, shares_builds

CARD, SQUARING, TF_SPEED = "Paper Card 9", 1e-3, 1e11


@pytest.fixture
def measured(card):
    speeds.keep(CARD, 1, Measurements({P: SQUARING}, TF_SPEED, 12 * 10**9))


def seconds(line, **flags):
    return expected_time(worklines.parse(line), CARD, Settings(**flags)).seconds


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"PRP=1,2,{P},-1,77,0", P * SQUARING),
        (f"DoubleCheck={P},77,1", P * SQUARING),
        (f"Cert=1,2,{P},-1,145291", 145291 * SQUARING),
        (f"Pminus1=1,2,{P},-1,1000000,1000000", 10**6 / math.log(2) * SQUARING),
        (f"Factor={P},75,77", (2**77 - 2**75) / (2 * P) / TF_SPEED),
        ("PRP=1277", 0),
    ],
)
def test_the_time_of_each_kind_of_work(measured, line, expected):
    assert seconds(line) == pytest.approx(expected)


def test_a_test_s_time_includes_its_p_minus_1(measured):
    assert seconds(f"PRP=1,2,{P},-1,77,2") == pytest.approx(P * SQUARING + seconds(f"Pfactor=1,2,{P},-1,77,2"))


def test_stage_2_is_quicker_with_more_memory(measured):
    line = f"Pminus1=1,2,{P},-1,1000000,100000000"
    assert seconds(line, max_alloc=72 * 10**9) < seconds(line) < seconds(line, max_alloc=2 * 10**9)


@pytest.mark.parametrize(("exponent", "tests_saved"), [(20000003, 1), (P, 2)])
def test_the_time_of_p_minus_1_is_near_that_of_the_bounds_that_owl_chooses(exponent, tests_saved):
    work, options, memory = Pm1Assignment(exponent, tests_saved=tests_saved), bounds.Pm1Options(), 12 * 10**9
    planner = Planner(exponent, effort._TypicalBanks(memory), None)
    chosen = bounds.choose(work, options, lambda: planner)
    squarings = chosen.b1 / math.log(2) + planner.min_squarings(chosen.b1, chosen.b2)
    assert effort.effort(work, options, memory).squarings == pytest.approx(squarings, rel=0.35)


def test_a_verification_takes_about_the_last_span_of_its_proof(card, folder):
    speeds.keep(CARD, 1, Measurements({1000003: SQUARING}))
    Path("a.proof").write_bytes(b"".join(Proof(1000003, (), 9, (1, 2)).parts()))
    time = expected_time(VerifyAssignment(Path("a.proof"), 1000003), CARD, Settings())
    assert time.seconds == pytest.approx(1000003 / 4 * SQUARING, rel=0.01)


@pytest.mark.parametrize(
    ("line", "progress", "expected"),
    [
        (f"PRP={P}", Progress("PRP", P - 1000, P, 0.5), 500),
        (f"PRP={P}", Progress("PRP", P - 1000, P, 0.0), 1000 * SQUARING),
        (f"Pminus1=1,2,{P},-1,1000000,100000000", Progress("P2", 10, 20, 3.0), 30),
        (f"Pminus1=1,2,{P},-1,1000000,100000000", Progress("GCD", 0, 0, 0.0), 0),
        (f"Factor={P},75,77", Progress("TF 75-76", 1, 2, 7.0), 7 + 2**76 / (2 * P) / TF_SPEED),
    ],
)
def test_what_is_left_of_a_begun_piece(measured, line, progress, expected):
    assert time_left(worklines.parse(line), progress, Speeds(CARD), Settings()).seconds == pytest.approx(expected)


def test_the_source_of_a_time_is_named(card):
    task = worklines.parse(f"PRP={P}")
    assert expected_time(task, CARD, Settings()) is None
    ship(f'[[card]]\nnames = ["Paper*"]\nspeeds = [[{P}, 100]]')
    assert expected_time(task, CARD, Settings()) == (pytest.approx(P * 100e-6), "shipped")
    speeds.keep(CARD, 1, Measurements({P: SQUARING}))
    assert expected_time(task, CARD, Settings()).source == "measured"


@shares_builds
@pytest.mark.usefixtures("no_short_levels")
def test_work_on_a_device_leaves_its_speed(owl, monkeypatch, tmp_path):
    monkeypatch.setenv("OWL_TUNING_DIR", str(tmp_path / "tuning"))
    monkeypatch.setattr(speedometer, "WARM_UP_SECONDS", 0)
    logged = owl("-prp", 23209, "-iters", 100).out.split(" us/it")[0].split()[-1]
    owl("-tf", 23209, "-bits", "39,40")
    kept = speeds.load(device().name)
    assert (kept.squarings, kept.memory) == ({23209: pytest.approx(int(logged) / 1e6, abs=1e-6)}, device().memory.cap)
    assert kept.tf_speed > 0
