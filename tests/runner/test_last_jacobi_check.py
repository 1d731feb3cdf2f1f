"""The device goes on with the next task during the last Jacobi check of an LL test."""

import signal
import threading
from pathlib import Path

import pytest

from owl.gimps.savefiles import LlSavefiles
from owl.runner.recorder import Recorder
from owl.runner.workers import worker
from owl.storage import durable
from owl.tasks.checking import jacobi
from owl.tasks.ll import history
from owl.tasks.ll import run as ll
from owl.tasks.shifts import Shift
from tests import oracle
from tests.conftest import results
from tests.runner.kit import NO_FACTOR, WORK, summary
from tests.runner.test_factoring import around_prp, gcd_ends  # noqa: F401
from tests.tasks.kit import fail_writes
from tests.tasks.ll.test_run import P, wrong_value

LINE = f"DoubleCheck={P},99,1\n"
RES64 = oracle.hex64(oracle.lucas_lehmer(P)[-1])


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    """A check ends at the third look at it, and only while `may_end` is set. Recording a result sets that."""

    class Held(jacobi.JacobiCheck):
        may_end, looks, threads = threading.Event(), 0, set()

        @property
        def done(self):
            self.looks += 1
            self.threads.add(threading.current_thread())
            return self.looks >= 3 and self.may_end.is_set()

    record = Recorder.record
    monkeypatch.setattr(Recorder, "record", lambda *arguments: (record(*arguments), Held.may_end.set())[0])
    monkeypatch.setattr(history, "JacobiCheck", Held)
    monkeypatch.setattr(ll, "CONFIRM_LIMIT", 0)
    monkeypatch.setattr(ll, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(worker, "MAX_BACKGROUND", 2)
    return Held


def damage_last_state(monkeypatch, times=1):
    undo, left = Shift.undo, [wrong_value(P - 3, 1)] * times
    monkeypatch.setattr(Shift, "undo", lambda shift, s, k: left.pop() if k == P - 3 and left else undo(shift, s, k))


def assert_right(jacobi_errors=0):
    (result,) = (result for result in results() if result["worktype"] == "LL")
    assert (result["res64"], result["error-code"]) == (RES64, f"000000{jacobi_errors}0")


@pytest.mark.parametrize("errors", [0, 1, 2])
def test_the_next_task_ends_first_and_a_failed_check_is_repaired_and_counted(owl, monkeypatch, errors):
    damage_last_state(monkeypatch, errors)
    WORK.write_text(f"{LINE}101\n")
    ran = owl("-log", 100, "-block", 10)
    assert (ran.status, summary(results()), WORK.read_text()) == (0, [(101, "PRP-3", "C"), (P, "LL", "C")], "")
    assert (f"{P} LL      1200 loaded" in ran.out) == bool(errors)
    assert_right(errors)


@pytest.mark.parametrize("flags", [(), ("-iters", 2000)])
def test_a_test_that_a_flag_asks_for_is_repaired_too(owl, monkeypatch, checks, flags):
    damage_last_state(monkeypatch)
    checks.may_end.set()
    assert owl("-ll", P, *flags).status == 0
    assert_right(1)


def test_a_check_that_fails_before_the_device_is_left_is_repaired_too(owl, monkeypatch, checks):
    shutdown = ll.ThreadPoolExecutor.shutdown
    monkeypatch.setattr(ll.ThreadPoolExecutor, "shutdown", lambda thread, wait=True: shutdown(thread))
    damage_last_state(monkeypatch)
    checks.may_end.set()
    assert owl("-ll", P).status == 0
    assert_right(1)


def test_a_check_that_always_fails_gives_no_result(owl, monkeypatch, checks):
    damage_last_state(monkeypatch, 100)
    checks.may_end.set()
    ran = owl("-ll", P)
    assert (ran.status, results(), "this computer is faulty" in ran.err) == (1, [], True)


@pytest.mark.parametrize("errors", [0, 1])
def test_after_a_stop_only_the_check_is_repeated(owl, monkeypatch, checks, errors):
    damage_last_state(monkeypatch, errors)
    WORK.write_text(f"{LINE}101\n")
    with monkeypatch.context() as patch:
        around_prp(patch, before=lambda stop: signal.raise_signal(signal.SIGTERM))
        assert (owl().status, results()) == (0, [])
    assert LlSavefiles(Path(f"ll-{P}"), P).read_header().k == P - 3
    checks.may_end.set()
    assert f"LL      {P - 3} loaded" in owl().out
    assert_right(errors)


def test_the_device_waits_while_the_last_state_is_unsaved(owl, monkeypatch, checks):
    fail_writes(monkeypatch, lambda path: path.suffix == ".ll")
    checks.may_end.set()
    assert (owl("-ll", P).status, checks.threads) == (0, {threading.main_thread()})
    assert_right()


def test_the_count_of_errors_waits_for_room(owl, monkeypatch, checks):
    damage_last_state(monkeypatch)
    refusals = [True] * 3
    fail_writes(monkeypatch, lambda path: path.suffix == ".errors" and refusals and refusals.pop())
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0)
    checks.may_end.set()
    assert owl("-ll", P).status == 0
    assert_right(1)


def test_the_result_follows_that_of_a_slower_pm1(owl, checks, gcd_ends):  # noqa: F811
    checks.may_end.set()
    threading.Timer(0.3, gcd_ends.set).start()
    WORK.write_text(f"{NO_FACTOR}Test={P},60,0\n")
    assert (owl().status, summary(results())) == (0, [(P, "P-1", "NF"), (P, "LL", "C")])
