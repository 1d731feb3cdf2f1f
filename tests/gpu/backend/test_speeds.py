import json
import random
import shutil

import pytest

from owl.gpu.backend import speeds
from owl.gpu.backend.speeds import Measurements, Speeds
from tests import oracle
from tests.cards import P, ship

SAMPLE = oracle.DATA / "tuning" / "speeds-1.json"
SHIPPED = f'[[card]]\nnames = ["Paper*"]\nspeeds = [[{P}, 100]]\ntf_speed = 1e11'


def stored_file(card, tmp_path):
    speeds.keep(card.name, 1, Measurements())
    (path,) = (tmp_path / "tuning" / "speeds").iterdir()
    return path


def test_a_measurement_counts_for_more_than_a_shipped_speed(card):
    assert (Speeds(card.name).squaring(P), Speeds(card.name).k_value()) == (None, None)
    ship(SHIPPED)
    assert Speeds(card.name).squaring(P) == (pytest.approx(100e-6), "shipped")
    speeds.keep(card.name, 1, Measurements({P: 300e-6}))
    assert Speeds(card.name).squaring(P) == (pytest.approx(300e-6), "measured")
    assert Speeds(card.name).k_value() == (1e-11, "shipped")
    assert Speeds("Other").squaring(P) is None


def test_a_trial_with_a_tiny_exponent_says_nothing_of_a_first_test(card):
    speeds.keep(card.name, 1, Measurements({11213: 12e-6}))
    assert Speeds(card.name).squaring(P) is None
    assert Speeds(card.name).squaring(21701)


def test_a_time_grows_about_in_proportion_to_the_exponent(card):
    speeds.keep(card.name, 1, Measurements({P: 1e-3}))
    known, rng = Speeds(card.name), random.Random(1)
    for exponent in (rng.randrange(10**7, 3 * 10**8) for _ in range(100)):
        assert 0.7 < known.squaring(exponent).seconds / (1e-3 * exponent / P) < 1.4


def test_workers_share_a_card_until_they_have_been_measured(card):
    speeds.keep(card.name, 1, Measurements({P: 100e-6}, memory=8000))
    assert (Speeds(card.name, 2).squaring(P).seconds, Speeds(card.name, 2).memory) == (pytest.approx(200e-6), 4000)
    speeds.keep(card.name, 2, Measurements({P: 180e-6}))
    assert [Speeds(card.name, n).squaring(P).seconds for n in (1, 2)] == pytest.approx([100e-6, 180e-6])


def test_a_new_timing_replaces_those_of_its_size(card):
    for exponent, seconds in (80_000_023, 1.0), (P, 2.0), (P + 1000, 3.0):
        speeds.keep(card.name, 1, Measurements({exponent: seconds}))
    assert speeds.load(card.name).squarings == {80_000_023: 1.0, P + 1000: 3.0}


def test_format_1_is_read(card, tmp_path):
    shutil.copy(SAMPLE, stored_file(card, tmp_path))
    assert speeds.load(card.name) == Measurements({P: 800e-6}, 2e11, 11 * 10**9)


def test_a_damaged_file_gives_no_absurd_time(card, tmp_path):
    path, valid = stored_file(card, tmp_path), json.loads(SAMPLE.read_text())
    changes = [{name: bad} for name in valid for bad in (None, -1, 1e999, "x", {"0": 1, str(P): 1e999})]
    for text in ["", "[]", "[" * 10**5, *(json.dumps(valid | change) for change in changes)]:
        path.write_text(text)
        known = Speeds(card.name)
        assert known.squaring(P) in (None, (pytest.approx(800e-6), "measured"))
        assert known.k_value() in (None, (5e-12, "measured"))
