"""PRP savefiles under `<p>/` and LL savefiles under `ll-<p>/`. owl writes PRPLL's version 13, and reads older ones."""

import hashlib
import re
import struct
import sys
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, ClassVar

from gmpy2 import mpz

from owl.arithmetic import binary
from owl.gimps.logs import LoggedIterations
from owl.storage.checkpoints import Checkpoints
from owl.storage.series import SavefileError as SavefileError
from owl.storage.series import Series, State

MAX_BLOCK = 100_000
_MAX_HEADER_LENGTH = 256

_HEX = "[0-9a-fA-F]{1,16}"
_OLD_PRP = rf"(?P<p>\d+) (?P<k>\d+) (?P<block>\d+) (?P<res64>{_HEX})"
_VERSION_13 = r"(?P<crc_in_body>13) N=1\*2\^(?P<p>\d+)-1 k=(?P<k>\d+)"
_TIME = r"time=(?P<seconds>\d+\.?\d*)"

Fields = dict[str, str]  # of a header, by the names of its pattern's groups


@dataclass(frozen=True)
class PrpState:
    """A test after k squarings. With x[k] = 3^(2^k), only the Gerbicz product is kept: x[k] follows from it."""

    exponent: int
    k: int  # a multiple of block
    block: int
    check: mpz = field(repr=False)  # x[0] x[block] ... x[k - block]
    res64: int  # of x[k]
    errors: int = 0  # failed checks so far
    seconds: float = 0.0  # spent so far, over all runs


@dataclass(frozen=True)
class LlState:
    exponent: int
    k: int
    residue: mpz = field(repr=False)  # s[k]
    seconds: float = 0.0


@dataclass(frozen=True)
class Header:
    """The progress that a savefile's first line shows."""

    k: int
    seconds: float
    errors: int


def words_size(exponent: int) -> int:
    """Return the bytes that a residue takes as whole 32-bit words."""
    return (exponent + 31) // 32 * 4


def crc_and_words(residue: mpz, exponent: int) -> tuple[bytes, bytes]:
    words = binary.to_bytes(residue, words_size(exponent))
    return crc_of(words), words


def crc_of(words: bytes | memoryview) -> bytes:
    return zlib.crc32(words).to_bytes(4, "little")


def to_residue(data: bytes | memoryview, exponent: int) -> mpz:
    """Return the little-endian number, or raise SavefileError unless it lies between 0 and 2^p - 1."""
    residue = binary.from_bytes(data)
    if residue == 0 or residue.bit_length() > exponent or residue.bit_scan0() == exponent:
        raise SavefileError("its residue is zero or too large")
    return residue


class _Savefiles(Series[State]):
    """Files with a line of text and then one residue, numbered by k.

    No checksum covers a header's k, so it is compared with the number in the file's name. Some files of other programs
    have no such number, and for those it is compared with the log."""

    _HEADERS: ClassVar[tuple[str, ...]]
    _LOG_MARK: ClassVar[str]
    _unnumbered: list[Path]

    def newest_first(self) -> list[Path]:
        ks = self._numbered()
        for path in filter(Path.exists, self._unnumbered):
            # A file with a damaged header may be the newest, so it comes first, and the log says why it is passed over.
            ks[path] = int(fields["k"]) if (fields := self._fields_of(path)) else sys.maxsize
        return sorted(ks, key=lambda path: -ks[path])

    def read_header(self) -> Header | None:
        """Return the progress that the headers show, without reading a residue.

        That is the newest header whose k a file name or the log confirms, or else the oldest that may be right."""
        oldest = None
        for path in self.newest_first():
            if not (fields := self._fields_of(path)) or self._objection(path, fields):
                continue
            oldest = _header(fields)
            if path not in self._unnumbered or self._log.confirms(oldest.k, int(fields.get("res64", "0"), 16)):
                break
        return oldest

    @cached_property
    def _log(self) -> LoggedIterations:
        return LoggedIterations(self.folder.parent, self.exponent, self._LOG_MARK)

    def _fields_of(self, path: Path) -> Fields | None:
        try:
            with path.open("rb") as file:
                return self._read_fields(file)
        except (OSError, SavefileError):
            return None

    def _read_fields(self, file: BinaryIO) -> Fields:
        line = file.readline(_MAX_HEADER_LENGTH)
        for form in self._HEADERS:
            if match := re.fullmatch(rf"OWL {form}\n", line.decode("ascii", "replace")):
                return match.groupdict()
        raise SavefileError("its header is damaged or of an unknown version" if line else "it is empty")

    def _objection(self, path: Path, fields: Fields) -> str | None:
        """Return why the header cannot be right, or None."""
        k = int(fields["k"])
        if int(fields["p"]) != self.exponent:
            return f"it belongs to the exponent {fields['p']}"
        if (named := self._number_of(path)) not in (None, k):
            return f"its header says iteration {k}, and its name {named}"
        if k >= self.exponent:
            return f"no test can go on from iteration {k}"
        if path in self._unnumbered and "res64" in fields:
            contradiction = self._log.contradiction(k, int(fields["res64"], 16))
            return contradiction and f"its header says iteration {k}, but {contradiction}"
        return None

    def _read_parts(self, path: Path) -> tuple[Fields, bytes]:
        """Return the header's fields and the bytes of the residue."""
        with path.open("rb") as file:
            fields = self._read_fields(file)
            crc = int.from_bytes(file.read(4), "little") if "crc_in_body" in fields else fields.get("crc")
            words = file.read(words_size(self.exponent))
        if reason := self._objection(path, fields):
            raise SavefileError(reason)
        if len(words) < words_size(self.exponent):
            raise SavefileError("it is cut short")
        if crc is not None and int(crc) != zlib.crc32(words):
            raise SavefileError("its CRC is wrong")
        return fields, words


def _header(fields: Fields) -> Header:
    return Header(int(fields["k"]), float(fields.get("seconds", 0)), int(fields.get("errors", 0)))


class Savefiles(_Savefiles[PrpState]):
    """A PRP test's savefiles. The caller must check a loaded state's res64, and its k unless that `is_certain`."""

    _LOG_MARK = "OK"
    _HEADERS = (
        rf"PRP 9 {_OLD_PRP}",
        rf"PRP 10 {_OLD_PRP} (?P<errors>\d+)",
        rf"PRP 11 {_OLD_PRP} (?P<errors>\d+)( \S+){{5}}",
        rf"PRP 12 {_OLD_PRP} (?P<errors>\d+) (?P<crc>\d+)",
        rf"PRP {_VERSION_13} block=(?P<block>\d+) res64=(?P<res64>{_HEX}) err=(?P<errors>\d+) {_TIME}",
    )

    def __init__(self, folder: Path, exponent: int) -> None:
        super().__init__(folder, exponent, "prp")
        self._unnumbered = [
            *(folder / f"{exponent}{ending}" for ending in ("-unverified.prp", ".owl", "-old.owl")),
            *(folder.parent / f"{exponent}{ending}" for ending in (".owl", "-old.owl", "-prev.owl")),  # gpuowl 6.7
        ]

    def is_certain(self, state: PrpState) -> bool:
        """Return True if a numbered file or the log has the state's res64 at the same k."""
        fields = self._fields_of(self.path(state.k)) or {"k": "-1"}
        is_numbered = int(fields["k"]) == state.k and int(fields["res64"], 16) == state.res64
        return is_numbered or self._log.confirms(state.k, state.res64)

    def save(self, state: PrpState) -> None:
        header = (
            f"OWL PRP 13 N=1*2^{state.exponent}-1 k={state.k} block={state.block} res64={state.res64:016x}"
            f" err={state.errors} time={state.seconds:.6f}\n"
        )
        self._write(state.k, header.encode(), *crc_and_words(state.check, state.exponent))

    def _read(self, path: Path) -> PrpState:
        fields, words = self._read_parts(path)
        p, at, block = self.exponent, _header(fields), int(fields["block"])
        if not 2 <= block <= MAX_BLOCK or at.k % block:
            raise SavefileError(f"no test can go on from iteration {at.k} with block {block}")
        return PrpState(p, at.k, block, to_residue(words, p), int(fields["res64"], 16), at.errors, at.seconds)


class LlSavefiles(_Savefiles[LlState]):
    """An LL test's savefiles. gpuowl's have no number in their names, but their hash covers k."""

    _LOG_MARK = "LL"
    _HEADERS = (
        rf"LL 1 (?P<p>\d+) (?P<k>\d+) 0 (?P<hash>{_HEX})",
        r"LL 1 E=(?P<p>\d+) k=(?P<k>\d+) CRC=(?P<crc>\d+)",
        rf"LL {_VERSION_13} {_TIME}",
    )

    def __init__(self, folder: Path, exponent: int) -> None:
        super().__init__(folder, exponent, "ll")
        self._unnumbered = [folder.parent / str(exponent) / f"{exponent}{age}.ll.owl" for age in ("", "-old")]

    def save(self, state: LlState) -> None:
        header = f"OWL LL 13 N=1*2^{state.exponent}-1 k={state.k} time={state.seconds:.6f}\n"
        self._write(state.k, header.encode(), *crc_and_words(state.residue, state.exponent))

    def _read(self, path: Path) -> LlState:
        fields, words = self._read_parts(path)
        p, at = self.exponent, _header(fields)
        if at.k >= p - 2:
            raise SavefileError(f"no test can go on from iteration {at.k}")
        if "hash" in fields:
            digest = hashlib.blake2b(struct.pack("<II", p, at.k) + words, digest_size=8).digest()
            if int.from_bytes(digest, "little") != int(fields["hash"], 16):
                raise SavefileError("its hash is wrong")
        elif path in self._unnumbered and not self._log.confirms(at.k, int.from_bytes(words[:8], "little")):
            raise SavefileError(f"nothing confirms its iteration {at.k}; if that is right, rename it {self.path(at.k)}")
        return LlState(p, at.k, to_residue(words, p), at.seconds)


def prp_checkpoints(folder: Path, exponent: int, kind: str) -> Checkpoints[PrpState]:
    """Return the checkpoints of squarings other than a PRP test's, such as a Cert's.

    One that was made from another start value does not reproduce its res64, and so is passed over."""

    def is_possible(state: PrpState) -> bool:
        is_at_a_block = 2 <= state.block <= MAX_BLOCK and not state.k % state.block
        return is_at_a_block and state.exponent == exponent and 0 < state.check.bit_count() < exponent

    return Checkpoints(folder, exponent, kind, PrpState, is_possible)
