"""The file in which an owl keeps the progress of its tasks. Nothing but -status depends on it."""

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from owl.storage import durable, signatures
from owl.tasks.events import Progress

FILE = Path("owl-status.json")
FORMAT = 1
_STALE_SECONDS = 120.0  # an owl on another host that has not written for so long is taken for gone
_MAX_BYTES = 2**20


@dataclass(frozen=True)
class Entry:
    exponent: int
    kind: str
    worker: int | None  # None while it is stopped
    progress: Progress | None = None

    @property
    def task(self) -> tuple[int, str]:
        return self.exponent, self.kind


@dataclass(frozen=True)
class Snapshot:
    is_running: bool = False
    entries: list[Entry] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def store(snapshot: Snapshot) -> None:
    """Not synced: after a power cut it may be empty, which costs nothing."""
    fields = {"format": FORMAT, "owner": signatures.signature(), "written": round(time.time()), **asdict(snapshot)}
    for entry in fields["entries"]:
        if progress := entry["progress"]:
            progress["pace"] = progress.pop("iteration_time")  # format 1's name for it
    durable.replace(FILE, json.dumps(fields).encode(), sync=False)


def load() -> Snapshot:
    """An empty one if the file is missing or damaged."""
    try:
        with FILE.open("rb") as file:
            fields = json.loads(file.read(_MAX_BYTES))
        if fields["format"] != FORMAT:
            return Snapshot()
        if (is_alive := signatures.is_alive(fields["owner"])) is None:
            is_alive = time.time() - fields["written"] < _STALE_SECONDS
        is_running = bool(fields["is_running"] and is_alive)
        entries = [_entry(is_running, **entry) for entry in fields["entries"]]
        return Snapshot(is_running, entries, [*map(str, fields["failures"])])
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        return Snapshot()


def _entry(is_running: bool, exponent: int, kind: str, worker: int | None, progress: dict[str, str] | None) -> Entry:
    read = None
    if progress:
        done, total, errors = (int(progress[name]) for name in ("done", "total", "errors"))
        read = Progress(str(progress["stage"]), done, total, float(progress["pace"]), errors)
        if not math.isfinite(read.iteration_time * total * done):
            raise ValueError(read)
    return Entry(int(exponent), str(kind), int(worker) if is_running and worker is not None else None, read)
