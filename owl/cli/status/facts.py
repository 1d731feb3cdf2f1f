"""Gathers all that -status shows."""

from dataclasses import dataclass, replace
from pathlib import Path

from owl.cli.status.forecast import cards_of, forecast
from owl.cli.status.notes import NOTES, Note
from owl.cli.status.tasks import Reader, Row, WorkFile
from owl.display import snapshot
from owl.display.snapshot import Card
from owl.errors import OwlError, explain
from owl.gimps import layout, resultsfile
from owl.gimps.results import Fields
from owl.gpu.backend.speeds import Time
from owl.hours import Hours
from owl.runner.control import files as control
from owl.settings import Settings

SHOWN_RESULTS = 10


@dataclass(frozen=True)
class Facts:
    is_running: bool
    pause: str | None  # as in "until 22:00 (-hours)"
    is_finishing: bool
    hours: Hours | None
    cards: list[Card]
    notes: list[Note]
    files: list[WorkFile]
    others: list[Row]  # begun here, and in no work file
    queue: Time | None  # the working time until the folder's own work files are empty
    problems: list[str]
    results: dict[Path, list[Fields]]  # the newest of each results file


def gather(settings: Settings) -> Facts:
    now, state = snapshot.load(), control.load()
    state = state if state and now.is_running else control.State(settings.hours, settings.throttle)
    settings = replace(settings, throttle=state.throttle)
    problems, notes = list(now.failures), list[Note]()
    for make in NOTES:
        try:
            notes += filter(None, [make(settings)])
        except (OSError, OwlError) as error:
            problems.append(explain(error))
    reader = Reader(settings, now, problems)
    files, others = list(reader.work_files()), reader.others()
    cards = cards_of(settings, now, has_work=any(file.tasks for file in files))
    queue = forecast(files, others, cards, settings)
    paths = map(settings.results_file, layout.sets_here())
    results = {path: resultsfile.newest(path)[-SHOWN_RESULTS:] for path in paths}
    return Facts(
        now.is_running,
        state.pause,
        state.is_finishing,
        state.hours,
        cards,
        notes,
        files,
        others,
        queue,
        problems,
        results,
    )


def error_count(result: Fields) -> int:
    """Return the number of failed checks in a result, which may be any program's."""
    errors = result.get("errors")
    count = sum(value for value in errors.values() if isinstance(value, int)) if isinstance(errors, dict) else 0
    return min(max(count, 0), 10**9)
