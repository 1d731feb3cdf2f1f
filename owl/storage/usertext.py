"""Reads text as people save it on Windows and paste it from web pages."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from anyascii import anyascii

from owl.errors import OwlError

IN_THOUSANDS = r"[1-9][0-9]{0,2}(?:[,.'_\s][0-9]{3})+"

_TYPOGRAPHY = re.compile(r"[«»\xad\u200b-\u2015\u2018-\u201f\u202a-\u202e\u2060-\u2069\u2212\ufeff\uff01-\uff5e]")
# PowerShell's >> appends UTF-16 to a file of any encoding, which leaves a line with a NUL after each letter.
_PADDED_LINE = re.compile(rb"(?:^|(?<=\n)|(?<=\n\0))(?:\xff\xfe)?((?:[^\0\n]\0)*+(?:\n\0(?!\0)|\Z))")
# AutoPrimeNet appends UTF-8 to a file of any encoding. Taken for UTF-16, such a line is gibberish from U+0A00 up.
_GIBBERISH = re.compile(r"[^\0-\u09ff]{2}")

logging.getLogger("bs4.dammit").disabled = True  # it warns of empty input


def read(path: Path, limit: int) -> bytes:
    """Return the file's bytes, or none if it is missing, with UTF-16 rewritten so that a line end is one byte.

    All other lines are left as they are. `plain` turns a line into text."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise OwlError(f"{path} has {size:,} bytes, and owl reads {limit:,} at most")
        data = path.read_bytes()
    except FileNotFoundError:
        return b""
    if b"\0" not in data:  # a long work file is read before each task
        return data
    text, encoding = _decode(data)
    if encoding.startswith(("utf-16", "utf-32")):
        lines = re.split("(?<=\n)", text)
        data = b"".join(line.encode(encoding if _GIBBERISH.match(plain_text(line)) else "utf-8") for line in lines)
    return _PADDED_LINE.sub(lambda line: line[1][::2], data)


def plain(line: bytes) -> str:
    """Decode the line, and return its `plain_text`."""
    return plain_text(_decode(line)[0])


def plain_text(text: str) -> str:
    """Return the text with ASCII for its quotes, dashes and full-width forms, and without invisible marks.

    Letters and other signs stay, as they may be part of a name."""
    return _TYPOGRAPHY.sub(lambda mark: '"' if mark[0] in "«»" else anyascii(mark[0]), text)


def printable(text: str) -> str:
    """Return the text on one line, without the characters that would steer a terminal."""
    return "".join(filter(str.isprintable, text.replace("\n", " ")))


def as_on_disk(path: Path) -> Path:
    """Return the existing path that `plain_text` turns into this one, or else the path itself.

    A real file or folder may well have a curly apostrophe or a dash in its name."""
    found = Path()
    with suppress(OSError):
        for name in path.parts:
            found /= name
            if not found.exists():
                found = min((real for real in found.parent.iterdir() if plain_text(real.name) == name), default=found)
        return found
    return path


def without_separators(number: str) -> str:
    """Return a whole number without its thousands separators, and any other text unchanged. 1.000 is a thousand."""
    return re.sub("[^0-9]", "", number) if re.fullmatch(IN_THOUSANDS, number) else number


def with_hidden_ending(path: Path) -> Path:
    """Return the path with the extra .txt that Notepad adds and Windows hides."""
    return path.with_name(f"{path.name}.txt")


def _decode(data: bytes) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    from bs4.dammit import UnicodeDammit  # slow to import, and many commands read no such file

    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return found.unicode_markup or "", found.original_encoding or ""
