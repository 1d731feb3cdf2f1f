"""A work file. Other programs edit it while owl runs, so each use locks it and reads it afresh.

Lines are kept as bytes, and so those of others survive whatever their code page or line end. A long file is searched as
bytes too, and no line is parsed twice."""

import codecs
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from owl.errors import OwlError
from owl.gimps import layout, worklines
from owl.gimps.assignments import Assignment, CertAssignment, is_same_work
from owl.stop import Stop
from owl.storage import durable, usertext
from owl.storage.locks import locked

MAX_BYTES = 2**24
_FEW = 20  # so many lines are sooner found by a search for each than by a look at every line
_SHOWN_LENGTH = 100
# A tenth of a compressed or random file is these. Not so the zeros that a power cut leaves, or a terminal's colours.
_CONTROLS = bytes({*range(1, 32)} - {*b"\t\n\r\f\x1b"})
_STRAY_CONTROLS = 200
_LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n|$)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Line:
    start: int
    text: bytes  # with its line end
    assignment: Assignment

    def __str__(self) -> str:
        return shown(self.text)


class Worktodo:
    def __init__(self, path: Path, stop: Stop) -> None:
        self.path = path
        self.content = b""  # as last read
        self.skipped_any = False
        self._stop = stop
        self._additions = layout.additions_to(path)
        self._refused_additions: set[str] = set()
        self._meanings: dict[bytes, Assignment | None] = {}  # of every line, stripped, and of some that have gone
        self._texts: defaultdict[int, set[bytes]] = defaultdict(set)  # of each exponent
        self._certs: set[bytes] = set()
        self._named: set[bytes] = set()

    def may_have_certs(self) -> bool:
        return any(map(Path.exists, self._additions)) or b"cert" in read(self.path).lower()

    @contextmanager
    def held(self) -> Iterator[None]:
        """The methods below need this."""
        with locked(self.path, self._stop):
            self._read()
            yield

    def lines(self) -> Iterator[Line]:
        """Those that owl can run, in the order in which it does: Certs first, and again in their place."""
        yield from self.certs()
        yield from self._runnable(_LINE.finditer(self.content))

    def certs(self) -> Iterator[Line]:
        return self._lines_among(self._certs)

    def lines_of(self, exponent: int) -> Iterator[Line]:
        return self._lines_among(self._texts.get(exponent, set()))

    def line_of(self, begun: Assignment) -> Line | None:
        """As it now reads, for AutoPrimeNet may have changed the ID."""
        if unchanged := next((line for line in self.lines_of(begun.exponent) if line.assignment == begun), None):
            return unchanged
        alike = (line for line in self.lines_of(begun.exponent) if is_same_work(line.assignment, begun))
        return min(alike, key=lambda line: line.assignment.aid != begun.aid, default=None)

    def rewrite(self, changes: dict[Line, bytes]) -> None:
        """Puts other text, or none, in the place of some lines."""
        parts: list[bytes | memoryview] = []
        old, end = memoryview(self.content), 0
        for line in sorted(changes, key=_start):
            parts += [old[end : line.start], changes[line]]
            end = line.start + len(line.text)
        if changes:
            self.write(b"".join([*parts, old[end:]]))
        for text in filter(None, changes.values()):
            self._learn(text.strip())
        certs = self._certs.intersection(line.text.strip() for line in changes)
        self._certs -= {text for text in certs if text not in self.content}

    def append(self, text: bytes) -> None:
        self.write(self.content + durable.missing_newline(self.content) + text + durable.missing_newline(text))
        self._survey()

    def write(self, content: bytes) -> None:
        durable.replace(self.path, content)
        self.content = content

    def skip(self, start: int, text: bytes, reason: object) -> None:
        """Names a line that stays unrun, unless that has been done."""
        if text.strip() not in self._named:
            self._name(self._number_at(start), text.strip(), reason)

    def take_in_additions(self) -> None:
        for additions in filter(Path.exists, self._additions):
            with locked(additions, self._stop):
                if (new := self._fit_to_add(additions)) is None:
                    continue
                if not (b"\n" + self.content).endswith(b"\n" + new + durable.missing_newline(new)):
                    self.append(new)  # a kill may come between this step and the next
                durable.remove(additions)
            log.info(f"Moved the lines of {additions} to the end of {self.path}")

    def _fit_to_add(self, additions: Path) -> bytes | None:
        try:
            new = usertext.read(additions, MAX_BYTES - len(self.content) - len(b"\n\n"))
            if b"\0" in new:
                raise OwlError(f"{additions} is not plain text; save the file as UTF-8")
        except OwlError as reason:
            if str(reason) not in self._refused_additions:
                log.warning(f"No lines are added: {reason}")
            self._refused_additions.add(str(reason))
            self.skipped_any = True
            return None
        return new.removeprefix(codecs.BOM_UTF8)

    def _read(self) -> None:
        if (content := read(self.path)) != self.content:
            controls = len(content) - len(content.translate(None, _CONTROLS))
            if controls > max(_STRAY_CONTROLS, len(content) // 20):  # its stray digits would pass for exponents
                raise OwlError(f"{self.path} is not plain text; save the file as UTF-8")
            self.content = content
            self._survey()

    def _survey(self) -> None:
        """Names the lines that cannot be run, long before their turn, and forgets the lines that have gone."""
        texts = [*map(bytes.strip, self.content.splitlines())]
        present = set(texts)
        for gone in self._meanings.keys() - present:
            if assignment := self._meanings.pop(gone):
                self._texts[assignment.exponent].discard(gone)
                if not self._texts[assignment.exponent]:
                    del self._texts[assignment.exponent]
        self._named &= present
        self._certs = {text for text in present if isinstance(self._meanings.get(text), CertAssignment)}
        for number, text in enumerate(texts, 1):
            if text not in self._meanings:
                try:
                    for note in self._learn(text):
                        log.info(f"{self.path} line {number}, {shown(text)}: {note}")
                except OwlError as reason:
                    self._meanings[text] = None
                    self._name(number, text, reason)

    def _learn(self, text: bytes) -> list[str]:
        """Parse the line and index it. Return the parser's notes on it."""
        notes: list[str] = []
        self._meanings[text] = assignment = worklines.parse(usertext.plain(text), notes.append)
        if assignment:
            self._texts[assignment.exponent].add(text)
        if isinstance(assignment, CertAssignment):
            self._certs.add(text)
        return notes

    def _name(self, number: int, text: bytes, reason: object) -> None:
        self.skipped_any = True
        self._named.add(text)
        log.warning(f"Skipping {self.path} line {number}, {shown(text)}: {reason}")

    def _runnable(self, matches: Iterable[re.Match[bytes]]) -> Iterator[Line]:
        for match in matches:
            if assignment := self._meanings.get(match[0].strip()):
                yield Line(match.start(), match[0], assignment)

    def _lines_among(self, texts: set[bytes]) -> Iterator[Line]:
        lines: Iterable[Line] = self._runnable(_LINE.finditer(self.content))
        if len(texts) <= _FEW:
            lines = sorted({line for text in texts for line in self._lines_with(text)}, key=_start)
        return (line for line in lines if line.text.strip() in texts)

    def _lines_with(self, word: bytes) -> Iterator[Line]:
        content, end = self.content, 0
        while (place := content.find(word, end)) >= 0:
            start = max(end, content.rfind(b"\n", end, place) + 1, content.rfind(b"\r", end, place) + 1)
            match = _LINE.match(content, start)
            assert match
            end = match.end()
            yield from self._runnable([match])

    def _number_at(self, start: int) -> int:
        lf, cr, crlf = (self.content.count(end, 0, start) for end in (b"\n", b"\r", b"\r\n"))
        return 1 + lf + cr - crlf


def read(path: Path) -> bytes:
    return usertext.read(path, MAX_BYTES)


def shown(text: bytes) -> str:
    return "".join(filter(str.isprintable, usertext.plain(text.strip())[:_SHOWN_LENGTH].replace("\xa0", " ")))


def _start(line: Line) -> int:
    return line.start
