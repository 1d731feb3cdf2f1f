"""Writes owl's log to the console and to a file."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from owl.display import quick_edit
from owl.display.screen import SCREEN, ignoring_lost_console

_EXTRAS = "screen", "style", "card", "bar", "errno"
_chosen: ContextVar[Path | None] = ContextVar("log", default=None)

log = logging.getLogger("owl")


@contextmanager
def logging_to(path: Path, computer: str | None, has_screen: bool = True) -> Iterator[None]:
    """Within the block, send owl's log to the file and the console. Each line starts with the time and the computer's
    name. With `has_screen`, a terminal gets the screen in place of those lines."""
    handler = _Handler(path, f"{computer} " if computer else "")
    with quick_edit.switched_off(), SCREEN.opened(has_screen), handled_by(handler):
        yield


@contextmanager
def handled_by(handler: logging.Handler) -> Iterator[None]:
    """Within the block, send owl's log to this handler."""
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def into(path: Path | None) -> Iterator[None]:
    """Within the block, send this thread's lines to that file instead of the usual one."""
    token = _chosen.set(path)
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen_log() -> Path | None:
    """Return the file that `into` has chosen for this thread, or None."""
    return _chosen.get()


def extras_of(record: logging.LogRecord) -> dict[str, object]:
    """Return what a record tells the screen or -notify besides its text."""
    return {name: value for name, value in vars(record).items() if name in _EXTRAS}


class _Handler(logging.Handler):
    """Writes each line to the file and the console.

    A line that cannot be written is dropped, because a full disk or a lost terminal must not stop a test."""

    def __init__(self, path: Path, prefix: str) -> None:
        super().__init__()
        self._path = path
        self._prefix = prefix

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "bar"):  # which has no text
            self._write(record)
        SCREEN.take(record)

    def _write(self, record: logging.LogRecord) -> None:
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self._prefix}{record.getMessage()}"
        path = chosen_log() or self._path
        with suppress(OSError), path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(line, file=file)
        if record.levelno < logging.CRITICAL and not SCREEN.is_open:  # a fatal error reaches the console through stderr
            with ignoring_lost_console():
                print(line, flush=True)
