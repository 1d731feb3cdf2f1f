"""The settings that come with owl, by card."""

import math
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from owl.gpu.shapes import parse_fft
from owl.gpu.tuning.choice import Choice, read_choice

FILE = Path(__file__).with_name("cards.toml")


def look_up(card: str, words: int) -> Choice:
    choice = Choice()
    for entry in tomllib.loads(FILE.read_text("utf-8")).get("card", []):
        if any(fnmatchcase(card.lower(), name.lower()) for name in entry["names"]):
            if "sizes" not in entry:
                choice |= read_choice(entry, effort=0)
            elif _words(entry["sizes"][0]) <= words <= _words(entry["sizes"][-1]):
                choice |= read_choice(entry, effort=math.inf)
    return choice


def _words(size: str) -> int:
    shape = parse_fft(size).shape
    assert shape
    return shape.words
