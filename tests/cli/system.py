"""Stands in for the home folder and for systemctl and schtasks, so that no test changes what starts at login."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

from owl.cli import autostart


class System:
    def __init__(self, patch, home, kind=autostart.Systemd):
        self.calls, self.task, self.error = [], None, ""
        for name in "HOME", "USERPROFILE":
            patch.setenv(name, str(home))
        patch.delenv("XDG_CONFIG_HOME", raising=False)
        patch.setattr(autostart, "for_folder", kind)
        patch.setattr(autostart, "subprocess", SimpleNamespace(**vars(subprocess) | {"run": self._run}))
        self._home = home

    def files(self):
        return [path for path in self._home.rglob("owl-*") if path.is_file()]

    def _run(self, command, **options):
        self.calls.append(command)
        if "/Create" in command:
            self.task = Path(command[-1]).read_bytes()
        elif "/Delete" in command:
            self.task = None
        has_failed = self.error or ("/Query" in command and not self.task)
        options["stderr"].write(self.error)
        return SimpleNamespace(returncode=int(bool(has_failed)))
