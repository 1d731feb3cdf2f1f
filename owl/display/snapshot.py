"""Reads and writes owl-status.json, where a running owl records the progress of its tasks. Only -status depends on
it."""

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from owl.storage import durable, signatures
from owl.tasks.events import Progress

FILE = Path("owl-status.json")
FORMAT = 1
ALL_WORKERS = -1  # in place of a worker's number, for a task that they share
_STALE_SECONDS = 120.0  # an owl on another host counts as gone if it has not written for this long
_MAX_BYTES = 2**20


@dataclass(frozen=True)
class Entry:
    """The progress of one task."""

    exponent: int
    kind: str
    worker: int | None  # None while the task is stopped
    progress: Progress | None = None

    @property
    def task(self) -> tuple[int, str]:
        """The key that identifies the task."""
        return self.exponent, self.kind


@dataclass(frozen=True)
class Card:
    """The device of one worker."""

    worker: int
    device: int  # its number in `owl -h`
    name: str


@dataclass(frozen=True)
class Snapshot:
    """The contents of the file."""

    is_running: bool = False
    entries: list[Entry] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)  # of the last run that opened any


def store(snapshot: Snapshot) -> None:
    """Replace the file. It is not synced to disk, since losing it in a power cut costs nothing. Raises OSError."""
    fields = {"format": FORMAT, "owner": signatures.signature(), "written": round(time.time()), **asdict(snapshot)}
    for entry in fields["entries"]:
        if progress := entry["progress"]:
            progress["pace"] = progress.pop("iteration_time")  # format 1's name for it
    durable.replace(FILE, json.dumps(fields).encode(), sync=False)


def load() -> Snapshot:
    """Return the file's snapshot, or an empty one if the file is missing or damaged."""
    try:
        with durable.open_to_read(FILE) as file:
            fields = json.loads(file.read(_MAX_BYTES))
        if fields["format"] != FORMAT:
            return Snapshot()
        if (is_alive := signatures.is_alive(fields["owner"])) is None:
            is_alive = time.time() - fields["written"] < _STALE_SECONDS
        is_running = bool(fields["is_running"] and is_alive)
        entries = [_entry(is_running, **entry) for entry in fields["entries"]]
        cards = [Card(int(card["worker"]), int(card["device"]), str(card["name"])) for card in fields.get("cards", [])]
        return Snapshot(is_running, entries, [*map(str, fields["failures"])], cards)
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        return Snapshot()


def _entry(is_running: bool, exponent: int, kind: str, worker: int | None, progress: dict[str, str] | None) -> Entry:
    """Return the Entry for these JSON fields. Raises one of the errors that `load` catches if they are invalid."""
    loaded = None
    if progress:
        done, total, errors = (int(progress[name]) for name in ("done", "total", "errors"))
        loaded = Progress(
            str(progress["stage"]), done, total, float(progress["pace"]), errors, float(progress.get("tf_speed", 0))
        )
        if not math.isfinite(loaded.iteration_time * total * done * loaded.tf_speed):
            raise ValueError(loaded)
    return Entry(int(exponent), str(kind), int(worker) if is_running and worker is not None else None, loaded)
