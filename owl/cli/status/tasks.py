"""Lists the pieces of work that a folder's work files and its status file hold, with their progress."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from owl.display.snapshot import Entry, Snapshot
from owl.errors import OwlError, explain
from owl.gimps import layout, worklines, worktodo
from owl.gimps.assignments import Assignment, kind_of
from owl.gpu.backend.speeds import Time
from owl.runner.ownership import Ownership, exponents_in
from owl.settings import Settings
from owl.storage import usertext
from owl.tasks.kinds import Kinds

SHOWN_TASKS = 20  # of each file, on the page


@dataclass(eq=False)
class Row:
    """A piece that is still to be done."""

    entry: Entry
    label: str = ""  # follows the kind, as the bit levels do
    piece: Assignment | None = None  # None if no work line has it
    left: Time | None = None  # the working time that it needs
    ends: float | None = None  # after so many seconds of work from now

    @property
    def state(self) -> str:
        return "running" if self.entry.worker is not None else "begun" if self.entry.progress else "queued"


@dataclass
class Task:
    line: int
    assignment: Assignment
    rows: list[Row]


@dataclass
class WorkFile:
    path: Path
    is_of_pool: bool
    tasks: list[Task] = field(default_factory=list)


class Reader:
    """Reads the work files. It adds each line that cannot be run to `problems`."""

    def __init__(self, settings: Settings, now: Snapshot, problems: list[str]) -> None:
        self._settings, self._problems = settings, problems
        self._kinds = Kinds(settings)
        self._ownership = Ownership(settings, self._kinds)
        self._entries = {entry.task: entry for entry in now.entries}
        self._begun = {*exponents_in(Path()), *(entry.exponent for entry in now.entries)}

    def work_files(self) -> Iterator[WorkFile]:
        """Yield the folder's first work file, and each other that exists."""
        sets, pool = layout.sets_here(), self._settings.pool
        for work in [files.work for files in sets] + ([pool / layout.Files().work] if pool else []):
            for path in (work, *layout.additions_to(work)):
                if path.exists() or path == sets[0].work:
                    yield self._read(WorkFile(path, path.parent != Path()))

    def others(self) -> list[Row]:
        """Return the begun pieces that no work file has had so far."""
        return [Row(entry) for entry in self._entries.values()]

    def _read(self, file: WorkFile) -> WorkFile:
        for number, task in self._assignments(file.path):
            # In a long queue, only an exponent that has a folder is searched for savefiles.
            may_be_begun = task.exponent in self._begun or len(file.tasks) < SHOWN_TASKS
            file.tasks.append(Task(number, task, []))
            try:
                file.tasks[-1].rows += self._rows(task, may_be_begun, {} if file.is_of_pool else self._entries)
            except (OSError, OwlError) as error:
                self._problems.append(explain(error))
        return file

    def _assignments(self, path: Path) -> Iterator[tuple[int, Assignment]]:
        for number, line in enumerate(worktodo.read(path).splitlines(), 1):
            try:
                if task := worklines.parse(usertext.plain(line)):
                    self._kinds.of(task).require_ready(task)
                    yield number, task if task.exponent else self._kinds.of(task).first_piece(task)
            except OwlError as reason:
                self._problems.append(f"{path} line {number} cannot be run, {worktodo.shown(line)}: {reason}")

    def _rows(self, task: Assignment, may_be_begun: bool, entries: dict[tuple[int, str], Entry]) -> Iterator[Row]:
        """Yield a row for each piece of the task that is still to come, and take its entry out of `entries`."""
        pieces = self._kinds.of(task).pieces(task)
        if may_be_begun:
            begun = [piece for piece in pieces if (piece.exponent, kind_of(piece)) in entries]
            pieces = pieces[pieces.index(begun[0] if begun else self._kinds.of(task).first_piece(task)) :]
        for piece in pieces:
            name, kind = kind_of(piece), self._kinds.of(piece)
            entry = entries.pop((piece.exponent, name), Entry(piece.exponent, name, None))
            if may_be_begun and (entry.worker is None or not entry.progress) and (saved := kind.progress(piece)):
                is_finished = self._ownership.has_finished_savefiles(piece)
                entry = Entry(piece.exponent, name, entry.worker, None if is_finished else saved)
            yield Row(entry, kind.label(piece), piece)
