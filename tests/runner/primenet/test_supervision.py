"""Starting, restarting and ending AutoPrimeNet, and watching what it sends, with a stand-in for it."""

import errno
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from owl.cli import flags
from owl.runner import primenet
from owl.runner.hooks import Hooks
from owl.runner.primenet import alerts, process, supervisor, watch
from owl.runner.primenet.output import Output
from owl.tasks.events import QueueEmpty
from tests.conftest import assert_refused, finish, read_until, results, wait_until
from tests.runner.primenet.kit import SCRIPT, STAND_IN, is_running, result_line, starts, write_stand_in

FLAGS = "-primenet", str(SCRIPT), "-user", "alice"


@pytest.fixture(autouse=True)
def _quick(folder, monkeypatch, caplog):
    caplog.set_level("INFO")
    write_stand_in()
    for module, name in (supervisor, "POLL_SECONDS"), (supervisor, "FIRST_DELAY"), (watch, "POLL_SECONDS"):
        monkeypatch.setattr(module, name, 0.02)


@contextmanager
def supervising(*words):
    with Hooks([primenet.hook(flags.parse([*FLAGS, *words]))]) as hooks:
        yield hooks


def has_alert(words):
    return any(words in alert for alert in alerts.load())


def test_plain_owl_starts_it_waits_for_its_work_and_ends_it(spawn):
    Path("config.txt").write_text(" ".join(FLAGS))
    running = spawn(stdout=subprocess.DEVNULL)
    wait_until(starts)
    Path("worktodo-0.add").write_text("101\n")
    wait_until(lambda: results("results-0.txt"))
    assert finish(spawn("-stop")).status == 0
    assert finish(running).status == 0
    assert not is_running(*starts())


def test_it_ends_when_owl_is_killed_even_if_it_resists(spawn, caplog):
    Path("stubborn").touch()
    running = spawn(*FLAGS, stdout=subprocess.DEVNULL)
    wait_until(starts)
    running.kill()
    wait_until(lambda: not is_running(*starts()))
    Path("stubborn").unlink()
    with supervising():
        wait_until(lambda: not Path("results-0.txt.lck").exists())
    assert "Removed results-0.txt.lck" in caplog.text


def test_it_is_restarted_ever_more_slowly_and_its_error_is_shown(monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "FEW_FAILURES", 2)
    Path("exit").write_text("3")
    Path("say").write_text(
        "autoprimenet.py: [MainThread 2027-01-01 10:00:00,123]  CRITICAL: Sérver \x1b is gone", "utf-8"
    )
    with supervising():
        wait_until(lambda: has_alert("keeps failing, as it ended with status 3 after: Sérver  is gone"))
        Path("exit").unlink()
        monkeypatch.setattr(supervisor, "STEADY_SECONDS", 0)
        wait_until(lambda: not has_alert("keeps failing"))
    assert "AutoPrimeNet: Sérver  is gone" in caplog.text


def test_a_crash_of_one_of_its_threads_is_a_failure(caplog):
    Path("say").write_text("Exception in thread ReportResults:\nTraceback (most recent call last):\n  x\nKeyError: 1")
    with supervising():
        wait_until(lambda: "as a part of it crashed after: KeyError: 1" in caplog.text)


def test_an_empty_queue_has_it_fetch_work_at_once(monkeypatch):
    monkeypatch.setattr(supervisor, "IDLE_SECONDS", 0)
    with supervising() as hooks:
        wait_until(starts)
        hooks.notify(0, QueueEmpty(is_waiting=True))
        wait_until(lambda: len(starts()) == 2)
        assert [*map(is_running, starts())] == [False, True]


def test_a_proof_that_it_overlooks_restarts_it_once(monkeypatch, caplog):
    monkeypatch.setattr(watch, "RESTART_SECONDS", 0)
    with supervising():
        wait_until(starts)
        Path("proof").mkdir()
        Path("proof/101-3.proof").touch()
        wait_until(lambda: len(starts()) == 2)
    assert caplog.text.count("Restarting AutoPrimeNet") == 1


def test_the_delay_doubles_up_to_a_limit(monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "FIRST_DELAY", 300)
    watched = supervisor.Supervisor(flags.parse(FLAGS), SCRIPT, 1, alerts.Alerts())
    for _ in range(5):
        watched._fail("it is a test")
    assert re.findall(r"again in (\d+) s", caplog.text) == ["300", "600", "1200", "1800", "1800"]


def test_one_that_the_user_has_started_is_left_alone(caplog):
    Path("stubborn").touch()
    with subprocess.Popen([sys.executable, "-u", SCRIPT]) as own:
        try:
            wait_until(starts)
            with supervising():
                assert "another one works in this folder" in caplog.text
            assert (len(starts()), own.poll(), Path("results-0.txt.lck").exists()) == (1, None, True)
        finally:
            own.kill()


def test_a_process_that_cannot_be_read_is_passed_over(monkeypatch):
    monkeypatch.setattr(psutil.Process, "cmdline", Mock(side_effect=OSError(errno.EINVAL, "Invalid parameter")))
    assert process.running_here(SCRIPT) is None


def test_each_start_checks_the_list_and_edits_it_only_with_consent():
    with supervising():
        assert has_alert("-patchPrimenet on")
    assert SCRIPT.read_text() == STAND_IN
    for _ in "first start", "after an update":
        write_stand_in()
        with supervising("-patchPrimenet", "on"):
            assert (alerts.load(), "owl|" in SCRIPT.read_text()) == ([], True)


def test_what_stays_unsent_is_told_until_it_goes(owl, monkeypatch, caplog):
    monkeypatch.setattr(watch, "RESULT_SECONDS", 0.05)
    monkeypatch.setattr(watch, "PROOF_SECONDS", 0.05)
    line, trial, foreign = result_line(70000027), result_line(11213), result_line(70000033, program={"name": "x"})
    Path("results-0.txt").write_text(trial + foreign + line)
    Path("proof").mkdir()
    (proof := Path("proof/70000027-9.proof")).touch()
    with supervising("-patchPrimenet", "on"):
        wait_until(lambda: len(alerts.load()) == 2)
        assert has_alert("has not sent the PRP-3 result of 70000027: ")
        Path("results_sent-0.txt").write_bytes(line.encode().replace(b"\n", b"\r\n"))
        wait_until(lambda: len(alerts.load()) == 1)
    assert caplog.text.count("has not sent the PRP-3 result") == 1
    assert f"has yet to send the proof {proof.name}" in caplog.text
    assert f"has not sent the proof {proof.name}" in owl("-status", *FLAGS).out


def test_a_result_of_a_worker_that_is_gone_is_handed_to_the_first():
    line, sent = result_line(70000027), result_line(70000033)
    Path("results-1.txt").write_text(sent + line)
    Path("results_sent-1.txt").write_text(sent)
    for _ in range(2):
        with supervising():
            wait_until(lambda: results("results-0.txt"))
    assert Path("results-0.txt").read_text() == line


def test_only_the_error_that_follows_a_result_is_its_refusal():
    def head(thread, level):
        return f"autoprimenet.py: [{thread}, Worker #2 2027-01-01 10:00:00,123]  {level}: "

    Output(alerts.Alerts()).read(
        [
            head("ReportResults", "INFO") + "Sending result to server: UID: M5 is/a, M1277 has a factor: 23",
            head("MainThread", "ERROR") + "PrimeNet error 40: No assignment",
            head("ReportResults", "INFO") + "The prime factor 23 has 2 decimal digits",
            head("ReportResults", "ERROR") + "PrimeNet error 45: Invalid result type",
            head("MainThread", "INFO") + "Sending result to server: UID: a/b, M1279 is not prime.",
            head("MainThread", "INFO") + "Getting assignment from server",
            head("MainThread", "ERROR") + "PrimeNet error 40: No assignment",
        ]
    )
    assert [re.search(r"of (\d+) \(PrimeNet error (\d+)", alert).groups() for alert in alerts.load()] == [
        ("1277", "45")
    ]


def test_the_first_format_of_the_alerts_is_read():
    alerts.FILE.write_text('{"format": 1, "alerts": ["Mend this"]}')
    assert alerts.load() == ["Mend this"]
    alerts.FILE.write_text('{"format": 1, "ale')
    assert alerts.load() == []


def test_one_task_needs_no_autoprimenet(owl):
    assert owl(*FLAGS, "-prp", 101).status == 0
    assert (starts(), Path("prime.ini").exists()) == ([], False)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["-primenet", "missing.py", "-user", "alice"], "github.com/tdulcet/AutoPrimeNet"),
        (FLAGS[:2], "-user"),
        ([*FLAGS, "-cpu", "x" * 21], "20 characters"),
        ([*FLAGS, "-user", "100%"], "%"),
        ([*FLAGS, "-results", "other.txt"], "-results"),
        ([*FLAGS, "-work", "pm1", "-workers", 2], "one worker"),
        ([*FLAGS, "-work", "ecm"], "first"),
    ],
)
def test_bad_values_change_nothing(owl, words, phrase):
    assert_refused(owl(*words, "-patchPrimenet", "on"), phrase)
    assert (SCRIPT.read_text(), [*Path().glob("*.ini"), *Path().glob("*.txt")]) == (STAND_IN, [])
    assert not process.running_here(SCRIPT)


def test_after_finish_owl_waits_until_the_last_result_has_gone_out(spawn):
    Path("results-0.txt").write_text(line := result_line(148777061))
    running = spawn(*FLAGS)
    wait_until(starts)
    assert finish(spawn("-finish")).status == 0
    read_until(running, "Waiting for AutoPrimeNet to send the PRP-3 result of 148777061")
    assert is_running(*starts())
    Path("results_sent-0.txt").write_text(line)
    ran = finish(running)
    assert (ran.status, "has yet to send" in ran.out) == (0, False)


def test_an_overdue_result_delays_no_exit(monkeypatch):
    monkeypatch.setattr(watch, "RESULT_SECONDS", 0)
    Path("results-0.txt").write_text(result_line(148777061))
    with supervising() as hooks:
        assert not hooks.delays_exit()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_it_is_replaced_when_its_guard_is_killed():
    with supervising():
        wait_until(starts)
        psutil.Process(*starts()).parent().kill()
        wait_until(lambda: len(starts()) == 2)
        assert [*map(is_running, starts())] == [False, True]
