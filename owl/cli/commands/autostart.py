"""-autostart: has the system start owl in this folder at each login, or no longer."""

from pathlib import Path
from typing import TextIO

from owl.cli import autostart
from owl.settings import Settings
from owl.stop import Stop


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    print(autostart.for_folder(Path.cwd()).switch(settings.autostart == "on"), file=out)
