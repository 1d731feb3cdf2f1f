"""Reads the settings that come with owl. The folder cards/ has a file for each card or family of cards.

Only measured settings belong there. `owl -report` writes such a file, which is a list of entries:

    [[card]]
    names = ["NVIDIA H200*"]     # as `owl -h` lists the card, in any case; * and ? are wildcards
    sizes = ["7.5M", "8M"]       # the least and the greatest, or just one
    use = "WORKINGIN4,WORKINGOUT4"
    carry = "short"
    fft = "2048:16:128"          # the entry then applies only where owl may take this shape
    type = "fp64"                # the number type that all of the above is for, as -fft names it
    faster = "fp64"              # the number type that owl takes on this card, where -fft allows it
    exponents = [1e8, 2e8]       # the least and the greatest for which `faster` holds; without this, all
    tf = { threads = 512, rows = 31, depth = 4194304 }  # the sieve of trial factoring
    speeds = [[148777061, 121]]  # exponents, each with the microseconds of a squaring; only for expected times
    tf_speed = 5.9e11            # the values of k that trial factoring covers in a second; likewise

Only `names` is required. owl does not tune itself for a size that is listed; an entry without `sizes` gives the point
that it starts from, at every size. All entries that match apply, and a later one wins flag by flag. Those that name
the card exactly come last, so a card's own file overrules its family's."""

import math
import tomllib
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.number_types import BY_NAME, FP64, NumberType
from owl.gpu.fft.shapes import Shape
from owl.gpu.tuning.choice import Choice, read_choice

FOLDER = Path(__file__).with_name("cards")

_parsed = cache(tomllib.loads)  # a task looks up a dozen shapes


def look_up(card: str, shape: Shape, allows: Callable[[Shape], bool]) -> Choice:
    """Return the card's settings for the shape's size and number type. An entry that names a shape which the caller
    does not allow is left out whole, as its options were measured with that shape."""
    choice = Choice()
    for entry in _entries(card):
        if BY_NAME[entry.get("type", FP64.name)] != shape.type:
            continue
        if "sizes" not in entry:
            found = read_choice(entry, effort=0)
        elif _words(entry["sizes"][0]) <= shape.words <= _words(entry["sizes"][-1]):
            found = read_choice(entry, effort=math.inf)
        else:
            continue
        if found.shape is None or allows(found.shape):
            choice |= found
    return choice


def fastest_type(card: str, exponent: int) -> NumberType | None:
    for entry in reversed(_entries(card)):
        least, greatest = entry.get("exponents", (0, exponent))
        if "faster" in entry and least <= exponent <= greatest:
            return BY_NAME[entry["faster"]]
    return None


def value(card: str, key: str) -> Any:
    """Return the value of a key that holds for the whole card, such as `tf`, or None if no entry has it."""
    return next((entry[key] for entry in reversed(_entries(card)) if key in entry), None)


def _entries(card: str) -> list[dict[str, Any]]:
    """Return the card's entries, in the order in which they apply."""
    of_family, own = [], []
    for path in sorted(FOLDER.glob("*.toml")):
        for entry in _parsed(path.read_text("utf-8-sig")).get("card", []):
            names = [name.lower() for name in entry["names"]]
            if card.lower() in names:
                own.append(entry)
            elif any(fnmatchcase(card.lower(), name) for name in names):
                of_family.append(entry)
    return of_family + own


@cache
def _words(size: str) -> int:
    shape = parse_fft(size).shape
    assert shape
    return shape.words
