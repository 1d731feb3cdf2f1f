"""The `owl` command: read the flags, run, and turn whatever ends the run into a message and an exit status."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path

from owl import __version__, display, runner
from owl.cli import commands, flags, peer_files, requests
from owl.cli.status import show_status
from owl.errors import EXPECTED, DeviceHangError, OwlError, explain
from owl.gimps import layout
from owl.stop import Stop, Stopped, stop_on_signals

EXIT_FAILURE = 1
EXIT_USAGE = 2

log = logging.getLogger(__name__)


def main(words: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the process's own, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with stop_on_signals() as stop, ExitStack() as until_exit:
        try:
            _run(sys.argv[1:] if words is None else words, stop, until_exit)
        except Stopped:
            log.info("Stopped; the same command carries on from here")
        except DeviceHangError as error:
            _complain(str(error))
            os._exit(EXIT_FAILURE)  # a normal exit would wait for the driver
        except EXPECTED as error:
            _complain(explain(error))
            return EXIT_USAGE if isinstance(error, flags.UsageError) else EXIT_FAILURE
    return 0


def _run(words: Sequence[str], stop: Stop, until_exit: ExitStack) -> None:
    """Do what the command line asks. The log stays open until `until_exit` closes."""
    command_line = flags.Layer(words)
    given = flags.combine([command_line]).settings
    if given.help:
        flags.show_help()
        return
    if given.version:
        print(f"owl {__version__}")
        return
    if given.folder:
        os.chdir(given.folder)
    if request := requests.named_in(command_line):  # whatever may be wrong with config.txt
        requests.send(request, stop)
        return
    if given.autostart and not given.setup:
        _switch_autostart(command_line, on=given.autostart == "on")
        return
    combined = flags.combine(flags.read_folder(command_line))
    settings, out = combined.settings, sys.stdout
    if settings.status:
        show_status(settings)
        return
    if settings.setup:
        from owl.cli import setup  # it loads OpenCL

        setup.run(settings, words, stop)
        return
    may_prove = not settings.command and settings.tasks in ([], ["prp"])
    if may_prove and settings.tmp_dir and not settings.tmp_dir.is_dir():
        raise OwlError(f"-tmpDir: there is no folder {settings.tmp_dir.absolute()}")

    if settings.json:  # nothing else may go to stdout
        until_exit.enter_context(redirect_stdout(sys.stderr))
    until_exit.enter_context(display.logging_to(layout.sets_here()[0].log, settings.cpu, settings.progress_bar))
    for line in f"owl {__version__}", *combined.notes, *peer_files.notes():
        log.info(line)
    if combined.asks_for_no_work:
        return
    if settings.command:
        commands.run(settings, stop, out)
    else:
        runner.run(settings, stop)


def _switch_autostart(command_line: flags.Layer, on: bool) -> None:
    from owl.cli import autostart  # its libraries would slow every start

    command_line.require_alone("autostart", "put the others in config.txt, which owl reads at each login")
    if on:
        flags.combine(flags.read_folder(command_line))  # a fault in config.txt would show to nobody at a login
    print(autostart.for_folder(Path.cwd()).switch(on))


def _complain(message: str) -> None:
    """Write the message to stderr and to the log."""
    if log.hasHandlers():  # or else logging would print it a second time
        log.critical(message)
    with suppress(OSError):
        print(f"owl: {message}", file=sys.stderr, flush=True)
