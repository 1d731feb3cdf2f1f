"""Reads the settings that come with owl, by card."""

import math
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.number_types import BY_NAME, FP64, NumberType
from owl.gpu.fft.shapes import Shape
from owl.gpu.tuning.choice import Choice, read_choice

FILE = Path(__file__).with_name("cards.toml")


def look_up(card: str, shape: Shape) -> Choice:
    """Return the card's settings for the shape's size and number type."""
    choice = Choice()
    for entry in _entries(card):
        if BY_NAME[entry.get("type", FP64.name)] != shape.type:
            continue
        if "sizes" not in entry:
            choice |= read_choice(entry, effort=0)
        elif _words(entry["sizes"][0]) <= shape.words <= _words(entry["sizes"][-1]):
            choice |= read_choice(entry, effort=math.inf)
    return choice


def fastest_type(card: str, exponent: int) -> NumberType | None:
    for entry in reversed(_entries(card)):
        least, greatest = entry.get("exponents", (0, exponent))
        if "faster" in entry and least <= exponent <= greatest:
            return BY_NAME[entry["faster"]]
    return None


def _entries(card: str) -> list[dict[str, Any]]:
    entries = tomllib.loads(FILE.read_text("utf-8")).get("card", [])
    return [entry for entry in entries if any(fnmatchcase(card.lower(), name.lower()) for name in entry["names"])]


def _words(size: str) -> int:
    shape = parse_fft(size).shape
    assert shape
    return shape.words
