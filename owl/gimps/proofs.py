"""Proof files: five lines of text, then the final residue and the middles, each little-endian in ceil(p/8) bytes."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from gmpy2 import mpz

from owl.arithmetic import binary
from owl.errors import OwlError
from owl.gimps.assignments import MAX_LINE_LENGTH, PrpAssignment
from owl.gimps.savefiles import to_residue

VERSION = 2
MAX_READ_POWER = 16

_HEADER = re.compile(
    r"VERSION=(?P<version>\d{1,9})\nHASHSIZE=(?P<hash_bits>\d{1,9})\nPOWER=(?P<power>\d{1,9})(x(?P<parts>\d{1,9}))?\n"
    r"(BASE=(?P<base>\d{1,9})\n)?NUMBER=(?P<number>.*)\n"
)


@dataclass(frozen=True)
class Proof:
    exponent: int
    factors: tuple[int, ...]  # the known factors, which take no part in the arithmetic
    final: mpz = field(repr=False)  # x[squarings]
    middles: tuple[mpz, ...] = field(repr=False)
    version: int = VERSION

    @property
    def power(self) -> int:
        return len(self.middles)

    @property
    def squarings(self) -> int:
        """The number of squarings that it proves. Version 1 rounds p up to a multiple of 2^power."""
        return self.exponent + (-self.exponent % 2**self.power if self.version == 1 else 0)

    def lowered(self, power: int) -> "Proof":
        """Return the proof of a lower power, which is a prefix of this one."""
        return replace(self, middles=self.middles[:power])

    def parts(self) -> list[bytes]:
        """Return the bytes of its file, in pieces."""
        number = "/".join(map(str, (self.exponent, *self.factors)))
        header = f"PRP PROOF\nVERSION={self.version}\nHASHSIZE=64\nPOWER={self.power}\nNUMBER=M{number}\n"
        return [header.encode(), *(to_bytes(residue, self.exponent) for residue in (self.final, *self.middles))]


def to_bytes(residue: mpz, exponent: int) -> bytes:
    return binary.to_bytes(residue, binary.residue_size(exponent))


def md5(parts: list[bytes]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def exponent_of(path: Path) -> int:
    """Return a proof file's exponent. Raise OwlError unless its header and length are those of a proof."""
    with _opened(path) as (_, number, _, _):
        return number.exponent


def power_of(path: Path) -> int:
    """Return a proof file's power. Raise OwlError as `exponent_of` does."""
    with _opened(path) as (_, _, _, power):
        return power


def load(path: Path) -> Proof:
    """Read a proof file. Raise OwlError, with the file's name and the cause, if that fails."""
    with _opened(path) as (file, number, version, power):
        p = number.exponent
        final, *middles = (to_residue(file.read(binary.residue_size(p)), p) for _ in range(power + 1))
        return Proof(p, number.factors, final, tuple(middles), version)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, PrpAssignment, int, int]]:
    """Yield the file, positioned after its header, and what `_read_header` returns."""
    try:
        with path.open("rb") as file:
            yield file, *_read_header(file, path.stat().st_size)
    except OSError as error:
        raise OwlError(f"{path} cannot be read: {error.strerror}") from error
    except OwlError as error:
        raise OwlError(f"{path} is refused: {error}") from error


def _read_header(file: BinaryIO, file_size: int) -> tuple[PrpAssignment, int, int]:
    """Return the number that is tested, the version and the power."""
    first = file.readline(MAX_LINE_LENGTH)
    if first == b"PRP PROOF\r\n":
        raise OwlError("its line ends were changed, as by copying it in text mode")
    if first != b"PRP PROOF\n":
        raise OwlError("it does not start with PRP PROOF")
    lines = [file.readline(MAX_LINE_LENGTH) for _ in range(4)]
    if lines[-1].startswith(b"BASE="):
        lines.append(file.readline(MAX_LINE_LENGTH))
    if not (header := _HEADER.fullmatch(b"".join(lines).decode("ascii", "replace"))):
        raise OwlError("its header is damaged")

    version, power = int(header["version"]), int(header["power"])
    if version not in (1, VERSION):
        raise OwlError(f"owl reads versions 1 and {VERSION}, not {version}")
    if int(header["hash_bits"]) != 64:
        raise OwlError(f"owl reads hashes of 64 bits, not {header['hash_bits']}")
    if int(header["base"] or 3) != 3:
        raise OwlError(f"owl reads proofs with base 3, not {header['base']}")
    if int(header["parts"] or 1) != 1:
        raise OwlError(f"owl reads single proofs, not a chain of {header['parts']}")
    if not 1 <= power <= MAX_READ_POWER:
        raise OwlError(f"its power must be from 1 to {MAX_READ_POWER}")
    if not re.fullmatch(r"M\d+(/\d+)*", header["number"]):
        raise OwlError("owl reads proofs of Mersenne numbers and their cofactors only")
    exponent, *factors = map(int, header["number"][1:].split("/"))
    number = PrpAssignment(exponent, factors=tuple(factors))

    size = file.tell() + (power + 1) * binary.residue_size(exponent)
    if file_size != size:
        raise OwlError(f"it has {file_size} bytes, where its header calls for {size}")
    return number, version, power
