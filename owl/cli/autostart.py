"""Starts owl at login by the system's own means: a systemd user unit, a scheduled task or a launchd agent.

Each work folder has its own entry, which holds no flag but -dir and -wait. All others come from config.txt."""

import getpass
import hashlib
import os
import plistlib
import re
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from xml.sax.saxutils import escape

from owl.errors import OwlError
from owl.storage import durable

_TOOL_SECONDS = 60.0

_UNIT = """\
# Written by `owl -autostart on`, and removed by `owl -autostart off`.
[Unit]
Description=owl, testing Mersenne numbers for GIMPS
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=60
# Exit status 2 means a wrong flag, which a restart cannot fix.
RestartPreventExitStatus=2
# Only owl gets SIGTERM. It has its workers save, which needs time, and then ends AutoPrimeNet.
KillMode=mixed
TimeoutStopSec=120
Nice=10

[Install]
WantedBy=default.target
"""

# Without ExecutionTimeLimit, Windows ends a task after three days.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>owl, testing Mersenne numbers for GIMPS</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="user"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="user"><Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""


class Autostart(ABC):
    """The entry of one work folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = f"owl-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
        self.command = [sys.executable, "-P", "-m", "owl", "-dir", str(folder), "-wait"]

    def switch(self, on: bool) -> str:
        """Make or remove the entry, and return a sentence that says so. An owl that is running is left alone."""
        if on:
            self.require_possible()
            return f"From the next login, owl starts by itself in {self.folder}, through {self._add()}"
        if self.is_on():
            self._remove()
        return f"owl does not start at login in {self.folder}"

    def require_possible(self) -> None:
        """Raise OwlError if the system cannot take the entry."""
        if not all(map(str.isprintable, self.command)):
            raise OwlError(f"-autostart cannot write the path {str(self.folder)!r}: rename the folder")

    @abstractmethod
    def is_on(self) -> bool: ...

    @abstractmethod
    def _add(self) -> str:
        """Make the entry, and return a few words that name it."""

    @abstractmethod
    def _remove(self) -> None: ...


class Systemd(Autostart):
    @property
    def _file(self) -> Path:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return config / "systemd" / "user" / f"{self.name}.service"

    def is_on(self) -> bool:
        return self._file.exists()

    def require_possible(self) -> None:
        super().require_possible()
        _require_tool("systemctl", "--user", "daemon-reload")  # this fails where there is no systemd for the user

    def _add(self) -> str:
        # systemd refuses quotes and backslashes in a program's path, but not in an argument. Hence env.
        words = (re.sub(r'[\\"]', r"\\\g<0>", re.sub("[%$]", r"\g<0>\g<0>", word)) for word in self.command)
        _write(self._file, _UNIT.format(command="/usr/bin/env " + " ".join(f'"{word}"' for word in words)).encode())
        try:
            _require_tool("systemctl", "--user", "enable", self._file.name)
        except OwlError:
            durable.remove(self._file)
            raise
        return f"the systemd user unit {self._file.name}"

    def _remove(self) -> None:
        _require_tool("systemctl", "--user", "disable", self._file.name)
        durable.remove(self._file)


class Launchd(Autostart):
    """launchd reads the folder of agents at each login, so the file is all that is needed."""

    @property
    def _file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    def is_on(self) -> bool:
        return self._file.exists()

    def _add(self) -> str:
        agent = {
            "Label": self.name,
            "ProgramArguments": self.command,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 60,
            "ExitTimeOut": 120,
            "ProcessType": "Interactive",  # or launchd would limit its use of the processor and the disk
            "Nice": 10,
        }
        _write(self._file, plistlib.dumps(agent))
        return f"the launchd agent {self._file}"

    def _remove(self) -> None:
        durable.remove(self._file)


class TaskScheduler(Autostart):
    def is_on(self) -> bool:
        return _failure_of("schtasks", "/Query", "/TN", self.name) is None

    def require_possible(self) -> None:
        super().require_possible()
        if any(re.search(r"%.+%|\$\(Arg", word) for word in self.command):
            raise OwlError("-autostart: Task Scheduler would take a part of the path for a variable; rename the folder")

    def _add(self) -> str:
        program, arguments = Path(self.command[0]), subprocess.list2cmdline(self.command[1:])
        if (windowless := program.with_name("pythonw.exe")).exists():
            program = windowless
        user = "\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()]))
        task = _TASK.format(user=escape(user), program=escape(f'"{program}"'), arguments=escape(arguments))
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "task.xml")).write_text(task, "utf-16")
            _require_tool("schtasks", "/Create", "/F", "/TN", self.name, "/XML", str(file))
        return f"the scheduled task {self.name}"

    def _remove(self) -> None:
        _require_tool("schtasks", "/Delete", "/F", "/TN", self.name)


_SYSTEMS: dict[str, type[Launchd | TaskScheduler]] = {"win32": TaskScheduler, "darwin": Launchd}


def for_folder(folder: Path) -> Autostart:
    """Return the folder's entry in this system's form."""
    return _SYSTEMS.get(sys.platform, Systemd)(folder.resolve())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    durable.replace(path, content)


def _require_tool(*command: str) -> None:
    if failure := _failure_of(*command):
        raise OwlError(f"-autostart: {command[0]} has failed: {failure}")


def _failure_of(*command: str) -> str | None:
    """Run a tool of the system. Return None if it succeeds, or else the reason in one line."""
    with tempfile.TemporaryFile("w+", errors="replace") as said:  # a service that it starts could keep a pipe open
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=said, stderr=said, timeout=_TOOL_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        said.seek(0)
        return (" ".join(said.read().split())[:300] or f"status {done.returncode}") if done.returncode else None
