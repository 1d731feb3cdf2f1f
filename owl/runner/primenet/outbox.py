"""Finds what AutoPrimeNet has yet to send.

It copies a result's line to `results_sent*.txt` once the server has answered, and deletes a proof once the server has
all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from owl.gimps import results, resultsfile
from owl.gimps.layout import Files
from owl.stop import Stop
from owl.storage import durable
from owl.storage.growing import GrowingFile, RewrittenError
from owl.storage.locks import locked
from owl.tasks.proof.places import PUBLISHED

TRIAL_BELOW = 1_000_000  # a result for a smaller exponent, without an assignment's ID, is somebody trying owl out


@dataclass
class _Unsent:
    name: str
    files: set[Path] = field(default_factory=set)  # those that hold its line


class UnsentResults:
    """Follows the results files. They grow for years, so it reads only what has been added to them."""

    def __init__(self) -> None:
        self._forget()

    def look(self) -> dict[bytes, str]:
        """Return the lines of owl's results that have not gone out, each with a few words that name it."""
        sent = sorted(Path().glob("results_sent*.txt"))
        written = sorted([Files().results, *Path().glob("results-[0-9]*.txt")])
        if self._files.keys() - {*sent, *written}:
            self._forget()
        try:
            self._read(sent, written)
        except RewrittenError:
            self._forget()
            self._read(sent, written)
        return {line: unsent.name for line, unsent in self._unsent.items()}

    def outside(self, sets: Sequence[Files]) -> list[bytes]:
        """Return the unsent lines of the last look that stand in no results file of these sets."""
        paths = {files.results for files in sets}
        return [line for line, unsent in self._unsent.items() if not unsent.files & paths]

    def _forget(self) -> None:
        self._files: dict[Path, GrowingFile] = {}
        self._sent: set[int] = set()  # the hashes of the lines, which take less memory
        self._unsent: dict[bytes, _Unsent] = {}

    def _read(self, sent: list[Path], written: list[Path]) -> None:
        self._files = {path: self._files.get(path) or GrowingFile(path) for path in (*sent, *written)}
        for path in sent:
            for line in self._files[path].new_lines():
                self._sent.add(hash(line))
                self._unsent.pop(line, None)
        for path in written:
            for line in self._files[path].new_lines():
                if hash(line) not in self._sent and (name := _name_if_for_server(line)):
                    self._unsent.setdefault(line, _Unsent(name)).files.add(path)


def unsent_proofs() -> dict[bytes, str]:
    """Return the names of the proofs that have not gone out, each with a few words that name it."""
    return {bytes(path): f"the proof {path.name}" for path in sorted(Path(PUBLISHED).glob("*.proof"))}


def summary(names: Sequence[str]) -> str:
    """Return the first of these names, and the number of the others."""
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")


def forward(lines: Sequence[bytes], path: Path, stop: Stop) -> None:
    """Copy lines to one of AutoPrimeNet's results files.

    They come from a work file that it does not use, such as that of a card that has been taken out."""
    if lines:
        with locked(path, stop):
            durable.append_lines(path, lines)


def _name_if_for_server(line: bytes) -> str | None:
    """Return a few words that name the line's result, or None unless it is one of owl's that should go out."""
    if (result := resultsfile.parse(line)) and results.is_by_owl(result):
        exponent = result.get("exponent")
        if "aid" in result or (isinstance(exponent, int) and exponent >= TRIAL_BELOW):
            return f"the {result.get('worktype')} result of {exponent}"
    return None
