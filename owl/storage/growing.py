"""Reads a file that others append lines to, without reading again what it has read."""

import os
from pathlib import Path

from owl.storage import lines

_OVERLAP_BYTES = 4096  # read again, to tell an append from a rewrite


class RewrittenError(Exception):
    """The file has changed in another way than by an append."""


class GrowingFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: os.stat_result | None = None
        self._end = b""  # the last bytes that were read
        self._size = 0  # of all that was read
        self._unterminated = b""

    def new_lines(self) -> list[bytes]:
        """Return the lines that were added since the last call, or raise RewrittenError. A missing file is empty.

        A last line that has no line end yet comes again when the file has grown."""
        try:
            if self._seen and _version(self._path.stat()) == _version(self._seen):
                return []
            with self._path.open("rb") as file:
                now = os.fstat(file.fileno())
                file.seek(self._size - len(self._end))
                data = file.read()
        except FileNotFoundError:
            if self._size:
                raise RewrittenError from None
            return []
        has_grown = self._seen and os.path.samestat(now, self._seen) and now.st_size > self._seen.st_size
        if self._size and not (has_grown and data.startswith(self._end)):
            raise RewrittenError
        added = data[len(self._end) :]
        text = self._unterminated + added
        self._seen, self._end, self._size = now, data[-_OVERLAP_BYTES:], self._size + len(added)
        self._unterminated = lines.unterminated(text)
        return text.splitlines()


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
