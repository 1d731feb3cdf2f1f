"""PRP savefiles under `<p>/` and LL savefiles under `ll-<p>/`. owl writes PRPLL's version 13, and reads older ones."""

import hashlib
import re
import struct
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, ClassVar

from gmpy2 import mpz

from owl.arithmetic import binary
from owl.storage.checkpoints import Checkpoints
from owl.storage.series import SavefileError as SavefileError
from owl.storage.series import Series, State

MAX_BLOCK = 100_000
_MAX_HEADER_LENGTH = 256

_HEX = "[0-9a-fA-F]{1,16}"
_OLD_PRP = rf"(?P<p>\d+) (?P<k>\d+) (?P<block>\d+) (?P<res64>{_HEX})"
_VERSION_13 = r"(?P<crc_in_body>13) N=1\*2\^(?P<p>\d+)-1 k=(?P<k>\d+)"
_TIME = r"time=(?P<seconds>\d+\.?\d*)"

Header = dict[str, str]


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
class Glance:
    k: int
    seconds: float
    errors: int


def words_size(exponent: int) -> int:
    return (exponent + 31) // 32 * 4


def crc_and_words(residue: mpz, exponent: int) -> tuple[bytes, bytes]:
    words = binary.to_bytes(residue, words_size(exponent))
    return crc_of(words), words


def crc_of(words: bytes) -> bytes:
    return zlib.crc32(words).to_bytes(4, "little")


def to_residue(data: bytes, exponent: int) -> mpz:
    residue = binary.from_bytes(data)
    if residue == 0 or residue.bit_length() > exponent or residue.bit_count() == exponent:
        raise SavefileError("its residue is zero or too large")
    return residue


class _Savefiles(Series[State]):
    """A line of text, then one residue. Files are numbered by k."""

    _HEADERS: ClassVar[tuple[str, ...]]
    _unnumbered: list[Path]  # where other programs leave one

    def newest_first(self) -> list[Path]:
        ks = self._numbered()
        for path in filter(Path.exists, self._unnumbered):
            # A file that does not tell may be the newest, so it comes first and is named.
            ks[path] = glance.k if (glance := self._glance_at(path)) else sys.maxsize
        return sorted(ks, key=lambda path: -ks[path])

    def glance(self) -> Glance | None:
        """What the newest header says. It is quick, for no residue is read."""
        return next(filter(None, map(self._glance_at, self.newest_first())), None)

    def _glance_at(self, path: Path) -> Glance | None:
        try:
            with path.open("rb") as file:
                return _glance(self._read_header(file))
        except (OSError, SavefileError):
            return None

    def _read_header(self, file: BinaryIO) -> Header:
        line = file.readline(_MAX_HEADER_LENGTH)
        for form in self._HEADERS:
            if match := re.fullmatch(rf"OWL {form}\n", line.decode("ascii", "replace")):
                return match.groupdict()
        raise SavefileError("its header is damaged or of an unknown version" if line else "it is empty")

    def _read_parts(self, path: Path) -> tuple[Header, bytes]:
        with path.open("rb") as file:
            header = self._read_header(file)
            crc = int.from_bytes(file.read(4), "little") if "crc_in_body" in header else header.get("crc")
            words = file.read(words_size(self.exponent))
        if int(header["p"]) != self.exponent:
            raise SavefileError(f"it belongs to the exponent {header['p']}")
        if (named := self._number_of(path)) not in (None, int(header["k"])):  # neither CRC nor check covers k
            raise SavefileError(f"its header says iteration {header['k']}, and its name {named}")
        if len(words) < words_size(self.exponent):
            raise SavefileError("it is cut short")
        if crc is not None and int(crc) != zlib.crc32(words):
            raise SavefileError("its CRC is wrong")
        return header, words


def _glance(header: Header) -> Glance:
    return Glance(int(header["k"]), float(header.get("seconds", 0)), int(header.get("errors", 0)))


class Savefiles(_Savefiles[PrpState]):
    """Whoever loads one must still see that its res64 comes out."""

    _HEADERS = (
        rf"PRP 9 {_OLD_PRP}",
        rf"PRP 10 {_OLD_PRP} (?P<errors>\d+)",
        rf"PRP 11 {_OLD_PRP} (?P<errors>\d+)( \S+){{5}}",
        rf"PRP 12 {_OLD_PRP} (?P<errors>\d+) (?P<crc>\d+)",
        rf"PRP {_VERSION_13} block=(?P<block>\d+) res64=(?P<res64>{_HEX}) err=(?P<errors>\d+) {_TIME}",
    )

    def __init__(self, folder: Path, exponent: int) -> None:
        super().__init__(folder, exponent, "prp")
        self._unnumbered = [folder / f"{exponent}{ending}" for ending in ("-unverified.prp", ".owl", "-old.owl")]

    def save(self, state: PrpState) -> None:
        header = (
            f"OWL PRP 13 N=1*2^{state.exponent}-1 k={state.k} block={state.block} res64={state.res64:016x}"
            f" err={state.errors} time={state.seconds:.6f}\n"
        )
        self._write(state.k, header.encode(), *crc_and_words(state.check, state.exponent))

    def _read(self, path: Path) -> PrpState:
        header, words = self._read_parts(path)
        p, at, block = self.exponent, _glance(header), int(header["block"])
        if not 2 <= block <= MAX_BLOCK or at.k % block or at.k >= p:
            raise SavefileError(f"no test can go on from iteration {at.k} with block {block}")
        return PrpState(p, at.k, block, to_residue(words, p), int(header["res64"], 16), at.errors, at.seconds)


class LlSavefiles(_Savefiles[LlState]):
    _HEADERS = (
        rf"LL 1 (?P<p>\d+) (?P<k>\d+) 0 (?P<hash>{_HEX})",
        r"LL 1 E=(?P<p>\d+) k=(?P<k>\d+) CRC=(?P<crc>\d+)",
        rf"LL {_VERSION_13} {_TIME}",
    )

    def __init__(self, folder: Path, exponent: int) -> None:
        super().__init__(folder, exponent, "ll")
        self._unnumbered = [folder.parent / str(exponent) / f"{exponent}.ll.owl"]

    def save(self, state: LlState) -> None:
        header = f"OWL LL 13 N=1*2^{state.exponent}-1 k={state.k} time={state.seconds:.6f}\n"
        self._write(state.k, header.encode(), *crc_and_words(state.residue, state.exponent))

    def _read(self, path: Path) -> LlState:
        header, words = self._read_parts(path)
        p, at = self.exponent, _glance(header)
        if at.k >= p - 2:
            raise SavefileError(f"no test can go on from iteration {at.k}")
        if "hash" in header:
            digest = hashlib.blake2b(struct.pack("<II", p, at.k) + words, digest_size=8).digest()
            if int.from_bytes(digest, "little") != int(header["hash"], 16):
                raise SavefileError("its hash is wrong")
        return LlState(p, at.k, to_residue(words, p), at.seconds)


def prp_checkpoints(folder: Path, exponent: int, kind: str) -> Checkpoints[PrpState]:
    """Return the checkpoints of squarings other than a PRP test's, such as a Cert's.

    One that was made from another start value does not reproduce its res64, and so is passed over."""

    def is_possible(state: PrpState) -> bool:
        is_at_a_block = 2 <= state.block <= MAX_BLOCK and not state.k % state.block
        return is_at_a_block and state.exponent == exponent and 0 < state.check.bit_count() < exponent

    return Checkpoints(folder, exponent, kind, PrpState, is_possible)
