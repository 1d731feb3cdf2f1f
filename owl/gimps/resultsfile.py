"""A results file: one JSON object a line, and each result once, though a kill may have a task end twice."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from owl.errors import OwlError
from owl.gimps.assignments import CertAssignment
from owl.gimps.results import PROGRAM, Fields, to_line
from owl.stop import Stop
from owl.storage import durable
from owl.storage.locks import locked

_TASK = "exponent", "worktype", "status", "known-factors", "squarings", "bitlo", "bithi", "rangecomplete"
_OUTCOME = *_TASK, "res64", "residue-type", "sha3-hash", "b1", "b2", "b2-start", "b2-end", "factors"
_ANY_ID = "any"
_TAIL_BYTES = 2**16
_MAX_LINE_BYTES = 2**20


class ResultsFile:
    """Reads each line once, and remembers a few short digests of it, each with the highest power of a proof."""

    def __init__(self, path: Path, stop: Stop) -> None:
        self.path = path
        self._stop = stop
        self._digests: dict[bytes, int] = {}
        self._last_line, self._last_start = b"", 0

    def require_writable(self) -> None:
        """Find out now, and not after days of work."""
        path = self.path
        folder_is_open = path.parent.is_dir() and os.access(path.parent, os.W_OK)
        if not folder_is_open or (path.exists() and not (path.is_file() and os.access(path, os.W_OK))):
            raise OwlError(f"results cannot be written to {path.absolute()}")

    def append_once(self, fields: Fields) -> bool:
        """Returns whether the result was new, or had a better proof. A worse one comes of damage after a kill."""
        with locked(self.path, self._stop):
            self._catch_up()
            if self._has(fields, _OUTCOME):
                return False
            durable.append(self.path, durable.missing_newline(self._last_line) + to_line(fields).encode() + b"\n")
            return True

    def answers(self, cert: CertAssignment) -> bool:
        self._catch_up()
        fields = {"exponent": cert.exponent, "worktype": "Cert", "squarings": cert.squarings, "aid": cert.aid}
        return self._has(fields, _TASK)

    def has_level(self, exponent: int, bit_lo: int, bit_hi: int, status: str) -> bool:
        self._catch_up()
        fields = {"exponent": exponent, "worktype": "TF", "status": status, "bitlo": bit_lo, "bithi": bit_hi}
        return self._has(fields | {"rangecomplete": True}, _TASK)

    def _has(self, fields: Fields, names: tuple[str, ...]) -> bool:
        """A second assignment ID makes a second result. A first one does not: AutoPrimeNet adds those at any time."""
        ids = [fields["aid"], None] if fields.get("aid") else [_ANY_ID]
        return any(self._digests.get(_digest(fields, names, aid), -1) >= _power(fields) for aid in ids)

    def _catch_up(self) -> None:
        """Reads on from the last line read, or from the top if that is no longer where it was."""
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            self._forget()
            return
        with file:
            file.seek(self._last_start)
            if file.read(len(self._last_line)) != self._last_line:
                self._forget()
            start = file.seek(self._last_start)
            while line := file.readline(_MAX_LINE_BYTES):
                self._last_line, self._last_start = line, start
                start += len(line)
                if PROGRAM.encode() in line and (fields := _read(line)):
                    self._remember(fields)

    def _remember(self, fields: Fields) -> None:
        with suppress(LookupError, TypeError, RecursionError):
            if fields["program"]["name"] == PROGRAM:
                views = (_OUTCOME, _TASK) if fields["worktype"] in ("Cert", "TF") else (_OUTCOME,)
                for digest in (_digest(fields, names, aid) for names in views for aid in (fields.get("aid"), _ANY_ID)):
                    self._digests[digest] = max(self._digests.get(digest, 0), _power(fields))

    def _forget(self) -> None:
        self._digests.clear()
        self._last_line, self._last_start = b"", 0


def newest(path: Path) -> list[Fields]:
    """The results near the end of the file, read without its lock."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return [fields for line in file if (fields := _read(line))]


def _read(line: bytes) -> Fields | None:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def _power(fields: Fields) -> int:
    match fields:
        case {"proof": {"power": int(power)}}:
            return power
    return 0


def _digest(fields: Fields, names: tuple[str, ...], aid: object) -> bytes:
    return hashlib.blake2b(repr([*map(fields.get, names), aid]).encode(), digest_size=12).digest()
