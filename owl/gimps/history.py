"""What a folder's results files and logs say about work that has no record: that of other programs and of owl 0.1.0.

gpuowl, PRPLL and owl all copy each result into their log, so a results file that a client has moved is no loss."""

import mmap
import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from owl.gimps import resultsfile
from owl.gimps.results import Fields

_EXPONENT = re.compile(rb'"exponent": ?"?([0-9]{1,10})| ([0-9]{1,10}) proof of power [0-9]+ needs ')
_RESIDUE_FOLDER = re.compile(rb" of disk in (.*)[/\\][0-9]+[/\\]proof, where there is room")
_MAX_LINE_BYTES = 2**16


class History:
    """Reads the files once, at the first question, and keeps only where each exponent's lines lie."""

    def __init__(self, results_files: list[Path]) -> None:
        self._results_files = results_files
        self._last: tuple[int, list[Fields]] = 0, []

    def results(self, exponent: int) -> list[Fields]:
        if self._last[0] != exponent:
            lines = dict.fromkeys(line[line.find(b"{") :] for line in self._lines(exponent))
            found = filter(None, map(resultsfile.parse, lines))
            self._last = exponent, [result for result in found if str(result.get("exponent")) == str(exponent)]
        return self._last[1]

    def tmp_dirs(self, exponent: int) -> list[str]:
        """Return each -tmpDir in which owl has said that it keeps the exponent's residues, the latest first."""
        found = filter(None, map(_RESIDUE_FOLDER.search, reversed(self._lines(exponent))))
        return list(dict.fromkeys(match[1].decode(errors="replace") for match in found))

    def _lines(self, exponent: int) -> list[bytes]:
        lines = []
        for path, start in self._places.get(exponent, []):
            with suppress(OSError), path.open("rb") as file:
                file.seek(start)
                lines.append(file.readline(_MAX_LINE_BYTES).strip())
        return lines

    @cached_property
    def _places(self) -> dict[int, list[tuple[Path, int]]]:
        folders = {Path(), *(path.parent for path in self._results_files)}
        sent = [path for folder in folders for path in folder.glob("results*.txt")]
        places = defaultdict(list)
        for path in dict.fromkeys([*self._results_files, *sent, *Path().glob("gpuowl*.log")]):
            with suppress(OSError), path.open("rb") as file:
                if os.fstat(file.fileno()).st_size:
                    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                        for match in _EXPONENT.finditer(data):
                            start = data.rfind(b"\n", 0, match.start()) + 1
                            places[int(match[1] or match[2])].append((path, start))
        return places
