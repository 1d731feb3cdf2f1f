"""A feature attaches to a run as one row of a table."""

import threading

import pytest

from owl import runner
from owl.runner import dispatcher
from owl.runner.hooks import Hook
from owl.tasks import events
from owl.tasks.prp import kind as prp_kind
from tests import oracle
from tests.conftest import assert_refused, results, wait_until
from tests.runner.kit import WORK


class Listener(Hook):
    def __init__(self):
        self.seen, self.is_paused = [], False

    def start(self):
        self.seen.append("start")

    def stop(self):
        self.seen.append("stop")

    def on_event(self, exponent, event):
        self.seen.append((exponent, type(event)))

    def reason_to_pause(self):
        return "for a test" if self.is_paused else None


@pytest.fixture
def hook(monkeypatch):
    hook = Listener()
    monkeypatch.setattr(runner, "HOOKS", [lambda settings: hook])
    monkeypatch.setattr(dispatcher, "WAIT_SECONDS", 0)
    return hook


@pytest.mark.parametrize("workers", [1, 2])
def test_a_hook_runs_for_the_whole_run_and_hears_its_events(owl, hook, workers):
    WORK.write_text("101\nVerify=none.proof\n")
    assert_refused(owl("-workers", workers), "none.proof")
    assert (hook.seen[0], hook.seen[-1]) == ("start", "stop")
    assert {(101, events.Checked), (101, events.Reported), (0, events.Failed)} <= set(hook.seen)


def test_a_listener_that_fails_stops_no_work(owl, hook):
    hook.on_event = lambda exponent, event: 1 / 0
    assert (owl("-prp", 101).status, len(results())) == (0, 1)


def test_a_hook_can_pause_the_work_which_then_goes_on_from_its_savefile(owl, hook, monkeypatch):
    run_prp, starts = prp_kind.run_prp, []

    def pausing(test, options, device, savefiles, report, stop):
        def pause_once(event):
            report(event)
            if isinstance(event, events.Checked) and len(starts) == 1 and not stop.requested:
                hook.is_paused = True
                wait_until(lambda: stop.requested)
                threading.Timer(0.3, setattr, (hook, "is_paused", False)).start()

        starts.append(hook.is_paused)
        return run_prp(test, options, device, savefiles, pause_once, stop)

    monkeypatch.setattr(prp_kind, "run_prp", pausing)
    ran = owl("-prp", 1277, "-log", 100)
    assert (ran.status, starts, ran.out.count("loaded")) == (0, [False, False], 1)
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(1277))
