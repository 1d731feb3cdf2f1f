"""Text as people save it on Windows and paste it from web pages."""

import re
from contextlib import suppress
from pathlib import Path

from owl.errors import OwlError

# What web pages and word processors make of quotes, hyphens and digits, and the invisible marks that they add
_PLAIN = {
    **dict.fromkeys([*range(0x201C, 0x2020), 0xAB, 0xBB], '"'),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **{wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys([*range(0x200B, 0x2010), *range(0x202A, 0x202F), *range(0x2060, 0x206A), 0xFEFF, 0xAD], ""),
}

# Each program adds lines in its own encoding, whatever the file's: PowerShell's >> in UTF-16, AutoPrimeNet in ASCII.
# So each line is judged alone. One in UTF-16 has a zero byte in its first letter, and ends in a line feed of two bytes.
_LINE = re.compile(
    rb"(?P<utf_16_le>(?=\xff\xfe|(?:[^\n]\x20){0,9}[^\0]\0)(?:(?:(?!\0\0)..){0,8000}?\n\0|(?:(?!\0\0)[^\n]{2}){1,8000}\Z))"
    rb"|(?P<utf_16_be>(?=\xfe\xff|(?:\x20[^\n]){0,9}\0[^\0])(?:(?:(?!\0\0)..){0,8000}?\0\n|(?:(?!\0\0)[^\n]{2}){1,8000}\Z))"
    rb"|[^\n]*\n\0?|.+",
    re.DOTALL,
)

IN_THOUSANDS = r"[1-9][0-9]{0,2}(?:[,.'_\s][0-9]{3})+"


def read(path: Path, limit: int) -> bytes:
    """The file, with any lines of UTF-16 turned into UTF-8 and all others as they are. A missing one is empty."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise OwlError(f"{path} has {size:,} bytes, and owl reads {limit:,} at most")
        data = path.read_bytes()
    except FileNotFoundError:
        return b""
    return _LINE.sub(_narrowed, data) if b"\0" in data else data


def plain(line: bytes) -> str:
    """What a keyboard would have given."""
    try:
        return plain_text(line.decode())
    except UnicodeDecodeError:
        return plain_text(line.decode("cp1252", "replace"))


def plain_text(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN)


def as_on_disk(path: Path) -> Path:
    """For a path that was made plain: a real file or folder may well have a curly apostrophe or a dash in its name."""
    found = Path()
    with suppress(OSError):
        for name in path.parts:
            found /= name
            if not found.exists():
                found = min((twin for twin in found.parent.iterdir() if plain_text(twin.name) == name), default=found)
        return found
    return path


def without_separators(number: str) -> str:
    """For where a whole number is due, and so 1.000 can only be a thousand. Any other text stays."""
    return re.sub("[^0-9]", "", number) if re.fullmatch(IN_THOUSANDS, number) else number


def with_hidden_ending(path: Path) -> Path:
    """Windows hides the .txt that Notepad adds, and so shows this file under the name of `path`."""
    return path.with_name(f"{path.name}.txt")


def _narrowed(line: re.Match[bytes]) -> bytes:
    return line[0].decode(line.lastgroup, "replace").removeprefix("\ufeff").encode() if line.lastgroup else line[0]
