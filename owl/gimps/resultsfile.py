"""Reads and appends to a results file, one JSON object a line. Other programs may read or move it at any time."""

import io
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from owl.errors import OwlError
from owl.gimps.results import Fields, to_line
from owl.stop import Stop
from owl.storage import durable
from owl.storage.sharedfile import when_closed

_TAIL_BYTES = 2**16


def require_writable(path: Path) -> None:
    """Raise OwlError if results cannot go to this file, so that the user learns of it before days of work."""
    folder_is_open = path.parent.is_dir() and os.access(path.parent, os.W_OK)
    if not folder_is_open or (path.exists() and not (path.is_file() and os.access(path, os.W_OK))):
        raise OwlError(f"results cannot be written to {path.absolute()}")


def append(path: Path, results: Sequence[Fields], ticket: str, stop: Stop) -> None:
    """Append results. The caller holds the file's lock until it has recorded the append, and then calls `drop_link`.

    owl may be killed before it has recorded that, and another program may then move or delete the file. So the file
    first gets a hard link, named after `ticket`, through which `not_arrived` still finds it."""
    while True:
        drop_link(path, ticket, stop)  # first, as Windows deletes no name of a file that is open
        with when_closed(lambda: path.open("a+b", buffering=0), path, stop) as file:
            try:
                os.link(path.resolve(), _link(path, ticket))
            except OSError as error:  # FAT has no links
                if error.errno in durable.NO_ROOM:
                    raise
            durable.sync_folder(_link(path, ticket).parent)
            lines = durable.as_next_lines(file, [to_line(result).encode() for result in results])
            if _is_named(file, path):  # a client that takes no lock may have moved it
                durable.append_to(file, lines)
                return


def not_arrived(path: Path, results: Sequence[Fields], ticket: str) -> list[Fields]:
    """Return the results that `append` has not written, wherever the file has gone since."""
    missing = {to_line(result).encode(): result for result in results}
    for place in _link(path, ticket), path, *path.parent.glob("results*.txt"):
        with suppress(FileNotFoundError), place.open("rb") as file:
            for line in file:
                missing.pop(line[line.find(b"{") : line.rfind(b"}") + 1], None)
    return [*missing.values()]


def drop_link(path: Path, ticket: str, stop: Stop) -> None:
    when_closed(lambda: _link(path, ticket).unlink(missing_ok=True), path, stop)


def newest(path: Path) -> list[Fields]:
    """Return the results near the end of the file, read without its lock."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return [fields for line in file if (fields := parse(line))]


def parse(line: bytes) -> Fields | None:
    """Return the JSON object on a line, or None if there is none."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(line), dict):
            return fields
    return None


def _is_named(file: io.FileIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _link(path: Path, ticket: str) -> Path:
    return path.resolve().with_name(f".owl-{ticket}.link")
