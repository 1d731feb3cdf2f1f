"""-autostart, in the form of each system."""

import plistlib
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from owl.cli import autostart
from tests.cli.system import System
from tests.conftest import assert_refused

ODD = Path("/my <gimps> & \"é\" 'it' $HOME %h \\ ;")


@pytest.mark.parametrize("kind", [autostart.Systemd, autostart.Launchd, autostart.TaskScheduler])
def test_on_and_off_can_be_repeated(owl, monkeypatch, folder, kind):
    system = System(monkeypatch, folder / "home", kind)
    for value in "off", "on", "on", "off", "off":
        assert owl("-autostart", value).status == 0
        assert len(system.files()) + bool(system.task) == (value == "on")
    assert kind(folder / "other").name != kind(folder).name


def test_the_unit_quotes_the_folder(monkeypatch, folder):
    system = System(monkeypatch, folder)
    autostart.Systemd(ODD).switch(on=True)
    (unit,) = system.files()
    assert system.calls[-1] == ("systemctl", "--user", "enable", unit.name)
    assert (
        r""""-dir" "/my <gimps> & \"é\" 'it' $$HOME %%h \\ ;" "-wait"
"""
        in unit.read_text("utf-8")
        or sys.platform == "win32"
    )
    if shutil.which("systemd-analyze"):
        checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert (checked.returncode, unit.name in checked.stderr) == (0, False)


def test_the_agent_holds_the_folder_as_text(monkeypatch, folder):
    system = System(monkeypatch, folder)
    autostart.Launchd(ODD).switch(on=True)
    assert plistlib.loads(system.files()[0].read_bytes())["ProgramArguments"][-3:] == ["-dir", str(ODD), "-wait"]


def test_the_task_holds_the_folder_as_text_and_has_no_time_limit(monkeypatch, folder):
    system = System(monkeypatch, folder)
    autostart.TaskScheduler(Path("my & <é> 5%")).switch(on=True)
    task = ElementTree.fromstring(system.task)
    assert task.findtext(".//{*}Arguments") == '-P -m owl -dir "my & <é> 5%" -wait'
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"


def test_what_cannot_be_done_changes_nothing(owl, monkeypatch, folder):
    system = System(monkeypatch, folder / "home")
    assert_refused(owl("-autostart", "maybe"), "on or off")
    system.error = "Failed to connect\nto bus"
    assert_refused(owl("-autostart", "on"), "Failed to connect to bus")
    assert system.files() == []

    system = System(monkeypatch, folder / "home", autostart.TaskScheduler)
    Path("%TEMP%").mkdir()
    assert_refused(owl("-autostart", "on", "-dir", "%TEMP%"), "rename the folder")
    assert system.calls == []


def test_flags_that_a_login_would_not_get_are_refused(owl, monkeypatch, folder):
    system = System(monkeypatch, folder / "home")
    assert_refused(owl("-autostart", "on", "-hours", "22-7"), "no flag but -dir", "config.txt")
    assert (system.files(), [*folder.glob("*.log")]) == ([], [])


def test_a_fault_in_config_txt_prevents_on_but_not_off(owl, monkeypatch, folder):
    system = System(monkeypatch, folder / "home")
    assert owl("-autostart", "on").status == 0
    Path("config.txt").write_text("-nosuch")
    assert (owl("-autostart", "off").status, system.files()) == (0, [])
    assert_refused(owl("-autostart", "on"), "-nosuch")
    assert system.files() == []
