"""Reads and edits a work file. Other programs edit it while owl runs, so each use locks it and reads it again.

Lines are kept as bytes, so that those which owl does not change keep their encoding and line ends. A long file is also
searched as bytes, and no line is parsed twice."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from owl.errors import OwlError
from owl.gimps import layout, worklines
from owl.gimps.assignments import Assignment, CertAssignment
from owl.stop import Stop, Stopped
from owl.storage import lines, sharedfile, usertext, writers
from owl.storage.locks import locked, sweep

MAX_BYTES = 2**24
_FEW = 20  # up to so many lines, a search for each is faster than a pass over all
_SHOWN_LENGTH = 100
# These bytes make up a tenth of a binary file. NUL and ESC are left out: power cuts and terminals put them into text.
_CONTROLS = bytes({*range(1, 32)} - {*b"\t\n\r\f\x1b"})
_STRAY_CONTROLS = 200
_LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n|$)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Line:
    start: int  # its offset in the file
    text: bytes  # with its line end
    assignment: Assignment

    def __str__(self) -> str:
        return shown(self.text)


class Worktodo:
    def __init__(self, path: Path, stop: Stop) -> None:
        self.path = path
        self.content = b""  # as last read
        self.skipped_any = False
        self.is_fed_by_pool = False  # if so, an empty file does not mean that owl is about to exit
        self._stop = stop
        self._file = sharedfile.SharedFile(path, read, stop)
        self._additions = layout.additions_to(path)
        self._unswept = list(self._additions)
        self._refused_additions: set[str] = set()
        self._parsed: dict[bytes, Assignment | None] = {}  # by the stripped line; may hold lines that have gone
        self._texts: defaultdict[int, set[bytes]] = defaultdict(set)  # the stripped lines of each exponent
        self._certs: set[bytes] = set()
        self._reported: set[bytes] = set()

    def may_have_urgent_lines(self) -> bool:
        """Return False if there is certainly no Cert. This takes no lock."""
        may_gain_lines = self._file.has_old_files() or any(map(Path.exists, self._additions))
        return may_gain_lines or b"cert" in read(self.path).lower()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the file and read it again. All the methods below must be called inside this."""
        with locked(self.path, self._stop):
            self._read()
            yield
            if self._file.has_old_files():
                with suppress(OSError, OwlError, Stopped):  # the caller's change is complete, and the next use retries
                    self._clean_up()

    def lines(self) -> Iterator[Line]:
        """Yield the Cert lines, and then all lines that owl can run, in the file's order. So a Cert comes twice."""
        yield from self.urgent_lines()
        yield from self._runnable(_LINE.finditer(self.content))

    def urgent_lines(self) -> Iterator[Line]:
        """Yield the Cert lines, for which the server waits."""
        return self._lines_among(self._certs)

    def lines_of(self, exponent: int) -> Iterator[Line]:
        return self._lines_among(self._texts.get(exponent, set()))

    def rewrite(self, changes: dict[Line, bytes]) -> None:
        """Replace each of the lines with its new text, which is empty to delete it."""
        parts: list[bytes | memoryview] = []
        old, end = memoryview(self.content), 0
        for line in sorted(changes, key=_start):
            parts += [old[end : line.start], changes[line]]
            end = line.start + len(line.text)
        if changes:
            self.write(b"".join([*parts, old[end:]]))
        for text in b"\n".join(filter(None, changes.values())).splitlines():
            self._parse(text.strip())
        certs = self._certs.intersection(line.text.strip() for line in changes)
        self._certs -= {text for text in certs if text not in self.content}

    def append(self, text: bytes) -> None:
        self.write(lines.append(self.content, text))
        self._index()

    def write(self, content: bytes) -> None:
        """Replace the content, keeping what other programs have changed since it was read. Older `Line`s go stale."""
        self.content = self._file.replace(self.content, content)
        if self.content != content:
            self._index()

    def skip(self, start: int, text: bytes, reason: object) -> None:
        """Log that a line is skipped, unless that has been logged already."""
        if text.strip() not in self._reported:
            self._report_skipped(self._number_at(start), text.strip(), reason)

    def take_in_additions(self) -> None:
        """Move the lines of worktodo.add, and of its variants, to the end of the file."""
        while self._unswept:  # a lock that a kill left on a file that has gone would hold up AutoPrimeNet for ever
            sweep(self._unswept.pop(), self._stop)
        for additions in filter(Path.exists, self._additions):
            with locked(additions, self._stop):
                self._take_in(additions)

    def _take_in(self, additions: Path) -> None:
        if (sharedfile.OPEN_FILES_ARE_LOCKED and writers.is_open(additions)) or not self._can_add(additions):
            return
        new = self._file.complete_lines(additions)
        if not new and writers.is_open(additions):  # leave the file in place until it has a whole line
            return
        # owl 0.1.0 appended the lines and then deleted the file, and may have been killed in between.
        has_arrived = (b"\n" + self.content).endswith(b"\n" + lines.append(b"", new))
        self._file.take(additions, seen=new if has_arrived else b"")
        self._read()
        if new:
            log.info(f"Moved the lines of {additions} to the end of {self.path}")

    def _clean_up(self) -> None:
        """Merge what other programs wrote during a rewrite, and delete the old files that they have closed."""
        if not (self.is_fed_by_pool or next(self.lines(), None)):  # owl may exit now, and should leave nothing behind
            self._file.wait_out_grace()
        self._read()
        self._file.delete_old_files()

    def _can_add(self, additions: Path) -> bool:
        """Return True if the file is text and fits. Otherwise log the reason, once."""
        try:
            new = usertext.read(additions, MAX_BYTES - len(self.content) - len(b"\n\n"))
            if b"\0" in new:
                raise OwlError(f"{additions} is not plain text; save the file as UTF-8")
        except OwlError as reason:
            if str(reason) not in self._refused_additions:
                log.warning(f"No lines are added: {reason}")
            self._refused_additions.add(str(reason))
            self.skipped_any = True
            return False
        return True

    def _read(self) -> None:
        if (content := self._file.read()) != self.content:
            controls = len(content) - len(content.translate(None, _CONTROLS))
            if controls > max(_STRAY_CONTROLS, len(content) // 20):  # its stray digits would pass for exponents
                raise OwlError(f"{self.path} is not plain text; save the file as UTF-8")
            self.content = content
            self._index()

    def _index(self) -> None:
        """Parse the new lines, logging at once those that cannot be run, and forget the lines that have gone."""
        texts = [*map(bytes.strip, self.content.splitlines())]
        present = set(texts)
        for gone in self._parsed.keys() - present:
            if assignment := self._parsed.pop(gone):
                self._texts[assignment.exponent].discard(gone)
                if not self._texts[assignment.exponent]:
                    del self._texts[assignment.exponent]
        self._reported &= present
        self._certs = {text for text in present if isinstance(self._parsed.get(text), CertAssignment)}
        for number, text in enumerate(texts, 1):
            if text not in self._parsed:
                try:
                    for note in self._parse(text):
                        log.info(f"{self.path} line {number}, {shown(text)}: {note}")
                except OwlError as reason:
                    self._parsed[text] = None
                    self._report_skipped(number, text, reason)

    def _parse(self, text: bytes) -> list[str]:
        """Parse the line and index it. Return the parser's notes on it."""
        notes: list[str] = []
        self._parsed[text] = assignment = worklines.parse(usertext.plain(text), notes.append)
        if assignment:
            self._texts[assignment.exponent].add(text)
        if isinstance(assignment, CertAssignment):
            self._certs.add(text)
        return notes

    def _report_skipped(self, number: int, text: bytes, reason: object) -> None:
        self.skipped_any = True
        self._reported.add(text)
        log.warning(f"Skipping {self.path} line {number}, {shown(text)}: {reason}")

    def _runnable(self, matches: Iterable[re.Match[bytes]]) -> Iterator[Line]:
        for match in matches:
            if assignment := self._parsed.get(match[0].strip()):
                yield Line(match.start(), match[0], assignment)

    def _lines_among(self, texts: set[bytes]) -> Iterator[Line]:
        found: Iterable[Line] = self._runnable(_LINE.finditer(self.content))
        if len(texts) <= _FEW:
            found = sorted({line for text in texts for line in self._lines_with(text)}, key=_start)
        return (line for line in found if line.text.strip() in texts)

    def _lines_with(self, word: bytes) -> Iterator[Line]:
        content, end = self.content, 0
        while (place := content.find(word, end)) >= 0:
            start = max(end, content.rfind(b"\n", end, place) + 1, content.rfind(b"\r", end, place) + 1)
            match = _LINE.match(content, start)
            assert match
            end = match.end()
            yield from self._runnable([match])

    def _number_at(self, start: int) -> int:
        """Return the number of the line that begins at this offset."""
        lf, cr, crlf = (self.content.count(end, 0, start) for end in (b"\n", b"\r", b"\r\n"))
        return 1 + lf + cr - crlf


def read(path: Path) -> bytes:
    return usertext.read(path, MAX_BYTES)


def shown(text: bytes) -> str:
    """Return a line as the log shows it: printable, and of limited length."""
    return usertext.printable(usertext.plain(text.strip())[:_SHOWN_LENGTH].replace("\xa0", " "))


def _start(line: Line) -> int:
    return line.start
