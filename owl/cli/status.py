"""The -status command. It only reads files, takes no lock and opens no device."""

from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from owl.display import snapshot
from owl.display.lines import speed
from owl.display.snapshot import Entry
from owl.errors import OwlError, explain
from owl.gimps import layout, resultsfile, worklines, worktodo
from owl.gimps.assignments import Assignment, kind_of
from owl.gimps.results import Fields, outcome
from owl.runner.ownership import Ownership
from owl.settings import Settings
from owl.storage import usertext
from owl.tasks.events import Progress
from owl.tasks.formatting import duration, percent
from owl.tasks.kinds import Kinds

SHOWN_TASKS, SHOWN_RESULTS, SHOWN_PROBLEMS = 20, 10, 10


def show_status(settings: Settings) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200  # so that a row stays one line
    now, sets, kinds = snapshot.load(), layout.sets_here(), Kinds(settings)
    console.print(f"{'An owl is' if now.is_running else 'No owl is'} working in {Path.cwd()}")

    ownership = Ownership(settings, kinds)
    problems, entries = list(now.failures), {entry.task: entry for entry in now.entries}
    paths = [files.work for files in sets] + ([settings.pool / layout.Files().work] if settings.pool else [])
    for path in (variant for work in paths for variant in (work, *layout.additions_to(work))):
        if path.exists() or path == paths[0]:
            tasks = list(_tasks(path, kinds, problems))
            console.print(f"\n{path}: {len(tasks) or 'no'} task{'' if len(tasks) == 1 else 's'}")
            is_local, rows = path.parent == Path(), list[list[str]]()
            for task in tasks[:SHOWN_TASKS]:
                try:
                    rows += _rows(kinds, ownership, task, entries if is_local else {})
                except (OSError, OwlError) as error:
                    problems.append(explain(error))
            _print_tasks(console, rows)
            if len(tasks) > SHOWN_TASKS:
                console.print(f"and {len(tasks) - SHOWN_TASKS} more")
    if entries:
        console.print("\nOther tasks that were begun here")
        _print_tasks(console, [_row(entry, entry.kind) for entry in entries.values()])

    if problems:
        console.print("\nErrors", *map(_printable, problems[:SHOWN_PROBLEMS]), sep="\n")
        if len(problems) > SHOWN_PROBLEMS:
            console.print(f"and {len(problems) - SHOWN_PROBLEMS} more")

    for path in dict.fromkeys(map(settings.results_file, sets)):
        results = resultsfile.newest(path)[-SHOWN_RESULTS:]
        console.print(f"\n{path}: {'the newest results' if results else 'no results'}")
        _print_table(console, ["Time (UTC)", "Exponent", "Work", "Outcome", "Errors"], [*map(_result_row, results)])


def _tasks(path: Path, kinds: Kinds, problems: list[str]) -> Iterator[Assignment]:
    """Yield the assignments of a work file, and add each line that cannot be run to `problems`."""
    for number, line in enumerate(worktodo.read(path).splitlines(), 1):
        try:
            if task := worklines.parse(usertext.plain(line)):
                kinds.of(task).require_ready(task)
                task = task if task.exponent else kinds.of(task).first_piece(task)
        except OwlError as reason:
            problems.append(f"{path} line {number} cannot be run, {worktodo.shown(line)}: {reason}")
        else:
            if task:
                yield task


def _rows(
    kinds: Kinds, ownership: Ownership, task: Assignment, entries: dict[tuple[int, str], Entry]
) -> Iterator[list[str]]:
    """Yield a row for each piece of the task that is still to come, and take its entry out of `entries`."""
    pieces, first = kinds.of(task).pieces(task), kinds.of(task).first_piece(task)
    begun = [piece for piece in pieces if (piece.exponent, kind_of(piece)) in entries]
    for piece in pieces[pieces.index(begun[0] if begun else first) :]:
        name = kind_of(piece)
        entry = entries.pop((piece.exponent, name), Entry(piece.exponent, name, None))
        if (entry.worker is None or not entry.progress) and (saved := kinds.of(piece).progress(piece)):
            entry = Entry(
                piece.exponent, name, entry.worker, None if ownership.has_finished_savefiles(piece) else saved
            )
        yield _row(entry, name + kinds.of(piece).label(piece))


def _row(entry: Entry, work: str) -> list[str]:
    state = f"on worker {entry.worker}" if entry.worker is not None else "begun" if entry.progress else "queued"
    return [str(entry.exponent), work, state, *(_figures(entry.progress) if entry.progress else [])]


def _figures(progress: Progress) -> list[str]:
    if not progress.total:
        return [progress.stage]
    eta = duration((progress.total - progress.done) * progress.iteration_time) if progress.iteration_time else ""
    return [progress.stage, percent(progress.done, progress.total), speed(progress), eta, str(progress.errors or "")]


def _result_row(result: Fields) -> list[str]:
    """Return the cells for a result, which may be any program's."""
    errors = result.get("errors")
    count = sum(value for value in errors.values() if isinstance(value, int)) if isinstance(errors, dict) else 0
    cells = [*(str(result.get(name, "")) for name in ("timestamp", "exponent", "worktype")), outcome(result)]
    return [cell[:120] for cell in cells] + [str(min(count, 10**9)) if count > 0 else ""]


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _print_tasks(console: Console, rows: list[list[str]]) -> None:
    _print_table(console, ["Exponent", "Work", "State", "Stage", "Done", "Speed", "ETA", "Errors"], rows)


def _print_table(console: Console, headers: list[str], rows: list[list[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    if rows:
        console.print(table, soft_wrap=False)
