"""-hours and -throttle, and what a pause does to each kind of work."""

import os
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from owl.errors import OwlError
from owl.runner.control import limits
from owl.runner.control.fresh_logs import FreshLogs
from owl.runner.hooks import Hooks
from owl.settings import Settings
from owl.throttle import THROTTLE
from tests.campaign.kinds import KINDS, Case
from tests.conftest import assert_refused, results, wait_until
from tests.faults import FaultyDevice
from tests.runner.kit import WORK
from tests.tasks.kit import skip_syncs

NOON, NIGHT = (datetime(2027, 1, 12, hour).timestamp() for hour in (12, 23))


@pytest.fixture
def clock(monkeypatch):
    """The time of day, which jumps to the night as soon as owl is paused."""
    clock, notify_pause = SimpleNamespace(now=NIGHT), Hooks.notify_pause
    monkeypatch.setattr(limits, "time", SimpleNamespace(time=lambda: clock.now))
    monkeypatch.setattr(Hooks, "notify_pause", lambda *pause: notify_pause(*pause) or setattr(clock, "now", NIGHT))
    return clock


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_work_saves_when_its_hours_end_and_goes_on_in_the_next(kind, owl, clock, monkeypatch):
    skip_syncs(monkeypatch)
    case, has_paused = Case(kind, owl, monkeypatch.setattr), []

    def day_breaks(value):
        if not has_paused:
            clock.now = NOON
            wait_until(lambda: THROTTLE.stop.requested)
            has_paused.append(True)

    case.plug_in(day_breaks)
    case.assert_done(run := owl(*case.flags, "-hours", "22:00-07:00"))
    _, after = run.out.split("Paused until 22:00 (-hours)")
    assert not case.kind.suffix or case.kind.suffix in after


def test_outside_its_hours_owl_begins_nothing_and_waits_only_if_it_has_work(owl, clock):
    clock.now = NOON
    assert "No work" in owl("-hours", "22-7").out
    WORK.write_text("101\n")
    before, after = owl("-hours", "22\N{EN DASH}7").out.split("Paused")
    assert ("101" in before, "test begins" in after, len(results())) == (False, True, 1)


def test_a_save_that_fails_at_a_pause_does_not_set_the_task_aside(owl, clock, monkeypatch):
    def fails_as_it_pauses(device, operation, value):
        if len(device.engines) == 1:
            clock.now = NOON
            wait_until(lambda: THROTTLE.stop.requested)
            raise OwlError("101 ends with iteration 10 unsaved")

    run = owl("-prp", 101, "-hours", "22-7", device=FaultyDevice(fails_as_it_pauses))
    assert (run.status, "unsaved" in run.out, len(results())) == (0, True, 1)


def test_the_logs_are_touched_during_a_pause_only(folder):
    logs, hook = [Path("gpuowl-0.log"), Path("gpuowl-1.log")], FreshLogs(Settings())
    for number, log in enumerate(logs):
        Path(f"worktodo-{number}.txt").touch()
        log.write_text("a line\n")
        os.utime(log, (1e9, 1e9))
    hook.poll()
    assert [log.stat().st_mtime for log in logs] == [1e9, 1e9]
    hook.on_pause("until noon")
    hook.poll()
    assert [log.stat().st_mtime for log in logs] == pytest.approx([time.time()] * 2, abs=60)


def test_the_throttle_reaches_the_worker(owl, monkeypatch):
    monkeypatch.setattr(THROTTLE, "share", 1.0)
    shares = set()
    owl("-prp", 101, "-throttle", "60%", device=FaultyDevice(lambda *about: shares.add(THROTTLE.share)))
    assert shares == {0.6}


@pytest.mark.parametrize(
    "words", [("-hours", "22"), ("-hours", "25-7"), ("-throttle", 0), ("-throttle", 101), ("-maxTemp", 176)]
)
def test_a_bad_value_changes_nothing(owl, words):
    assert_refused(run := owl(*words), words[0])
    assert (run.status, [*Path().iterdir()]) == (2, [])
