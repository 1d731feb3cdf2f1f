"""gpuowl's flags, from the command line and from config.txt, as one Settings."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from owl import __version__
from owl.errors import OwlError
from owl.gimps import durable
from owl.gimps.savefiles import MAX_BLOCK
from owl.settings import Settings
from owl.tasks.schedule import MIN_BLOCK

CONFIG_FILE = Path("config.txt")
_COMMAND_LINE_ONLY = {"-dir", "-h", "-help", "--help", "-version", "--version"}

_app = typer.Typer(add_completion=False, rich_markup_mode=None)


class UsageError(OwlError):
    """The flags are wrong."""


class Answered(Exception):
    """-h or -version has been answered, and there is nothing else to do."""


def _show_help(context: typer.Context, asked: bool) -> None:
    if asked:
        from owl.gpu.devices import list_devices

        print(context.get_help(), "\nDevices:", sep="\n", flush=True)
        lines = [f"{device.number}: {device.description}" for device in list_devices()]
        for line in lines or ["None found. Install your GPU's OpenCL driver, or on Linux owl's [cpu] extra."]:
            print(f"  {line}")
        raise Answered


def _show_version(asked: bool) -> None:
    if asked:
        print(f"owl {__version__}")
        raise Answered


@_app.command(add_help_option=False)
def _settings(
    prp: Annotated[
        int | None, Option("-prp", metavar="P", help="Test 2^P - 1 and exit, ignoring worktodo.txt.")
    ] = None,
    iters: Annotated[
        int | None, Option("-iters", metavar="N", min=0, help="Do N more squarings, print the res64 and exit.")
    ] = None,
    block: Annotated[
        int | None,
        Option("-block", metavar="N", min=MIN_BLOCK, max=MAX_BLOCK, help="Squarings in a Gerbicz block of a new test."),
    ] = None,
    log: Annotated[
        int | None,
        Option("-log", metavar="N", min=MIN_BLOCK, help="Check, save and log every N squarings, not every 150 s."),
    ] = None,
    fft: Annotated[
        str | None,
        Option("-fft", metavar="SIZE", help="Least FFT size (6.5M, 512K), sizes up (+1), or width:middle:height."),
    ] = None,
    carry: Annotated[
        Literal["long", "short"] | None, Option("-carry", help="Carry in kernels of its own (long), or fused (short).")
    ] = None,
    device: Annotated[
        int | None, Option("-device", "-d", metavar="N", min=0, help="The device's number; by default the first GPU.")
    ] = None,
    user: Annotated[str | None, Option("-user", metavar="NAME", help="Your PrimeNet name, for results.")] = None,
    cpu: Annotated[
        str | None, Option("-cpu", metavar="NAME", help="This computer's name, for results and log.")
    ] = None,
    folder: Annotated[Path | None, Option("-dir", metavar="FOLDER", help="Work there, not here.")] = None,
    results: Annotated[Path, Option("-results", metavar="FILE", help="Where results go.")] = Path("results.txt"),
    cleanup: Annotated[bool, Option("-cleanup", help="Delete a test's savefiles after a composite result.")] = False,
    wait: Annotated[bool, Option("-wait", help="When work runs out, wait for more.")] = False,
    nospin: Annotated[bool, Option("-nospin", help="Show no progress bar.")] = False,
    _yield: Annotated[bool, Option("-yield", help="Changes nothing: owl never spins a core while it waits.")] = False,
    _version: Annotated[
        bool, Option("-version", "--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
    _help: Annotated[
        bool, Option("-h", "-help", "--help", callback=_show_help, is_eager=True, help="Show this and the devices.")
    ] = False,
) -> Settings:
    """Test Mersenne numbers for GIMPS. Without -prp, owl works through worktodo.txt.
    Flags may also stand in config.txt; the command line wins."""
    return Settings(
        prp, iters, block, log, fft, carry, device, user, cpu, folder, results, cleanup, wait, progress_bar=not nospin
    )


_command = typer.main.get_command(_app)
_TAKES_VALUE = {name: not getattr(flag, "is_flag", False) for flag in _command.params for name in flag.opts}


def parse(words: Sequence[str]) -> Settings:
    """Where a flag is repeated, the last one counts."""
    _refuse_unknown(words)
    try:
        settings: Settings = _command.main(list(words), prog_name="owl", standalone_mode=False)
    except typer.TyperException as error:
        raise UsageError(error.format_message()) from None
    return settings


def read_config(path: Path) -> list[str]:
    """The file's words. It holds any number of flags on a line, without quoting; # starts a comment."""
    words = []
    for number, raw in enumerate(durable.read(path).splitlines(), 1):
        line = re.sub(r"(^|\s)#.*", "", raw.decode("utf-8-sig", "replace")).split()
        try:
            if any("\0" in word or "\N{REPLACEMENT CHARACTER}" in word for word in line):
                raise UsageError("it is not UTF-8; save the file as UTF-8")
            if misplaced := _COMMAND_LINE_ONLY.intersection(word.partition("=")[0] for word in line):
                raise UsageError(f"{min(misplaced)} works only on the command line")
            parse(line)
        except UsageError as error:
            raise UsageError(f"{path} line {number}: {error}") from None
        words += line
    return words


def _refuse_unknown(words: Sequence[str]) -> None:
    """Left to itself, typer would read an unknown -dump as -d ump, and call -bogus -b."""
    rest = iter(words)
    for word in rest:
        name, equals, _ = word.partition("=")
        if name not in _TAKES_VALUE:
            alike = difflib.get_close_matches(name.lower(), _TAKES_VALUE, n=1, cutoff=0.75)
            raise UsageError(f"unknown flag {word!r}; " + (f"did you mean {alike[0]}?" if alike else "see owl -h"))
        if _TAKES_VALUE[name] and not equals and next(rest, name) in _TAKES_VALUE:
            raise UsageError(f"{name} needs a value")
