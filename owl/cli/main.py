"""The `owl` command: read the flags, run, and turn whatever ends the run into a message and an exit status."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from owl import __version__, display, runner
from owl.cli import flags
from owl.cli.status import show_status
from owl.errors import EXPECTED, DeviceHangError, OwlError, explain
from owl.gimps import layout
from owl.gpu.backend.engines import device_numbers
from owl.settings import Settings
from owl.stop import Stop, Stopped, stop_on_signals

EXIT_FAILURE = 1
EXIT_USAGE = 2

log = logging.getLogger(__name__)


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with stop_on_signals() as stop, ExitStack() as until_exit:
        try:
            settings, notes = _enter_folder(sys.argv[1:] if words is None else words)
            if settings.status:
                show_status(settings)
                return 0
            out = sys.stdout
            if settings.json:  # it has the output to itself
                until_exit.enter_context(redirect_stdout(sys.stderr))
            until_exit.enter_context(display.logging_to(layout.sets_here()[0].log, settings.cpu))
            log.info(f"owl {__version__}")
            for note in notes:
                log.info(note)
            if settings.command:
                _run_command(settings, stop, out)
            else:
                runner.run(settings, stop)
        except flags.Answered:
            pass
        except Stopped:
            log.info("Stopped; the same command carries on from here")
        except DeviceHangError as error:
            _complain(str(error))
            os._exit(EXIT_FAILURE)  # a normal exit would wait for the driver
        except EXPECTED as error:
            _complain(explain(error))
            return EXIT_USAGE if isinstance(error, flags.UsageError) else EXIT_FAILURE
    return 0


def _enter_folder(words: Sequence[str]) -> tuple[Settings, list[str]]:
    """Go to the work folder. Its config.txt goes under the command line, and the pool's under that.
    Also gives notes on what is ignored."""
    if folder := flags.parse(words).folder:
        os.chdir(folder)
    config = flags.read_config(flags.CONFIG_FILE)
    settings, notes = flags.parse(words, under=config.words), config.notes
    if pool := settings.pool:
        _require_folder("-pool", pool)
        if pool.samefile(Path()):
            raise OwlError(f"the pool {pool.absolute()} is the work folder; give this owl its own with -dir")
        shared = flags.read_config(pool / flags.CONFIG_FILE)
        settings, notes = flags.parse(words, under=[*shared.words, *config.words]), [*shared.notes, *notes]
    may_prove = not (settings.status or settings.command) and settings.tasks in ([], ["prp"])
    if settings.tmp_dir and may_prove:
        _require_folder("-tmpDir", settings.tmp_dir)
    if ignored := settings.use.ignored:
        notes.append(f"-use {','.join(ignored)}: ignored, as it means nothing to owl's kernels")
    return settings, notes


def _require_folder(flag: str, path: Path) -> None:
    if not path.is_dir():
        raise OwlError(f"{flag}: there is no folder {path.absolute()}")


def _run_command(settings: Settings, stop: Stop, out: TextIO) -> None:
    """On each device in turn."""
    from owl.cli import commands

    choices: list[tuple[int, ...]] = [(number,) for number in device_numbers(settings)] or [()]
    if settings.json and choices[1:]:
        raise flags.UsageError("-json gives the figures of one device: name it with -device")
    for devices in choices:
        if stop.requested:
            break
        commands.run(replace(settings, devices=devices, workers=1), stop, out)


def _complain(message: str) -> None:
    if log.hasHandlers():  # or else logging would print it a second time
        log.critical(message)
    with suppress(OSError):
        print(f"owl: {message}", file=sys.stderr, flush=True)
