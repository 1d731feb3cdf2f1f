"""owl's own savefile, for the kinds of work whose state no other program reads.

OWL CHECKPOINT 1 <CRC-32 of all that follows this line, in 8 hex digits>
{"kind": ..., "exponent": ..., "fields": {name: value, ...}, "residues": [name, ...]}
each residue, little-endian in ceil(p/8) bytes"""

import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from gmpy2 import mpz

from owl.arithmetic import binary
from owl.storage.series import SavefileError, Series, State

VERSION = 1
MAX_RESIDUES = 16
_MAX_LINE_LENGTH = 2**20
_MAX_NUMBER = 2**128


class Checkpoints(Series[State]):
    """Stores a dataclass, in files that are numbered in the order in which they were written.

    Each mpz field is stored as a residue, and must lie in [0, 2^p). The other fields are stored as JSON: lists come
    back as tuples, and numbers must lie in [0, 2^128). A field that is added later needs a default. A file loads only
    if each field has its declared type and `is_possible` accepts the state."""

    def __init__(
        self,
        folder: Path,
        exponent: int,
        kind: str,
        state_type: type[State],
        is_possible: Callable[[State], bool] = lambda state: True,
    ) -> None:
        super().__init__(folder, exponent, suffix=kind)
        self._state_type, self._is_possible = state_type, is_possible
        self._size = binary.residue_size(exponent)

    def save(self, state: State) -> None:
        residues = {name: value for name, value in vars(state).items() if isinstance(value, mpz)}
        fields = {name: value for name, value in vars(state).items() if name not in residues}
        contents = {"kind": self._suffix, "exponent": self.exponent, "fields": fields, "residues": list(residues)}
        parts = [f"{json.dumps(contents)}\n".encode(), *(binary.to_bytes(r, self._size) for r in residues.values())]
        header = f"OWL CHECKPOINT {VERSION} {_crc(parts):08x}\n"
        self._write(max(self._numbered().values(), default=0) + 1, header.encode(), *parts)

    def _read(self, path: Path) -> State:
        with path.open("rb") as file:
            header, line = file.readline(_MAX_LINE_LENGTH), file.readline(_MAX_LINE_LENGTH)
            if not (match := re.fullmatch(rb"OWL CHECKPOINT %d ([0-9a-f]{8})\n" % VERSION, header)):
                raise SavefileError("its header is damaged or of an unknown version" if header else "it is empty")
            size = path.stat().st_size - file.tell()
            if size > MAX_RESIDUES * self._size:
                raise SavefileError("it is too long")
            body = file.read(size)
        if int(match[1], 16) != _crc([line, body]):
            raise SavefileError("its CRC is wrong")
        try:
            state = self._unpack(json.loads(line), body)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise SavefileError("it does not hold the fields that this version of owl needs") from None
        if not self._is_possible(state):
            raise SavefileError("no work can go on from the state that it holds")
        return state

    def _unpack(self, contents: dict[str, Any], body: bytes) -> State:
        if (contents["kind"], contents["exponent"]) != (self._suffix, self.exponent):
            raise SavefileError(f"it belongs to the {contents['kind']!r:.40} work on {contents['exponent']!r:.40}")
        parts = (body[start : start + self._size] for start in range(0, len(body), self._size))
        residues = {name: binary.from_bytes(part) for name, part in zip(contents["residues"], parts, strict=True)}
        if len(body) % self._size or any(residue.bit_length() > self.exponent for residue in residues.values()):
            raise SavefileError("a residue in it has the wrong length")
        state = self._state_type(
            **{name: _lists_to_tuples(value) for name, value in contents["fields"].items()}, **residues
        )
        for name, kind in get_type_hints(self._state_type).items():
            if not _has_type(getattr(state, name), kind):
                raise SavefileError(f"its field {name} is of the wrong type or size")
        return state


def _has_type(value: Any, kind: Any) -> bool:
    """Return True if the value fits the type annotation `kind`, and its numbers are in range."""
    if isinstance(kind, UnionType):
        return any(_has_type(value, member) for member in get_args(kind))
    if get_origin(kind) is tuple:  # of any length
        return isinstance(value, tuple) and all(_has_type(item, get_args(kind)[0]) for item in value)
    if kind in (int, float):
        return type(value) in (int, kind) and 0 <= value < _MAX_NUMBER
    return isinstance(value, kind)


def _crc(parts: list[bytes]) -> int:
    crc = 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def _lists_to_tuples(value: object) -> object:
    return tuple(map(_lists_to_tuples, value)) if isinstance(value, list) else value
