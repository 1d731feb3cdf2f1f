"""The values of flags that are more than a plain number or name. Each reader passes None through."""

import re
from typing import Literal

from owl.errors import OwlError
from owl.gimps.worklines import parse_bound
from owl.storage import usertext

ONE_ROUND = "once"
_DECIMAL = r"([0-9]{1,12}(?:\.[0-9]{1,6})?)"
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_BYTES = {"": 2**20, "m": 2**20, "g": 2**30}


class UsageError(OwlError):
    """The flags are wrong."""


def seconds(text: str | None) -> float | None:
    if text is None or text == ONE_ROUND:
        return None
    found = re.fullmatch(f"{_DECIMAL}([smh])", text.lower())
    if not found or not float(found[1]):
        raise UsageError(f"-selftest {text!r}: give a time such as 90s, 10m or 8h")
    return float(found[1]) * _SECONDS[found[2]]


def size(text: str | None) -> int | None:
    if text is None:
        return None
    found = re.fullmatch(f"{_DECIMAL}(?:([mg])(?:i?b)?)?", usertext.without_separators(text).lower())
    if not found or not float(found[1]):
        raise UsageError(f"-maxAlloc {text!r}: give a size in MiB such as 1900, or one such as 500M or 7.5G")
    return round(float(found[1]) * _BYTES[found[2] or ""])


def exponent(flag: str, text: str | None) -> int | None:
    """Its assignment knows the range."""
    if text is None:
        return None
    digits = usertext.without_separators(re.sub(r"^[Mm]|^2\^(.*?) ?- ?1$", r"\1", usertext.plain_text(text).strip()))
    if not re.fullmatch("[-+]?[0-9]{1,30}", digits):
        raise UsageError(f"{flag} {text!r}: give the exponent P of 2^P - 1, such as 89796247")
    return int(digits)


def whole(flag: str, text: str | None, least: int, most: int = 10**18) -> int | None:
    if text is None:
        return None
    try:
        value = parse_bound(usertext.plain_text(text).strip().removeprefix("+"))
    except OwlError:
        raise UsageError(f"{flag} {text!r}: give a whole number from {least} up, in digits or as 1e6") from None
    if not least <= value <= most:
        raise UsageError(f"{flag} must be from {least} to {most:,}")
    return value


def ratio(text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(f"{_DECIMAL}(e[0-9])?", text.lower()) or float(text) < 1:
        raise UsageError(f"-rB2 {text!r}: give B2 / B1, a number from 1 up such as 30")
    return float(text)


def span(flag: str, text: str | None, example: str) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        low, high = (parse_bound(end.strip()) for end in usertext.plain_text(text).split(","))
    except (OwlError, ValueError):
        raise UsageError(f"{flag} {text!r}: give two whole numbers such as {example}") from None
    return low, high


def devices(text: str | None) -> tuple[int, ...] | Literal["all"]:
    if text is None:
        return ()
    if text.lower() == "all":
        return "all"
    if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", text):
        raise UsageError(f"-device {text!r}: give a device's number, several such as 0,1, or all")
    numbers = tuple(map(int, text.split(",")))
    if len(set(numbers)) < len(numbers):
        raise UsageError(f"-device {text} names a device twice; -workers runs several tasks on one")
    return numbers
