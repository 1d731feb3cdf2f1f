"""The readers of flags' values. The word after a flag's name in its declaration, such as N or SIZE, picks one."""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from owl.cli.flags import peers
from owl.errors import OwlError
from owl.gimps.worklines import parse_bound
from owl.gpu.backend.options import TYPE_NAMES
from owl.hours import Hours
from owl.settings import Flag, Secret
from owl.storage import usertext

_DECIMAL = r"([0-9]{1,12}(?:\.[0-9]{1,6})?)"
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_UNITS = {"PERCENT": "%", "CELSIUS": "°?C"}  # that may follow a whole number
_BYTES = {"": 2**20, "m": 2**20, "g": 2**30}


class UsageError(OwlError):
    """The flags are wrong. The message shows no more of a URL than its scheme, as that of -notify is secret."""

    def __init__(self, message: object) -> None:
        super().__init__(re.sub(r"://[^\s]*", "://...", str(message)))


def read(name: str, flag: Flag, text: str, notes: list[str]) -> Any:
    """Return the value that the text gives the flag of that name. Add a note on any part that has no effect."""
    placeholder = flag.usage.partition(" ")[2].strip("[]")
    try:
        if "|" in placeholder:
            return _choice(text, placeholder.split("|"))
        if placeholder == "N":
            return _whole(name, text, flag.least, flag.most)
        if placeholder in _UNITS:
            number = re.sub(f" ?(?:{_UNITS[placeholder]})$", "", text, flags=re.IGNORECASE)
            return _whole(name, number, flag.least, flag.most)
        if placeholder == "TYPE":
            return _tune_types(text, notes)
        return _READERS[placeholder](text)
    except ValueError as advice:
        raise UsageError(f"{name} {text[:100]!r}: {advice}") from None


def shown(text: str) -> str:
    """Return a user's text cut short and without control characters, for the log."""
    return usertext.printable(text[:100])


def _choice(text: str, choices: list[str]) -> str:
    if text not in choices:
        raise ValueError(f"give {', '.join(choices[:-1])} or {choices[-1]}")
    return text


def _whole(name: str, text: str, least: int, most: int) -> int:
    try:
        value = parse_bound(usertext.plain_text(text).strip().removeprefix("+"))
    except OwlError:
        raise ValueError(f"give a whole number from {least} up, in digits or as 1e6") from None
    if not least <= value <= most:
        raise UsageError(f"{name} must be from {least} to {most:,}")
    return value


def _tune_types(text: str, notes: list[str]) -> tuple[str, ...]:
    types = []
    for word in _words(text):
        name = word.partition("=")[0].lower()
        if name in TYPE_NAMES:
            types.append(name)
        elif name in peers.IGNORED_TUNE_WORDS:
            notes.append(f"-tune {shown(word)} has no effect: owl tunes one size, that of -prp or -fft")
        else:
            alike = difflib.get_close_matches(name, [*TYPE_NAMES, *peers.IGNORED_TUNE_WORDS], n=1)
            raise ValueError(f"did you mean {alike[0]}?" if alike else f"give {', '.join(TYPE_NAMES)} or nothing")
    return tuple(types)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _seconds(text: str) -> float:
    if not text:
        return 0.0
    found = re.fullmatch(f"{_DECIMAL}([smh])", text.lower())
    if not found or not float(found[1]):
        raise ValueError("give a time such as 90s, 10m or 8h")
    return float(found[1]) * _SECONDS[found[2]]


def _bytes(text: str) -> int:
    found = re.fullmatch(f"{_DECIMAL}(?:([mg])(?:i?b)?)?", usertext.without_separators(text).lower())
    if not found or not float(found[1]):
        raise ValueError("give a size in MiB such as 1900, or one such as 500M or 7.5G")
    return round(float(found[1]) * _BYTES[found[2] or ""])


def _exponent(text: str) -> int:
    """Return the P of a text such as M11213 or 2^11213-1. The assignment checks its range."""
    digits = usertext.without_separators(re.sub(r"^[Mm]|^2\^(.*?) ?- ?1$", r"\1", usertext.plain_text(text).strip()))
    if not re.fullmatch("[-+]?[0-9]{1,30}", digits):
        raise ValueError("give the exponent P of 2^P - 1, such as 89796247")
    return int(digits)


def _exponents(text: str) -> int | tuple[int, int]:
    """Return one exponent, or the ends of a range such as 1000-2000, M1000-M2000, 1e6-2e6 or 100M-101M."""
    with suppress(ValueError):
        return _exponent(text)
    try:
        low, high = map(_range_end, usertext.plain_text(text).split("-"))
    except (OwlError, ValueError):
        raise ValueError("give the exponent P of 2^P - 1, such as 89796247, or a range such as 1000-2000") from None
    if low > high:
        raise ValueError("the range ends below its start")
    return low, high


def _range_end(text: str) -> int:
    return parse_bound(re.sub("^M", "", re.sub("M$", "e6", text.strip().upper()))[:100])


def _ratio(text: str) -> float:
    if not re.fullmatch(f"{_DECIMAL}(e[0-9])?", text.lower()) or float(text) < 1:
        raise ValueError("give B2 / B1, a number from 1 up such as 30")
    return float(text)


def _span(text: str) -> tuple[int, int]:
    try:
        low, high = (parse_bound(end.strip()) for end in usertext.plain_text(text).split(","))
    except (OwlError, ValueError):
        raise ValueError("give two whole numbers with a comma between, such as 76,77") from None
    return low, high


def _devices(text: str) -> tuple[int, ...] | Literal["all"]:
    if text.lower() == "all":
        return "all"
    if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", text):
        raise ValueError("give a device's number, several such as 0,1, or all")
    numbers = tuple(map(int, text.split(",")))
    if len(set(numbers)) < len(numbers):
        raise ValueError("it names a device twice; -workers runs several tasks on one")
    return numbers


def _path(text: str) -> Path:
    """Return the path, with ~ as the home folder. No shell expands that in config.txt or in an answer to -setup."""
    path = Path(text)
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _url(text: str) -> Secret:
    if not re.match(r"\w+://\S", text):
        raise UsageError("-notify needs a URL that apprise knows, with its scheme, such as ntfys or mailto")
    return Secret(text)


# Each raises ValueError with advice for the user.
_READERS: dict[str, Callable[[str], Any]] = {
    "NAME": str,
    "FFT": str,
    "URL": _url,
    "FILE": _path,
    "FOLDER": _path,
    "P": _exponent,
    "EXPONENTS": _exponents,
    "RATIO": _ratio,
    "LO,HI": _span,
    "SIZE": _bytes,
    "TIME": _seconds,
    "FROM-TO": lambda text: Hours.parse(usertext.plain_text(text)),
    "LIST": _devices,
    "A,B=N": _words,
}
