"""All that owl tells: gpuowl-style lines on the console and in the log file, and a progress bar on a terminal."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import assert_never

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from owl.gimps.results import PrpResult
from owl.tasks import events

LOG_FILE = Path("gpuowl.log")  # the name that AutoPrimeNet watches
_REDRAW_SECONDS = 0.2

log = logging.getLogger("owl")


@contextmanager
def logging_to(path: Path, computer: str | None) -> Iterator[None]:
    """Send all of owl's log to the console and the file, each line after the time and the computer's name."""
    handler = _Handler(path, f"{computer} " if computer else "")
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


class _Handler(logging.Handler):
    """Neither a full disk nor a lost terminal may stop a test, so lines that cannot be written are dropped."""

    def __init__(self, path: Path, prefix: str) -> None:
        super().__init__()
        self._path = path
        self._prefix = prefix

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self._prefix}{record.getMessage()}"
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(line, file=file)
        if record.levelno < logging.CRITICAL:  # a fatal error reaches the console through stderr
            with _console_may_be_gone():
                print(line, flush=True)


@contextmanager
def _console_may_be_gone() -> Iterator[None]:
    try:
        yield
    except OSError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)


@contextmanager
def following(exponent: int, progress_bar: bool) -> Iterator[events.Report]:
    """Gives the function to which one task reports."""
    with _bar(exponent, progress_bar and sys.stdout.isatty()) as redraw:

        def report(event: events.Event) -> None:
            if isinstance(event, events.Advanced):
                redraw(event)
            else:
                log.info(f"{exponent} {describe(exponent, event)}")

        yield report


@contextmanager
def _bar(exponent: int, shown: bool) -> Iterator[Callable[[events.Advanced], None]]:
    if not shown:
        yield lambda event: None
        return
    columns = TextColumn(f"M{exponent}"), BarColumn(bar_width=None), TextColumn("{task.description}")
    progress = Progress(*columns, console=Console(soft_wrap=True), auto_refresh=False, transient=True, expand=True)
    task = progress.add_task("", total=exponent)
    drawn = -math.inf

    def redraw(event: events.Advanced) -> None:
        nonlocal drawn
        if time.monotonic() - drawn >= _REDRAW_SECONDS:
            drawn = time.monotonic()
            progress.update(task, completed=event.k, description=_outlook(exponent, event.k, event.pace))
            with _console_may_be_gone():
                progress.refresh()

    with _console_may_be_gone():
        progress.start()
        progress.console.show_cursor()  # a second Ctrl-C would leave it hidden
    try:
        yield redraw
    finally:
        with _console_may_be_gone():
            progress.stop()


def describe(exponent: int, event: events.Note) -> str:
    """The log line, after the exponent. AutoPrimeNet reads the iteration and the speed from the OK and EE lines."""
    match event:
        case events.Began(k, block, res64, savefile) if savefile:
            return f"OK {k:9} loaded: blockSize {block}, {res64:016x}, from {savefile}"
        case events.Began(block=block):
            return f"PRP test begins: blockSize {block}"
        case events.Checked(k, res64, pace, seconds, errors):
            return f"OK {k:9} {_outlook(exponent, k, pace)}; {res64:016x} (check {seconds:.2f}s){_tally(errors)}"
        case events.CheckFailed(k, back_to, errors):
            return f"EE {k:9} failed its check; going back to {back_to};{_tally(errors)}"
        case events.MovingUp(roundoff):
            cause = "the error came again" if roundoff is None else f"round-off reached {roundoff:.3f}"
            return f"moves up to a larger FFT, as {cause}"
        case events.PassedOver(savefile, reason):
            return f"passes over {savefile}: {reason}"
        case events.NoneLoaded(folder):
            return f"has no savefile that loads, and starts again; the files in {folder} are left there"
        case events.SaveFailed(k, reason):
            return f"could not save iteration {k}: {reason}; older savefiles are kept"
        case events.Stopping():
            return "stops after a check and a save; Ctrl-C again quits at once"
        case events.Confirmed():
            return "final residue confirmed: gmpy2 computed the same"
        case _:
            assert_never(event)


def verdict(result: PrpResult) -> str:
    p = result.exponent
    residue = "" if result.res2048 is None else f", {result.res2048 % 2**64:016x}"
    mark, meaning = ("PP", "a probable prime") if result.is_prime else ("CC", "composite")
    number = " / ".join([f"(2^{p} - 1)", *map(str, result.factors)]) if result.factors else f"2^{p} - 1"
    return f"{mark} {p} / {p}{residue}: {number} is {meaning}"


def _outlook(exponent: int, k: int, pace: float) -> str:
    hours, minutes = divmod(round((exponent - k) * pace / 60), 60)
    days, hours = divmod(hours, 24)
    percent = 10_000 * k // exponent / 100  # never 100.00 before the end
    return f"{percent:6.2f}%; {pace * 1e6:4.0f} us/it; ETA {days}d {hours:02}:{minutes:02}"


def _tally(errors: int) -> str:
    return f" {errors} errors" if errors else ""
