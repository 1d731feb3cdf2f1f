"""The one record of a range, which is also its checkpoint, and how its results reach the results file exactly once.

Results are written in three steps, each of which is safe to repeat after a kill:

1. The results go into the record, and their exponents leave its `left`, in one write.
2. Their factors go to factors.txt, and those of them that are not in the results file yet are appended to it.
3. They leave the record, and the savefiles of their exponents are deleted."""

import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from owl.errors import OwlError
from owl.gimps import resultsfile
from owl.gimps.results import Fields, found_factors
from owl.runner import factors, records
from owl.runner.ranges.exponents import Part, holds
from owl.stop import Stop
from owl.storage.locks import locked

PREFIXES = "tf-", "pm1-"  # of the names of ranges


@dataclass
class State:
    """What the record holds. The field names are part of the file's format."""

    left: list[Part]
    done: int = 0  # exponents
    found: int = 0  # factors
    expected: float = 0.0
    # These are set only while results are being written.
    results: list[Fields] = field(default_factory=list)
    results_expected: float = 0.0  # their share of `expected`
    results_file: str = ""
    ticket: str = ""  # names the link that shows, after a kill, which of them were written


class RangeRecord:
    def __init__(self, name: str, stop: Stop, whole: Part | None = None) -> None:
        """Read the record of the range with that name. If it has none, all of `whole` is left."""
        self._file, self._folder, self._stop = records.RecordFile(name), Path(name), stop
        self.path = self._file.path
        if not (states := self._file.parse(_state)) and self.path.exists():
            raise OwlError(f"{self.path} is damaged. Delete it to begin the range again, or give the part that is left")
        self.state = states[0] if states else State([whole] if whole else [])

    def add(self, left: list[Part], done: int, results: list[Fields], expected: float, results_file: Path) -> None:
        """Take in the results of so many exponents, which `complete` then writes."""
        state = self.state
        state.left, state.results, state.results_expected = left, results, expected
        state.results_file, state.ticket = str(results_file), uuid.uuid4().hex
        state.done, state.expected = state.done + done, state.expected + expected
        state.found += sum(len(found_factors(result)) for result in results)

    def recover(self, usual_results_file: Path) -> None:
        """Do the steps that a kill or a failure has left undone."""
        if self.state.ticket:
            self.note_written_results()
            self.complete(usual_results_file)
        else:  # a kill within a save may have left the marker, or an old copy
            self._file.save([vars(self.state)] if self.path.exists() else [], is_pending=False)

    def note_written_results(self) -> None:
        """Drop the results that a killed or failed attempt has written."""
        state = self.state
        if state.results:
            state.results = resultsfile.not_arrived(Path(state.results_file), state.results, state.ticket)
            self._save()

    def complete(self, usual_results_file: Path, listed: set[bytes] | None = None) -> None:
        """Do the three steps for the results that `add` has taken, none of which is written yet.

        They go to the usual file if the folder of their own has gone. `listed` is as for `factors.note`."""
        state = self.state
        if not Path(state.results_file).parent.is_dir():
            state.results_file = str(usual_results_file)
        results_file, ticket = Path(state.results_file), state.ticket
        if state.results:
            self._save()
            factors.note(state.results, state.results_expected, ticket, listed)
            with locked(results_file, self._stop):
                resultsfile.append(results_file, state.results, ticket, self._stop)
                state.results = []
                self._save()
        resultsfile.drop_link(results_file, ticket, self._stop)
        state.results_expected, state.results_file, state.ticket = 0.0, "", ""
        self._delete_finished_savefiles()
        self._save()

    def _save(self) -> None:
        self._file.save([vars(self.state)], is_pending=bool(self.state.ticket))

    def _delete_finished_savefiles(self) -> None:
        for folder in self._folder.glob("[0-9]*"):
            if folder.name.isdecimal() and not holds(self.state.left, int(folder.name)):
                shutil.rmtree(folder, ignore_errors=True)
        if not self.state.left:
            with suppress(OSError):
                self._folder.rmdir()


def _state(left: list[list[int]], **fields: Any) -> State:
    return State([(first, stop) for first, stop in left], **fields)
