"""-setup, on a simulated card."""

import io
import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from owl.cli import flags, setup
from owl.gpu.backend import measuring
from owl.gpu.tuning.timing import Timing
from owl.runner.control import files as control
from tests.cli.system import System
from tests.conftest import assert_refused
from tests.runner.primenet.kit import SCRIPT, STAND_IN, write_stand_in
from tests.runner.primenet.server import Inbox

CONFIG = Path("config.txt")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def system(folder, card, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(setup, "describe_devices", lambda: ["0: Paper Card 9"])
    monkeypatch.setattr(measuring, "measure", lambda engine, *rest: Timing(card.iteration_time(engine.plan), 0.001))
    monkeypatch.setattr(measuring, "closing", nullcontext)
    monkeypatch.setattr(sys, "stdin", None)
    monkeypatch.setenv("PATH", "")
    return System(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.fixture
def typing(monkeypatch):
    return lambda *lines: monkeypatch.setattr(sys, "stdin", Terminal("".join(f"{line}\n" for line in lines)))


def stored():
    return flags.read_config(CONFIG).fields


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_it_is_refused_beside_a_working_owl(owl):
    control.store(control.State())
    assert_refused(owl("-setup"), "owl -stop")
    assert not CONFIG.exists()


def test_the_defaults_need_no_terminal_and_give_no_consent(owl, system, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "a-computer-with-a-long-name.example")
    write_stand_in()
    ran = owl("-setup")
    assert stored() == {
        "user": "ANONYMOUS",
        "cpu": "a-computer-with-a-lo",
        "primenet": SCRIPT,
        "devices": (0,),
        "work": "first",
    }
    assert (ran.status, SCRIPT.read_text(), system.files()) == (0, STAND_IN, [])
    assert "-patchPrimenet on" in ran.out


def test_the_null_device_is_no_terminal(owl, monkeypatch):
    with Path(os.devnull).open() as nothing:
        monkeypatch.setattr(sys, "stdin", nothing)
        assert owl("-setup").status == 0


def test_questions_are_asked_until_the_answers_are_good(owl, system, typing):
    (downloads := Path.home() / "Downloads").mkdir()
    script = write_stand_in(downloads / SCRIPT)
    Path("big disk").mkdir()
    typing("x" * 21, "alice", "my pc", "", "hm", "y", "nowhere", '"big disk"', "0,0", "0", "ecm", "double", "YES")
    ran = owl("-setup")
    assert stored() == {
        "user": "alice",
        "cpu": "my pc",
        "primenet": script,
        "patch_primenet": "on",
        "tmp_dir": Path("big disk"),
        "devices": (0,),
        "work": "double",
    }
    assert (ran.status, "owl|" in script.read_text(), len(system.files())) == (0, True, 1)

    before = files()
    typing(*[""] * 7)
    assert owl("-setup").status == 0
    assert (files(), len(system.files())) == (before, 1)

    typing(*[""] * 6)
    assert owl("-setup", "-patchPrimenet", "off", "-autostart", "off").status == 0
    assert (script.read_text(), system.files()) == (STAND_IN, [])


def test_flags_answer_and_are_kept_beside_what_was_there(owl, typing, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    CONFIG.write_text("# mine\n-user bob -cleanup\n")
    typing("none", "none")
    with Inbox() as inbox:
        words = f"-setup -user alice -cpu pc -d 0 -work ll -autostart off -save 5 -notify {inbox.url}"
        ran = owl(*words.split())
    assert CONFIG.read_text().startswith("# mine\n-user alice -cleanup\n")
    assert (stored()["kept_savefiles"], stored()["notify"].text, len(inbox.messages)) == (5, inbox.url, 1)
    assert sys.platform == "win32" or CONFIG.stat().st_mode & 0o077 == 0
    assert "SECRET" not in ran.out
    assert "github.com/tdulcet/AutoPrimeNet" in ran.out


@pytest.mark.parametrize(
    ("seconds", "words", "work"),
    [(1e-3, [], "first"), (30e-3, [], "double"), (1e-3, ["-hours", "01:00-02:00"], "double"), (0.1, [], "pm1")],
)
def test_the_work_suits_the_card(owl, card, seconds, words, work):
    card.iteration_time = lambda plan: seconds
    ran = owl("-setup", *words)
    assert stored()["work"] == work
    days = float(re.search(r"double +([\d.]+) days", ran.out)[1])
    assert days == pytest.approx(89796247 * seconds / 86400 * (24 if words else 1), rel=0.05)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["-user", "x" * 21], "20 characters"),
        (["-cpu", "a\nb"], "control character"),
        (["-tmpDir", "nowhere"], "no folder"),
        (["-primenet", "nothing.py"], "no file"),
        (["-work", "pm1", "-workers", 2], "one worker"),
        (["-notify", "nosuch://127.0.0.1"], "apprise"),
        (["-prp", 101], "either"),
    ],
)
def test_a_bad_value_changes_nothing(owl, system, words, phrase):
    write_stand_in()
    CONFIG.write_text("-user bob\n")
    before = files()
    assert_refused(owl("-setup", "-autostart", "on", "-patchPrimenet", "on", *words), phrase)
    assert (files(), system.files()) == (before, [])


def test_a_failed_self_test_or_an_end_of_input_changes_nothing(owl, card, typing):
    card.is_wrong = lambda plan: True
    assert_refused(owl("-setup"), "wrong answer")
    typing("alice")
    assert_refused(owl("-setup"), "changed nothing")
    assert files() == {}


def test_a_system_without_autostart_costs_no_other_answer(owl, system, typing):
    system.error = "Failed to connect to bus"
    typing("alice", "", "", "", "", "", "maybe", "yes", "no")
    ran = owl("-setup")
    assert (ran.status, "Failed to connect to bus" in ran.out) == (0, True)
    assert (stored()["user"], system.files()) == ("alice", [])
