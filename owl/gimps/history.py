"""Searches a folder's results files and logs for work that has no record: that of other programs and of owl 0.1.0.

gpuowl, PRPLL and owl all copy each result into their log, so a result is found even if its file has been moved."""

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from owl.gimps import logfiles, resultsfile
from owl.gimps.results import Fields

# Each starts with fixed text, which makes the search fast. In the log, the exponent comes just before that text.
_RESULT = re.compile(rb'"exponent": ?"?([0-9]{1,10})')
_TEST_RUNS = b" test begins", b" loaded: "
_TEST_DROPPED = b" has a new factor, so ", b" needs no test now"
_LOGGED = b" proof of power ", *_TEST_RUNS, *_TEST_DROPPED
_EXPONENT_BEFORE = re.compile(rb" ([0-9]{1,10})(?: (?:PRP|LL|OK)(?: +[0-9]+)?)?$")
_RESIDUE_FOLDER = re.compile(rb" of disk in (.*)[/\\][0-9]+[/\\]proof, where there is room")
_TEST_BEGINS = re.compile(rb" (PRP|LL) test begins")
_MAX_LINE_BYTES = 2**16


class History:
    """Looks up an exponent's lines. It keeps only their offsets, which it finds on first use and when a log rotates."""

    def __init__(self, results_files: list[Path]) -> None:
        self._results_files = results_files
        self._last: tuple[int, list[Fields]] = 0, []
        self._places: dict[int, list[tuple[Path, int]]] | None = None
        self._old_logs: list[Path] = []  # as they were when the offsets were found

    def results(self, exponent: int) -> list[Fields]:
        """Return the exponent's results, except those of a test that owl's log shows to have begun again since."""
        if self._last[0] != exponent:
            found: dict[bytes, Fields] = {}
            logged: list[bytes] = []
            for line in self._lines(exponent):
                text = line[max(line.find(b"{"), 0) :]
                if begun := _TEST_BEGINS.search(line):
                    for earlier in [earlier for earlier in logged if b'"%s' % begun[1] in earlier]:
                        found.pop(earlier, None)
                elif (result := found.get(text) or resultsfile.parse(text)) and text.startswith(b"{"):
                    found[text] = result
                    logged += [text] if text != line else []
            self._last = exponent, [result for result in found.values() if str(result.get("exponent")) == str(exponent)]
        return self._last[1]

    def has_dropped_test(self, exponent: int) -> bool:
        """Return True if owl's log shows that a factor ended a test of the exponent, and that none has run since."""
        lines = [line for line in self._lines(exponent) if any(words in line for words in _TEST_RUNS + _TEST_DROPPED)]
        return bool(lines) and any(words in lines[-1] for words in _TEST_DROPPED)

    def tmp_dirs(self, exponent: int) -> list[str]:
        """Return each -tmpDir in which owl has said that it keeps the exponent's residues, the latest first."""
        found = filter(None, map(_RESIDUE_FOLDER.search, reversed(self._lines(exponent))))
        return list(dict.fromkeys(match[1].decode(errors="replace") for match in found))

    def _lines(self, exponent: int) -> list[bytes]:
        lines = []
        with logfiles.rotation_lock:
            if (old_logs := logfiles.old_in(Path())) != self._old_logs or self._places is None:
                self._places, self._old_logs = self._scan(), old_logs
            for path, start in self._places.get(exponent, []):
                with suppress(OSError), path.open("rb") as file:
                    file.seek(start)
                    lines.append(file.readline(_MAX_LINE_BYTES).strip())
        return lines

    def _scan(self) -> dict[int, list[tuple[Path, int]]]:
        folders = {Path(), *(path.parent for path in self._results_files)}
        sent = [path for folder in folders for path in folder.glob("results*.txt")]
        places = defaultdict(list)
        for path in dict.fromkeys([*self._results_files, *sent, *logfiles.all_in(Path())]):
            with suppress(OSError), path.open("rb") as file:
                if os.fstat(file.fileno()).st_size:
                    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                        for start, exponent in sorted(_lines_with_exponents(data)):
                            places[exponent].append((path, start))
        return places


def _lines_with_exponents(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    """Yield the offset and the exponent of each result, and of each log line that tells how a test began or ended."""
    for match in _RESULT.finditer(data):
        yield data.rfind(b"\n", 0, match.start()) + 1, int(match[1])
    for words in _LOGGED:
        for match in re.finditer(re.escape(words), data):
            start = data.rfind(b"\n", 0, match.start()) + 1
            if before := _EXPONENT_BEFORE.search(data[max(start, match.start() - 40) : match.start()]):
                yield start, int(before[1])
