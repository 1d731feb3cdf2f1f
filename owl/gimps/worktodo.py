"""The queue of work. Other programs edit it while owl runs, so each use locks it and reads it afresh.
Lines are kept as bytes, and so those of others survive whatever their encoding or line end."""

import codecs
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from owl.errors import OwlError
from owl.gimps import assignments, durable
from owl.gimps.assignments import PrpAssignment
from owl.gimps.locks import locked
from owl.stop import Stop

_SHOWN_LENGTH = 100

log = logging.getLogger(__name__)


class Worktodo:
    def __init__(self, path: Path, stop: Stop) -> None:
        self.path = path
        self.skipped_any = False
        self._stop = stop
        self._refused_additions = b""
        self._meanings: dict[bytes, PrpAssignment | None] = {}  # of the lines last read, so that each is named once

    def first(self) -> PrpAssignment | None:
        """The first assignment that owl can run. Its line stays in the file."""
        with locked(self.path, self._stop):
            self._take_in_additions()
            return next((assignment for _, assignment in self._read() if assignment), None)

    @contextmanager
    def finishing(self, begun: PrpAssignment) -> Iterator[PrpAssignment]:
        """Gives the assignment as its line now reads, for AutoPrimeNet may have changed the ID.
        The line goes once the block has ended without an exception."""
        with locked(self.path, self._stop):
            lines = self._read()
            alike = [(i, found) for i, (_, found) in enumerate(lines) if found and found.number == begun.number]
            index, current = min(alike, key=lambda entry: entry[1].aid != begun.aid, default=(None, begun))
            yield current
            if index is not None:
                del lines[index]
                durable.replace(self.path, *(line for line, _ in lines))

    def _take_in_additions(self) -> None:
        additions = self.path.with_suffix(".add")
        if additions.exists():
            with locked(additions, self._stop):
                old, new = durable.read(self.path), durable.read(additions).removeprefix(codecs.BOM_UTF8)
                if b"\0" in new:  # it would leave the work file in two encodings
                    if new != self._refused_additions:
                        log.warning(f"Leaving {additions} alone: it seems to be UTF-16; save the file as UTF-8")
                    self._refused_additions, self.skipped_any = new, True
                    return
                new += durable.missing_newline(new)
                if not (b"\n" + old).endswith(b"\n" + new):  # a kill may have come between these two steps
                    durable.replace(self.path, old, durable.missing_newline(old), new)
                additions.unlink(missing_ok=True)
            log.info(f"Moved the lines of {additions} to the end of {self.path}")

    def _read(self) -> list[tuple[bytes, PrpAssignment | None]]:
        lines = durable.read(self.path).splitlines(keepends=True)
        known, self._meanings = self._meanings, {}
        for number, line in enumerate(lines, 1):
            text = line.strip()
            if text not in known:
                known[text] = self._parse(text.decode("utf-8-sig", "replace"), number)
            self._meanings[text] = known[text]
        return [(line, self._meanings[line.strip()]) for line in lines]

    def _parse(self, text: str, number: int) -> PrpAssignment | None:
        try:
            return assignments.parse(text)
        except OwlError as reason:
            shown = "".join(filter(str.isprintable, text[:_SHOWN_LENGTH]))
            log.warning(f"Skipping {self.path} line {number}, {shown}: {reason}")
            self.skipped_any = True
            return None
