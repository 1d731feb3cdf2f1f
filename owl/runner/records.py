"""The files that hold the records, one for each exponent: `owl-records/<p>.json`.

    OWL RECORDS 1 <CRC-32 of all that follows this line, in 8 hex digits>
    [{"kind": "PRP", "work": {...}, "status": "closed", ...}, ...]

The empty file `<p>.pending` beside it says that a record has steps left, so that a start need not read them all."""

import json
import logging
import re
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from owl.errors import OwlError
from owl.gimps.assignments import KIND_NAMES, kind_of
from owl.storage import durable
from owl.tasks.record import Record, Status

FOLDER = Path("owl-records")
VERSION = 1
_HEADER = re.compile(rb"OWL RECORDS ([0-9]{1,9}) ([0-9a-f]{8})")
_PENDING = Status.FINISHED, Status.REPORTED, Status.DROPPED

log = logging.getLogger(__name__)


class Records(list[Record]):
    """The records of one exponent, as its file has them."""

    def __init__(self, exponent: int) -> None:
        self.exponent = exponent
        self.path = FOLDER / f"{exponent}.json"
        self._marker = self.path.with_suffix(".pending")
        self._stored = durable.read(self.path)
        super().__init__(self._parse() if self._stored else [])

    def add(self, **fields: Any) -> Record:
        self.append(record := Record(max((old.number for old in self), default=0) + 1, **fields))
        return record

    def save(self) -> None:
        """Write the file, unless nothing has changed."""
        is_pending = any(record.status in _PENDING for record in self)
        if is_pending and not self._marker.exists():
            FOLDER.mkdir(exist_ok=True)
            self._marker.touch()
        if (content := self._serialized()) != self._stored:
            if content:
                FOLDER.mkdir(exist_ok=True)
                durable.replace(self.path, content)
            else:
                durable.remove(self.path)
            self._stored = content
        if not is_pending and self._marker.exists():
            durable.remove(self._marker)

    def _serialized(self) -> bytes:
        entries = [{"kind": kind_of(record.work), **asdict(record)} for record in self]
        body = f"{json.dumps(entries, indent=1)}\n".encode()
        return b"OWL RECORDS %d %08x\n%s" % (VERSION, zlib.crc32(body), body) if entries else b""

    def _parse(self) -> list[Record]:
        """Return no records if the file is damaged. Its savefiles are then judged like those of another program."""
        line, _, body = self._stored.partition(b"\n")
        header = _HEADER.fullmatch(line)
        if not header or int(header[2], 16) != zlib.crc32(body):
            log.warning(f"{self.path} is damaged, and is passed over")
            return []
        try:
            return [_record(**entry) for entry in json.loads(body)]
        except (ValueError, TypeError, LookupError):
            raise OwlError(f"{self.path} was written by a later version of owl") from None


def pending_exponents() -> list[int]:
    return sorted(int(path.stem) for path in FOLDER.glob("*.pending") if path.stem.isdecimal())


def _record(kind: str, work: dict[str, Any], status: str, **fields: Any) -> Record:
    assignment_type = {name: cls for cls, name in KIND_NAMES.items()}[kind]
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in work.items()}
    return Record(work=assignment_type(**values), status=Status(status), **fields)
