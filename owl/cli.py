"""The `owl` command: read the flags, run, and turn whatever ends the run into a message and an exit status."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout, suppress

from owl import __version__, display, flags
from owl.engines import Engines
from owl.errors import DeviceHangError, OwlError
from owl.runner import Runner
from owl.settings import Settings
from owl.stop import Stopped, stop_on_signals

EXIT_FAILURE = 1
EXIT_USAGE = 2

log = logging.getLogger(__name__)


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with stop_on_signals() as stop, ExitStack() as until_exit:
        try:
            settings, notes = _enter_folder(sys.argv[1:] if words is None else words)
            out = sys.stdout
            if settings.json:  # it has the output to itself
                until_exit.enter_context(redirect_stdout(sys.stderr))
            until_exit.enter_context(display.logging_to(display.LOG_FILE, settings.cpu))
            log.info(f"owl {__version__}")
            for note in notes:
                log.info(note)
            if settings.command:
                from owl import commands  # loads OpenCL

                commands.run(settings, stop, out)
            else:
                Runner(settings, Engines(settings, stop), stop).run()
        except flags.Answered:
            pass
        except Stopped:
            log.info("Stopped; the same command carries on from here")
        except DeviceHangError as error:
            _complain(str(error))
            os._exit(EXIT_FAILURE)  # a normal exit would wait for the driver
        except (OwlError, OSError, MemoryError, ImportError) as error:
            _complain(_message(error))
            return EXIT_USAGE if isinstance(error, flags.UsageError) else EXIT_FAILURE
    return 0


def _enter_folder(words: Sequence[str]) -> tuple[Settings, list[str]]:
    """Go to the work folder, and put its config.txt under the command line. Also gives notes on what is ignored."""
    if folder := flags.parse(words).folder:
        os.chdir(folder)
    config = flags.read_config(flags.CONFIG_FILE)
    settings = flags.parse(words, under=config.words)
    if ignored := settings.use.ignored:
        return settings, [*config.notes, f"-use {','.join(ignored)}: ignored, as it means nothing to owl's kernels"]
    return settings, config.notes


def _message(error: Exception) -> str:
    match error:
        case MemoryError():
            return "this computer is out of memory"
        case ImportError():  # of pyopencl, which is loaded only when needed
            return f"cannot load OpenCL ({error}): install your GPU's OpenCL driver"
        case OSError(filename=name, strerror=reason) if name:
            return f"cannot use {name}: {reason}"
        case _:
            return str(error)


def _complain(message: str) -> None:
    if log.hasHandlers():  # or else logging would print it a second time
        log.critical(message)
    with suppress(OSError):
        print(f"owl: {message}", file=sys.stderr, flush=True)
