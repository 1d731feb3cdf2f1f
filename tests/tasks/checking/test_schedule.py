import pytest

from owl.tasks.checking import schedule


@pytest.mark.parametrize(
    ("exponent", "iteration_time", "check_every", "block"),
    [
        (148777061, 130e-6, None, 1000),
        (148777061, 130e-6, 20000, 1000),
        (148777061, 130e-6, 400, 200),
        (148777061, 130e-6, 12345, 1000),
        (148777061, 130e-6, 30, 10),
        (148777061, 4e-3, None, 500),
        (89796247, 0.1, None, 20),
        (1199999993, 5.0, None, 10),
        (10007, 1e-5, None, 100),
        (7, 1e-6, None, 10),
    ],
)
def test_the_block_length_suits_the_exponent_the_speed_and_the_log_interval(
    exponent, iteration_time, check_every, block
):
    assert schedule.choose_block(exponent, iteration_time, check_every) == block


def test_a_slow_device_gets_short_blocks(owl, monkeypatch):
    monkeypatch.setattr(schedule, "measure_iteration_time", lambda engine, scratch: 0.2)
    assert "blockSize 10\n" in owl("-prp", 9973, "-iters", 1).out


def test_checks_come_early_then_every_few_minutes_and_sooner_after_errors():
    first, second, steady, later = (schedule.seconds_between_checks(passed, 0) for passed in (0, 1, 2, 1000))
    assert first < second < 30
    assert 120 <= steady == later <= 180
    assert 10 < schedule.seconds_between_checks(5, 100) < schedule.seconds_between_checks(5, 1) < steady
