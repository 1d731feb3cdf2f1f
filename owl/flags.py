"""gpuowl's flags, from the command line and from config.txt, as one Settings."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from owl import __version__
from owl.errors import OwlError
from owl.gimps import durable
from owl.gimps.savefiles import MAX_BLOCK
from owl.gpu.use import parse_use
from owl.settings import Command, Settings
from owl.tasks.schedule import MIN_BLOCK

CONFIG_FILE = Path("config.txt")
_COMMAND_LINE_ONLY = {"-dir", "-h", "-help", "--help", "-version", "--version", "-tune", "-bench", "-json", "-selftest"}
_ONE_ROUND = "once"
_SECONDS = {"s": 1, "m": 60, "h": 3600}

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
    use: Annotated[
        list[str] | None, Option("-use", metavar="A,B=N", help="Forms of the kernels, such as T2_SHUFFLE or NO_ASM.")
    ] = None,
    time: Annotated[bool, Option("-time", help="Log each kernel's time and bandwidth.")] = False,
    tune: Annotated[bool, Option("-tune", help="Search for the fastest flags at -prp or -fft, and keep them.")] = False,
    bench: Annotated[bool, Option("-bench", help="Time a squaring at many sizes, or at -prp or -fft.")] = False,
    json: Annotated[bool, Option("-json", help="Print -bench's figures as JSON.")] = False,
    selftest: Annotated[
        str | None, Option("-selftest", metavar="[TIME]", help="Check known answers, once or for 90s, 10m, 8h.")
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
    asked: dict[Command, bool] = {"tune": tune, "bench": bench, "selftest": selftest is not None}
    commands = [command for command in asked if asked[command]]
    if len(commands) > 1:
        raise UsageError(f"give either -{commands[0]} or -{commands[1]}")
    if json and not bench:
        raise UsageError("-json goes with -bench")
    return Settings(
        *(prp, iters, block, log, fft, carry, device, user, cpu, folder, results, cleanup, wait),
        progress_bar=not nospin,
        use=parse_use(use or []),
        time=time,
        command=commands[0] if commands else None,
        json=json,
        selftest_seconds=None if selftest is None else _seconds(selftest),
    )


def _seconds(text: str) -> float | None:
    if text == _ONE_ROUND:
        return None
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,6})?)([smh])", text.lower())
    if not found or not float(found[1]):
        raise UsageError(f"-selftest {text!r}: give a time such as 90s, 10m or 8h")
    return float(found[1]) * _SECONDS[found[2]]


_command = typer.main.get_command(_app)
_TAKES_VALUE = {name: not getattr(flag, "is_flag", False) for flag in _command.params for name in flag.opts}


def parse(words: Sequence[str], under: Sequence[str] = ()) -> Settings:
    """Where a flag is repeated, the last one counts. -use accumulates instead, and `words` may overrule what `under`
    chooses in a family, but not what they choose themselves."""
    try:
        settings = _parse(words)
        settings.use.refuse_clashes()
        return _parse([*under, *words]) if under else settings
    except typer.TyperException as error:
        raise UsageError(error.format_message()) from None
    except OwlError as error:
        raise UsageError(error) from None


def _parse(words: Sequence[str]) -> Settings:
    words = list(words)
    for place, word in reversed(list(enumerate(words, 1))):  # typer has no optional values
        if word == "-selftest" and (place == len(words) or words[place].startswith("-")):
            words.insert(place, _ONE_ROUND)
    _refuse_unknown(words)
    settings: Settings = _command.main(words, prog_name="owl", standalone_mode=False)
    return settings


@dataclass(frozen=True)
class Config:
    words: list[str]
    notes: list[str]  # for the log, which is not open yet


def read_config(path: Path) -> Config:
    """The file holds any number of flags on a line, without quoting; # starts a comment."""
    words: list[str] = []
    notes = []
    for number, raw in enumerate(durable.read(path).splitlines(), 1):
        line = re.sub(r"(^|\s)#.*", "", raw.decode("utf-8-sig", "replace")).split()
        if line and line[0].startswith("!"):
            notes.append(f"{path} line {number} is ignored: it holds PRPLL's settings for one of its own FFTs")
            continue
        try:
            if any("\0" in word or "\N{REPLACEMENT CHARACTER}" in word for word in line):
                raise UsageError("it is not UTF-8; save the file as UTF-8")
            if misplaced := _COMMAND_LINE_ONLY.intersection(word.partition("=")[0] for word in line):
                raise UsageError(f"{min(misplaced)} works only on the command line")
            parse([*words, *line])
        except UsageError as error:
            raise UsageError(f"{path} line {number}: {error}") from None
        words += line
    return Config(words, notes)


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
