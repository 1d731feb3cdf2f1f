import random
import time
from datetime import datetime

import pytest

from owl import hours
from owl.hours import Hours

HOUR = 3600
NIGHT = Hours.parse("22:00-07:00")


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def central_europe(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be set")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "spelled", "length"),
    [
        ("22:00-07:00", "22:00-07:00", 9),
        ("22-7", "22:00-07:00", 9),
        ("9.30 - 17:00", "09:30-17:00", 7.5),
        ("18:00-00:00", "18:00-24:00", 6),
        ("24:00-06:00", "00:00-06:00", 6),
        ("0-24", "00:00-24:00", 24),
    ],
)
def test_hours_as_people_write_them(text, spelled, length):
    assert (str(Hours.parse(text)), Hours.parse(text).per_day) == (spelled, length)
    assert Hours.parse(spelled) == Hours.parse(text)


@pytest.mark.parametrize("text", ["", "22:00", "25:00-07:00", "22:60-07:00", "24:01-3", "7-7", "10pm-7am", "1-2-3"])
def test_other_texts_are_refused(text):
    with pytest.raises(ValueError, match=r"24-hour clock|must differ"):
        Hours.parse(text)


def test_the_start_is_inside_and_the_end_outside():
    times = "21:59:59", "22:00", "23:59:59", "00:00", "06:59:59", "07:00"
    assert [NIGHT.include(at(f"2027-01-12 {text}")) for text in times] == [False, True, True, True, True, False]


@pytest.mark.parametrize(
    ("now", "work", "end"),
    [
        ("2027-01-12 12:00", 1, "2027-01-12 23:00"),
        ("2027-01-12 06:00", 1, "2027-01-12 07:00"),
        ("2027-01-12 06:00", 2, "2027-01-12 23:00"),
        ("2027-01-12 12:00", 9 * 50 + 1, "2027-03-03 23:00"),
        ("2027-03-27 12:00", 9, "2027-03-28 23:00"),  # that night has 8 hours
        ("2027-10-30 12:00", 10, "2027-10-31 07:00"),  # and that one 10
    ],
)
def test_when_work_ends(central_europe, now, work, end):
    assert at(now) + NIGHT.time_for(work * HOUR, at(now)) == at(end)


def test_the_time_for_work_holds_just_so_many_working_minutes():
    rng = random.Random(1)
    for _ in range(20):
        start, minutes = rng.randrange(1440), rng.randrange(1, 2000)
        span, now = Hours(start, start + rng.randrange(300, 1441)), at("2027-01-12") + 60 * rng.randrange(1440)
        passed = range(round(now), round(now + span.time_for(60 * minutes, now)), 60)
        assert (sum(map(span.include, passed)), span.include(passed[-1])) == (minutes, True)


def test_only_hours_in_force_lengthen_an_eta(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: at("2027-01-12 12:00"))
    with hours.in_force(NIGHT):
        assert (hours.on_the_clock(HOUR), hours.on_the_clock(0)) == (11 * HOUR, 0)
    assert hours.on_the_clock(HOUR) == HOUR
