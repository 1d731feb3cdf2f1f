"""The files that hold the records, one for each exponent, `owl-records/<p>.json`, and one for each range.

    OWL RECORDS 1 <CRC-32 of all that follows this line, in 8 hex digits>
    [{"kind": "PRP", "work": {...}, "status": "closed", ...}, ...]

`<p>.copy` has the same content, and is used if that file is damaged, but not if the user has deleted it. The empty file
`<p>.pending` says that a record has steps left, so that a start need not read them all."""

import json
import logging
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from owl.errors import OwlError
from owl.gimps.assignments import KIND_NAMES, kind_of
from owl.storage import durable
from owl.tasks.record import Record, Status

FOLDER = Path("owl-records")
VERSION = 1
_HEADER = re.compile(rb"OWL RECORDS ([0-9]{1,9}) ([0-9a-f]{8})")
_PENDING = Status.FINISHED, Status.REPORTED, Status.DROPPED
_TYPES = {name: assignment_type for assignment_type, name in KIND_NAMES.items()}

T = TypeVar("T")
log = logging.getLogger(__name__)


class RecordFile:
    """A list of JSON objects in `<name>.json`, with its copy and its marker."""

    def __init__(self, name: str) -> None:
        self.path, self._copy, self._marker = (FOLDER / f"{name}.{end}" for end in ("json", "copy", "pending"))
        self._stored = {path: durable.read(path) for path in (self.path, self._copy)}

    def parse(self, convert: Callable[..., T]) -> list[T]:
        """Return `convert(**entry)` for each entry of the first file that is whole, or nothing if neither is."""
        is_of_later_version = False
        for path, content in self._stored.items() if self.path.exists() else ():
            line, _, body = content.partition(b"\n")
            if (header := _HEADER.fullmatch(line)) and int(header[1]) != VERSION:
                is_of_later_version = True
            elif header and int(header[2], 16) == zlib.crc32(body):
                try:
                    return [convert(**entry) for entry in json.loads(body)]
                except (ValueError, TypeError, LookupError):
                    is_of_later_version = True
            elif path.exists():
                log.warning(f"{path} is damaged, and is passed over")
        if is_of_later_version:
            raise OwlError(f"{self.path} was written by a later version of owl")
        return []

    def save(self, entries: list[dict[str, Any]], is_pending: bool) -> None:
        """Write each of the two files, unless it has the right content already. Without entries, delete them."""
        if is_pending and not self._marker.exists():
            FOLDER.mkdir(exist_ok=True)
            durable.write(self._marker, sync=False)
        body = "[{}]\n".format(",\n".join(map(json.dumps, entries))).encode()
        content = b"OWL RECORDS %d %08x\n%s" % (VERSION, zlib.crc32(body), body) if entries else b""
        for path in (self.path, self._copy) if content else (self._copy, self.path):
            if content and content != self._stored[path]:
                FOLDER.mkdir(exist_ok=True)
                durable.replace(path, content)
            elif not content and path.exists():
                durable.remove(path)
            self._stored[path] = content
        if not is_pending and self._marker.exists():
            durable.remove(self._marker)


class Records(list[Record]):
    """The records of one exponent, as its file has them.

    If that and its copy are damaged there are none, and the savefiles are judged like those of another program."""

    def __init__(self, exponent: int) -> None:
        self.exponent, self._file = exponent, RecordFile(str(exponent))
        self.path = self._file.path
        super().__init__(self._file.parse(_record))

    def add(self, **fields: Any) -> Record:
        self.append(record := Record(max((old.number for old in self), default=0) + 1, **fields))
        return record

    def save(self) -> None:
        entries = [{"kind": kind_of(record.work), **vars(record), "work": vars(record.work)} for record in self]
        self._file.save(entries, any(record.status in _PENDING for record in self))


def pending_names() -> list[str]:
    """Return the names of the files in which a record has steps left."""
    return sorted(path.stem for path in FOLDER.glob("*.pending"))


def pending_exponents() -> list[int]:
    return sorted(int(name) for name in pending_names() if name.isdecimal())


def remove_temporary_files() -> None:
    """Delete the files that a killed owl was writing."""
    for path in FOLDER.glob(f"*{durable.TEMP_SUFFIX}"):
        durable.remove(path)


def _record(kind: str, work: dict[str, Any], status: str, **fields: Any) -> Record:
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in work.items()}
    return Record(work=_TYPES[kind](**values), status=Status(status), **fields)
