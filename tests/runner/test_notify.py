"""-notify, against a server on loopback."""

import errno
import logging
import os
import re
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest

from owl import runner
from owl.cli import flags
from owl.runner import dispatcher, notify
from owl.runner.hooks import Hook, Hooks
from owl.runner.notify import topics
from owl.stop import Stop
from owl.storage import durable
from owl.tasks.events import CheckFailed, Failed, QueueEmpty, QueueRefilled, Reported
from tests.conftest import assert_refused, finish, results, wait_until
from tests.runner.kit import WORK
from tests.runner.primenet.server import Inbox
from tests.runner.workers.kit import install_fault
from tests.tasks.kit import fail_writes


@pytest.fixture
def inbox(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(notify, "POLL_SECONDS", 0.01)
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.request_rate_per_sec", 0)
    with Inbox() as inbox:
        yield inbox


@contextmanager
def notifying(inbox):
    with Hooks([notify.hook(flags.parse(["-notify", inbox.url]))]) as hooks:
        yield hooks


def assert_no_secret(*runs):
    texts = [path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "config.txt"]
    assert not any(b"SECRET" in text for text in [*texts, *((run.out + run.err).encode() for run in runs)])


def test_a_prime_a_factor_and_the_end_of_the_queue(owl, inbox):
    Path("config.txt").write_text(f"-notify {inbox.url} -cpu <b>&amp;{{0}}")
    WORK.write_text("101\n107\nPminus1=1,2,67,-1,30,3000\n")
    ran = owl()
    assert [inbox.has(words) for words in ("107", "193707721", "queue is empty")] == [True] * 3
    assert inbox.titles == ["owl on <b>&amp;{0}"] * 3
    assert_no_secret(ran, owl("-status"), owl("-status", "-json"))
    assert "SECRET" not in repr(flags.parse(["-notify", inbox.url]))


def test_a_new_prime_is_told_but_not_named(inbox):
    with notifying(inbox) as hooks:
        hooks.notify(148777061, Reported({"status": "P", "exponent": 148777061, "worktype": "PRP-3"}))
    assert (inbox.has("NEW PRIME"), inbox.has("148777061")) == (True, False)


def test_a_flood_of_factors_is_cut_short(inbox):
    with notifying(inbox) as hooks:
        for _ in range(50):
            hooks.notify(11, Reported({"status": "F", "exponent": 11, "factors": ["23"]}))
    assert inbox.messages[:-1] == ["Factor found: 23 divides 2^11 - 1"] * 10
    assert "factors.txt" in inbox.messages[-1]


def test_a_lasting_problem_is_told_once(inbox, monkeypatch):
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0)
    with notifying(inbox) as hooks:
        for errors in range(1, 10):
            hooks.notify(101, CheckFailed(20, 10, errors))
            hooks.notify(0, Failed("worker 1 has failed"))
            full = Mock(side_effect=[OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), None])
            durable.when_there_is_room(full, "save", Stop())
        logging.getLogger("owl.any").warning("An ordinary warning")
    assert len(inbox.messages) == 3
    assert [inbox.has(words) for words in ("failed 3 checks", "worker 1", "disk is full")] == [True] * 3


@pytest.mark.parametrize("failing", [r"\.prp$", r"proof.\d+$"], ids=["savefile", "residue"])
@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EFBIG, errno.EIO])
def test_a_full_disk_is_known_by_its_error_and_not_by_its_words(owl, inbox, monkeypatch, failing, number):
    monkeypatch.setattr(os, "strerror", {errno.EIO: "No space left on device"}.get)
    fail_writes(monkeypatch, lambda path: re.search(failing, str(path)), number)
    assert owl("-prp", 101, "-proof", 2, "-notify", inbox.url).status == 0
    assert inbox.has("disk is full") == (number != errno.EIO)


def test_a_workers_process_tells_of_a_full_disk(spawn, inbox, tmp_path_factory, monkeypatch):
    full = "from owl.gimps.savefiles import Savefiles\nSavefiles.save = lambda *state: exec('raise OSError(28, 0)')"
    install_fault("pass", tmp_path_factory.mktemp("site"), monkeypatch, full)
    WORK.write_text("101\n")
    assert finish(spawn("-notify", inbox.url)).status == 0
    assert inbox.has("disk is full")


def test_only_a_queue_that_stays_empty_is_told(inbox, monkeypatch):
    notifier = notify.hook(flags.parse(["-notify", inbox.url]))
    notifier.on_event(0, QueueEmpty(is_waiting=True))
    notifier.poll()
    monkeypatch.setattr(notify, "EMPTY_SECONDS", 0)
    notifier.on_event(0, QueueRefilled())
    notifier.poll()
    assert inbox.messages == []
    notifier.on_event(0, QueueEmpty(is_waiting=True))
    notifier.poll()
    notifier.poll()
    assert inbox.messages == ["The queue is empty, and owl is waiting for work"]


def test_a_message_waits_for_a_service_that_is_down(inbox, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(notify, "RETRY_SECONDS", 0.01)
    inbox.is_down = True
    with notifying(inbox) as hooks:
        hooks.notify(0, Failed("worker 1 has failed"))
        wait_until(lambda: inbox.refused_requests > 2)
        inbox.is_down = False
        wait_until(lambda: inbox.messages)
    assert (len(inbox.messages), caplog.text.count("could not be sent")) == (1, 1)
    assert "SECRET" not in caplog.text


def test_a_service_that_is_down_neither_repeats_nor_delays_the_messages_of_another(inbox, monkeypatch):
    with Inbox() as other:
        other.is_down = True
        notifier = notify.hook(flags.parse(["-notify", f"{other.url},{inbox.url}"]))
        for text, seconds in ("one", 0), ("two", 1000), ("three", 1000):
            monkeypatch.setattr(notify, "RETRY_SECONDS", seconds)
            notifier.tell(text)
            notifier.poll()
        assert (inbox.messages, other.refused_requests) == (["one", "two", "three"], 2)
        other.is_down = False
        notifier.start()
        notifier.stop()
    assert inbox.messages == other.messages == ["one", "two", "three"]


def test_a_worker_that_is_given_up_is_told_after_its_restarts(inbox):
    with notifying(inbox) as hooks:
        for text in "try 1", "try 2":
            hooks.notify(0, Failed(text, is_restarted=True))
        hooks.notify(0, Failed("worker 0 has failed"))
        hooks.notify(0, Failed("worker 1 has failed"))
    assert inbox.messages == ["try 1", "worker 0 has failed", "worker 1 has failed"]


@pytest.mark.parametrize("words", [["-device", 99], ["-device", 99, "-maxTemp", 80]])
def test_an_error_that_ends_owl_is_told_once_however_often_it_is_started(owl, inbox, words):
    for is_down in True, False, False:
        inbox.is_down = is_down
        assert_refused(owl("-notify", inbox.url, *words), "there is no device 99")
    assert len(inbox.messages) == 1
    assert inbox.has("owl has ended with an error: there is no device 99")


def test_the_first_format_of_the_topics(folder):
    now = time.time()
    topics.FILE.write_text(f'{{"format": 1, "told": {{"disk": {now - 3600}, "empty": {now - 25 * 3600}}}}}')
    assert [*map(topics.Topics().take, ["disk", "empty", "empty", "restart"])] == [False, True, False, True]


def test_work_that_comes_during_a_pause_ends_the_empty_queue(owl, monkeypatch):
    seen = []

    class Paused(Hook):
        def reason_to_pause(self):
            return None if QueueRefilled in seen else "for a test"

        def is_finishing(self):
            return Reported in seen

        def on_pause(self, reason):
            if reason:
                WORK.write_text("101\n")

        def on_event(self, exponent, event):
            seen.append(type(event))

    monkeypatch.setattr(runner, "HOOKS", [lambda settings: Paused()])
    monkeypatch.setattr(dispatcher, "WAIT_SECONDS", 0)
    assert (owl("-wait").status, seen[:2], len(results())) == (0, [QueueEmpty, QueueRefilled], 1)


def test_a_service_that_is_down_stops_no_work(owl, inbox):
    inbox.is_down = True
    WORK.write_text("107\n101\n")
    ran = owl("-notify", inbox.url)
    assert (ran.status, len(results())) == (0, 2)
    assert_no_secret(ran)


@pytest.mark.parametrize(
    "line",
    [
        "-notify SECRET",
        "-notify nosuch://SECRET@127.0.0.1",
        "-notfy=json://SECRET@127.0.0.1",
        "json://127.0.0.1/SECRET",
        "-notify= json://127.0.0.1/SECRET",
        '-notify "json://127.0.0.1/SECRET',
        "-workers json://127.0.0.1/SECRET",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(owl, line):
    Path("config.txt").write_text(line)
    WORK.write_text("101\n")
    assert_refused(ran := owl())
    assert results() == []
    assert_no_secret(ran)


def test_without_the_two_flags_owl_opens_no_socket(spawn):
    WORK.write_text("107\nPminus1=1,2,67,-1,30,3000\n")
    Path("prime.ini").touch()
    watch = """
import atexit
used = lambda event: event.startswith("socket.") and event != "socket.gethostname"
sys.addaudithook(lambda event, arguments: used(event) and print("NETWORK", event))
atexit.register(lambda: {"apprise", "requests"} & sys.modules.keys() and print("NETWORK library"))
"""
    ran = finish(spawn(before=watch))
    assert (ran.status, len(results()), "NETWORK" in ran.out) == (0, 2, False)
