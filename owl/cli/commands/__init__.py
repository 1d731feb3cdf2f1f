"""The commands that do no work from the queue. Each row of `settings.COMMANDS` has a module of its name here."""

from importlib import import_module
from typing import TextIO

from owl.settings import Settings
from owl.stop import Stop


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    """Run the command that the settings name. Tables and JSON go to `out`; all else is logged."""
    import_module(f"{__name__}.{settings.command}").run(settings, stop, out)
