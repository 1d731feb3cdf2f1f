"""What a terminal shows while owl works: the log without its details, and below that a line for each card.

A log record may tell the screen more than its text, through these keys of `extra`:

    screen  the text to show in place of the record's
    style   a style of rich's for the text
    card    the number and the name of the device that has been opened
    bar     (what, share done, note) for work such as tuning, or None once that has ended
    worker  the number of the worker that it comes from; 0 by default"""

import logging
import os
import sys
import textwrap
import threading
import time
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from owl.display.card_lines import CardLine, laid_out, short_name, task_line
from owl.display.snapshot import Card, Entry
from owl.storage.usertext import printable

PRIME_STYLE = "black on bright_yellow"  # legible on a dark and on a light screen
_MARGIN = 3  # a line that filled the terminal would be left behind when ^C is echoed after it
_LEAST_WRAP = 20


class Screen:
    """Its methods may be called from any thread. Without a terminal it only keeps track of the cards."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._console: Console | None = None
        self._live: Live | None = None  # while there are lines to draw
        self._reset()

    def _reset(self) -> None:
        self._cards: dict[int, Card] = {}
        self._bars: dict[int, tuple[str, float, str] | None] = {}
        self._entries: Sequence[Entry] | None = None
        self._pause: str | None = None
        self._failed: Set[int] = frozenset()
        self._pinned: Sequence[str] = ()

    @contextmanager
    def opened(self, is_wanted: bool) -> Iterator[None]:
        """Within the block, draw on stdout if that is wanted, and if it is a terminal that can move its cursor."""
        if is_wanted and sys.stdout is not None and sys.stdout.isatty():
            console = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
            if console.is_terminal and not console.is_dumb_terminal:
                self._console = console
        try:
            yield
        finally:
            with self._lock:
                self._reset()
                self._draw()
                self._console = None

    @property
    def is_open(self) -> bool:
        return self._console is not None

    @property
    def cards(self) -> list[Card]:
        """The card of each worker that has opened one."""
        with self._lock:
            return [self._cards[worker] for worker in sorted(self._cards)]

    def take(self, record: logging.LogRecord) -> None:
        """Note what a log record says of a card, and show its text unless that is a detail."""
        extras = vars(record)
        worker = extras.get("worker", 0)
        with self._lock:
            if "card" in extras:
                self._cards[worker] = Card(worker, *extras["card"])
            if "bar" in extras:
                self._bars[worker] = extras["bar"]
                self._draw()
            if logging.INFO <= record.levelno < logging.CRITICAL:
                style = extras.get("style", "yellow" if record.levelno >= logging.WARNING else "")
                self._print(extras.get("screen", record.getMessage()), style)

    def show(self, entries: Sequence[Entry] | None, pause: str | None = None, failed: Set[int] = frozenset()) -> None:
        """Show the tasks under way, why owl is paused, and the workers that have failed. With None, work is over."""
        with self._lock:
            busy = {entry.worker for entry in entries or []}
            self._bars = {worker: bar for worker, bar in self._bars.items() if worker in busy}
            self._entries, self._pause, self._failed = entries, pause, failed
            self._draw()

    def pin(self, texts: Sequence[str]) -> None:
        """Keep these lines above those of the cards."""
        with self._lock:
            self._pinned = texts
            self._draw()

    def _print(self, message: str, style: str) -> None:
        """Print a message after the time, broken between words. One with a longer word is left whole for copying."""
        if console := self._console:
            stamp, message = time.strftime("%b %d %H:%M "), printable(message)
            width = console.width - len(stamp) - 1
            fits = width >= _LEAST_WRAP and all(len(word) <= width for word in message.split())
            lines = textwrap.wrap(message, width, break_on_hyphens=False) if fits else [message]
            with ignoring_lost_console():
                text = Text.assemble((stamp, "dim"), (f"\n{' ' * len(stamp)}".join(lines), style))
                console.print(text, soft_wrap=True)

    def _draw(self) -> None:
        """Redraw the lines. While there are none, the terminal is left to others, such as a table or a question."""
        if not (console := self._console):
            return
        pinned = [Text(text, PRIME_STYLE, no_wrap=True, overflow="crop") for text in self._pinned]
        texts = [*pinned, *laid_out([*self._lines()], console.width - _MARGIN)]
        with ignoring_lost_console():
            if texts and not self._live:
                self._live = Live(
                    console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
                )
                self._live.start()
                console.show_cursor()  # a second Ctrl-C would leave it hidden
            if texts and self._live:
                self._live.update(Group(*texts), refresh=True)
            elif live := self._live:
                self._live = None
                live.stop()

    def _lines(self) -> Iterator[CardLine]:
        entries = self._entries or []
        workers = {*(entry.worker or 0 for entry in entries), *(worker for worker, bar in self._bars.items() if bar)}
        if self._entries is not None:
            workers |= self._cards.keys() | self._failed or ({0} if self._pause else set())
        for worker in sorted(workers):
            card, own = self._name(worker), [entry for entry in entries if entry.worker == worker]
            lines = [task_line(card, entry.exponent, entry.kind, entry.progress) for entry in own]
            if bar := self._bars.get(worker):
                what, share, note = bar
                lines[-1:] = [CardLine(card, what, share, note=note)]
            if worker in self._failed:
                yield CardLine(card, "failed", note="owl -status says why")
            else:
                yield from lines or [CardLine(card, "paused" if self._pause else "idle", note=self._pause or "")]

    def _name(self, worker: int) -> str:
        """Return the name of the worker's card, after its number in `owl -h` if there are several workers."""
        if card := self._cards.get(worker):
            return f"{card.device} " * (len(self._cards) > 1) + printable(short_name(card.name))
        return ""


SCREEN = Screen()  # a process has one terminal


@contextmanager
def ignoring_lost_console() -> Iterator[None]:
    """Ignore a failed write to the console, and send all later output to the null device."""
    try:
        yield
    except OSError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
