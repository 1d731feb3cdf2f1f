"""-maxTemp, on a model of a card: its chip follows the load within seconds, and its cooler within a minute."""

import pytest

from owl.gpu.backend.sensors import Sensor
from owl.runner.control import heat
from owl.runner.control.heat import LEAST_SHARE, HeatLimit
from owl.settings import Settings
from tests.conftest import assert_refused, results


class Model:
    def __init__(self, full_load):
        self.room, self.rise = 25.0, full_load - 25.0
        self.chip = self.cooler = 0.0
        self.is_broken = False

    def degrees(self):
        if self.is_broken:
            raise OSError("the card is lost")
        return round(self.room + self.chip + self.cooler)

    def run_for_a_second(self, share):
        self.chip += (0.3 * self.rise * share - self.chip) / 2
        self.cooler += (0.7 * self.rise * share - self.cooler) / 60


@pytest.fixture
def limited(monkeypatch):
    """Returns a function that runs the models as devices 0, 1, ... and gives each one's degrees and shares."""
    monkeypatch.setattr(HeatLimit, "poll_seconds", 999)

    def start(*models, **settings):
        monkeypatch.setattr(heat, "device_numbers", lambda settings: range(len(models)))
        monkeypatch.setattr(heat, "find_sensor", lambda number: Sensor(f"card {number}", models[number].degrees))
        hook = HeatLimit(Settings(max_temp=80, **settings))
        hook.start()
        hook.stop()

        def run(seconds):
            history = []
            for _ in range(seconds):
                for number, model in enumerate(models):
                    model.run_for_a_second(hook.busy_share(number))
                hook.poll()
                history.append([(m.room + m.chip + m.cooler, hook.busy_share(n)) for n, m in enumerate(models)])
            return [[*zip(*of_card, strict=True)] for of_card in zip(*history, strict=True)]

        return run

    return start


@pytest.mark.parametrize("full_load", [85, 95, 120])
def test_a_hot_card_settles_at_the_limit_and_a_cool_one_is_left_alone(limited, full_load):
    (degrees, _), (_, shares) = limited(Model(full_load), Model(70))(900)
    assert max(degrees) < 84
    assert 79 < min(degrees[-300:]) <= max(degrees[-300:]) < 81
    assert set(shares) == {1.0}


def test_the_share_stays_within_its_bounds_and_comes_back(limited):
    run = limited(card := Model(90), throttle=60)
    card.room = 90
    assert run(100)[0][1][-1] == LEAST_SHARE
    card.room = 25
    shares = run(100)[0][1]
    assert shares[-1] == max(shares) == 0.6


def test_a_sensor_that_fails_is_named_once_and_the_share_stays(limited, caplog):
    run = limited(card := Model(120))
    share, card.is_broken = run(300)[0][1][-1], True
    assert (set(run(10)[0][1]), caplog.text.count("the card is lost")) == ({share}, 1)


def test_it_is_refused_where_no_sensor_can_be_read(owl, monkeypatch):
    monkeypatch.setattr("owl.gpu.opencl.pci.address_of", lambda device: None)
    assert_refused(owl("-prp", 101, "-maxTemp", 80), "-maxTemp: cannot read the temperature of device", "-throttle")
    assert results() == []
