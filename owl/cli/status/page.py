"""Prints -status for a person to read."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from owl.cli.status.facts import Facts, error_count
from owl.cli.status.tasks import SHOWN_TASKS, Row
from owl.display.lines import speed
from owl.display.snapshot import ALL_WORKERS
from owl.gimps.results import Fields, outcome
from owl.gpu.backend.speeds import Source
from owl.hours import on_the_clock
from owl.storage.usertext import printable
from owl.tasks.formatting import percent, short_duration

SHOWN_PROBLEMS = 10
_DATED_SECONDS = 1e9  # an end that is further away is given no date
# rich would swap its own box of this kind for a grid wherever the output is not UTF-8, as in a pipe on Windows.
_RULE_UNDER_HEAD = box.Box("    \n" * 2 + " -- \n" + "    \n" * 5, ascii=True)


def show(facts: Facts) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200  # so that a row stays one line
    console.print(printable(_heading(facts)))
    for note in facts.notes:
        if note.lines:
            console.print("", *map(printable, note.lines), sep="\n", style=note.style)

    for file in facts.files:
        count = len(file.tasks)
        console.print(f"\n{printable(str(file.path))}: {count or 'no'} task{'' if count == 1 else 's'}")
        _print_tasks(console, (row for task in file.tasks[:SHOWN_TASKS] for row in task.rows))
        if count > SHOWN_TASKS:
            console.print(f"and {count - SHOWN_TASKS} more")
    if any(file.tasks for file in facts.files if not file.is_of_pool):
        console.print("", *map(printable, _queue_end(facts)), sep="\n")
    if facts.others:
        console.print("\nOther tasks that were begun here")
        _print_tasks(console, facts.others)

    if facts.problems:
        console.print("\nErrors", *map(printable, facts.problems[:SHOWN_PROBLEMS]), sep="\n")
        if len(facts.problems) > SHOWN_PROBLEMS:
            console.print(f"and {len(facts.problems) - SHOWN_PROBLEMS} more")

    for path, results in facts.results.items():
        console.print(f"\n{printable(str(path))}: {'the newest results' if results else 'no results'}")
        _print_table(console, ["Time (UTC)", "Exponent", "Work", "Outcome", "Errors"], [*map(_result_cells, results)])


def _heading(facts: Facts) -> str:
    finishing = ", and exits after the tasks under way" if facts.is_finishing else ""
    if facts.pause:
        return f"An owl is paused in {Path.cwd()}, {facts.pause}{finishing}"
    return f"{'An owl is' if facts.is_running else 'No owl is'} working in {Path.cwd()}{finishing}"


def _queue_end(facts: Facts) -> Iterator[str]:
    """Yield the lines that say when the queue ends, and what that rests on."""
    names = ", ".join(dict.fromkeys(card.name for card in facts.cards))
    card, sources = (
        names or "the card",
        {row.left.source for file in facts.files for task in file.tasks for row in task.rows if row.left},
    )
    if facts.queue:
        seconds = on_the_clock(facts.queue.seconds)
        date = time.strftime(", on %Y-%m-%d at %H:%M", time.localtime(time.time() + min(seconds, _DATED_SECONDS)))
        when = f"in about {short_duration(seconds)}{date if seconds < _DATED_SECONDS else ''}"
        is_going = facts.is_running and not facts.pause and not facts.is_finishing
        yield f"The queue ends {when}{'' if is_going else ', if owl works on it'}."
    else:
        yield "The queue's end is not known yet: a task has no time until owl has measured"
        yield "the card, in the first seconds of such work or, for tests, with owl -bench."
    if facts.hours:
        yield f"Times allow for -hours {facts.hours}."
    if Source.SHIPPED in sources:
        yield f"Times with ~ rest on shipped speeds for {card}."
    elif names and facts.queue:
        yield f"Speeds are as measured here on {card}."


def _cells(row: Row) -> list[str]:
    entry, progress, figures = row.entry, row.entry.progress, ["", "", ""]
    if progress:
        share = percent(progress.done, progress.total).strip() if progress.total else ""
        figures = [progress.stage.removeprefix(f"{entry.kind} "), share, speed(progress).strip()]
    state = row.state if entry.worker in (None, ALL_WORKERS) else f"on worker {entry.worker}"
    return [
        str(entry.exponent),
        entry.kind + row.label,
        state,
        *figures,
        _time(row),
        str((progress and progress.errors) or ""),
    ]


def _time(row: Row) -> str:
    """Return the time on the clock from the piece's start, or from now, to its end."""
    if not row.left:
        return ""
    ends = row.left.seconds if row.ends is None else row.ends
    seconds = on_the_clock(ends) - on_the_clock(ends - row.left.seconds)
    return "~" * (row.left.source == Source.SHIPPED) + short_duration(seconds)


def _result_cells(result: Fields) -> list[str]:
    """Return the cells for a result, which may be any program's."""
    cells = [*(str(result.get(name, "")) for name in ("timestamp", "exponent", "worktype")), outcome(result)]
    return [cell[:120] for cell in cells] + [str(error_count(result) or "")]


def _print_tasks(console: Console, rows: Iterable[Row]) -> None:
    _print_table(
        console, ["Exponent", "Work", "State", "Stage", "Done", "Speed", "Time", "Errors"], [*map(_cells, rows)]
    )


def _print_table(console: Console, headers: list[str], rows: list[list[str]]) -> None:
    table = Table(box=_RULE_UNDER_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    if rows:
        console.print(table, soft_wrap=False)
