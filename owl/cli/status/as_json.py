"""Prints -status for scripts. Within a format, keys may be added, but none is removed or changes its meaning."""

import json
import math
import time
from dataclasses import asdict
from pathlib import Path

from owl import __version__
from owl.cli.status.facts import Facts, error_count
from owl.cli.status.tasks import Row
from owl.display.lines import squaring_time
from owl.display.snapshot import ALL_WORKERS
from owl.gimps.primes import exponent_in
from owl.gimps.results import Fields, outcome
from owl.gpu.backend.speeds import Time
from owl.hours import on_the_clock

FORMAT = 1


def show(facts: Facts) -> None:
    now = time.time()
    queued = [(str(file.path), task.line, row) for file in facts.files for task in file.tasks for row in task.rows]
    fields = {
        "format": FORMAT,
        "owl": __version__,
        "time": round(now),
        "folder": str(Path.cwd()),
        "is_running": facts.is_running,
        "pause": facts.pause,
        "is_finishing": facts.is_finishing,
        "hours": facts.hours and str(facts.hours),
        "cards": [*map(asdict, facts.cards)],
        "queue": _times(facts.queue, facts.queue.seconds if facts.queue else None, now),
        "tasks": [_task(*each, now) for each in [*queued, *((None, None, row) for row in facts.others)]],
        "errors": facts.problems,
        "results": [_result(path, result) for path, results in facts.results.items() for result in results],
    }
    print(json.dumps(fields | {note.key: note.data for note in facts.notes}))


def _task(file: str | None, line: int | None, row: Row, now: float) -> Fields:
    entry, progress = row.entry, row.entry.progress
    return {
        "file": file,
        "line": line,
        "exponent": entry.exponent,
        "work": entry.kind,
        "detail": row.label.strip() or None,
        "state": row.state,
        "worker": None if entry.worker == ALL_WORKERS else entry.worker,
        "stage": progress and progress.stage,
        "done": progress.done / progress.total if progress and progress.total else None,
        "us": (progress and round(squaring_time(progress) * 1e6, 2)) or None,
        "errors": progress.errors if progress else 0,
        **_times(row.left, row.ends, now),
    }


def _times(left: Time | None, ends: float | None, now: float) -> Fields:
    return {
        "seconds": left and math.ceil(left.seconds),
        "source": left and left.source,
        "ends": None if ends is None else math.ceil(now + on_the_clock(ends)),
    }


def _result(path: Path, result: Fields) -> Fields:
    """Return the facts of a result in fixed types, as its line may be any program's and hold anything."""
    texts = {name: str(result[name]) if name in result else None for name in ("timestamp", "worktype", "status")}
    return {
        "file": str(path),
        "exponent": exponent_in(result),
        **texts,
        "outcome": outcome(result),
        "errors": error_count(result),
    }
