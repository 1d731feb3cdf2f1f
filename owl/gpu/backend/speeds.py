"""How fast a card is: as this computer has measured it, or else as the shipped settings say. This needs no OpenCL.

The measurements of a card are one JSON file in the tuning folder."""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from owl.arithmetic.engine import MAX_EXPONENT
from owl.gpu.fft.fft_flag import fitting_shapes
from owl.gpu.fft.number_types import FP64
from owl.gpu.fft.shapes import MIN_EXPONENT
from owl.gpu.tuning import shipped
from owl.gpu.tuning.folder import tuning_folder
from owl.storage import durable

FORMAT = 1
_MAX_BYTES = 2**16
_SAME_SIZE = 1.02  # a new timing replaces those at exponents within this ratio
# Below this exponent, launching kernels takes much of a squaring, so its time says little of a far larger exponent.
_FILLS_A_CARD, _MOST_GROWTH = 10_000_000, 4
_LEAST_SECONDS = 10e-6  # of a squaring: that of its launches


class Source(StrEnum):
    MEASURED = "measured"  # on this computer
    SHIPPED = "shipped"


class Time(NamedTuple):
    seconds: float
    source: Source


@dataclass
class Measurements:
    """The times of one of a card's workers. The names of the fields are part of the file's format."""

    squarings: dict[int, float] = field(default_factory=dict)  # seconds, by exponent
    tf_speed: float = 0.0  # the values of k that trial factoring covers in a second, or 0
    memory: int = 0  # the bytes that the worker may take, or 0

    def add_squaring(self, exponent: int, seconds: float) -> None:
        if MIN_EXPONENT < exponent <= MAX_EXPONENT and 0 < seconds < 1e6:
            others = {p: old for p, old in self.squarings.items() if not 1 / _SAME_SIZE < p / exponent < _SAME_SIZE}
            self.squarings = others | {exponent: seconds}


class Speeds:
    """The speed of each of `workers` workers that share the card of this name."""

    def __init__(self, card: str, workers: int = 1) -> None:
        self.card, self.workers = card, workers
        self.measured = load(card, workers)
        alone = load(card)
        listed = Measurements(tf_speed=shipped.value(card, "tf_speed") or 0.0)
        for exponent, microseconds in shipped.value(card, "speeds") or []:
            listed.add_squaring(int(exponent), microseconds / 1e6)
        # The best first, each with the factor for its times.
        self._tables = (
            (self.measured, 1, Source.MEASURED),
            (alone, workers, Source.MEASURED),
            (listed, workers, Source.SHIPPED),
        )
        self.memory = self.measured.memory or alone.memory // workers

    def observe(self, exponent: int, seconds: float, tf_speed: float) -> None:
        """Go by the speed of a running task, whose owl may store its measurements elsewhere. 0 means not known."""
        self.measured.add_squaring(exponent, seconds)
        self.measured.tf_speed = tf_speed or self.measured.tf_speed

    def squaring(self, exponent: int) -> Time | None:
        """Return the time of a squaring, scaled from that at the nearest known exponent, or None if none is known."""
        for table, factor, source in self._tables:
            if known := [p for p in table.squarings if p >= min(_FILLS_A_CARD, exponent / _MOST_GROWTH)]:
                nearest = min(known, key=lambda p: abs(math.log(p / exponent)))
                seconds = table.squarings[nearest]
                return Time(
                    factor * max(seconds * _words(exponent) / _words(nearest), min(seconds, _LEAST_SECONDS)), source
                )
        return None

    def k_value(self) -> Time | None:
        """Return the time of trial factoring for each value of k in a bit level, or None if it is not known."""
        times = (Time(factor / table.tf_speed, source) for table, factor, source in self._tables if table.tf_speed)
        return next(times, None)


def load(card: str, workers: int = 1) -> Measurements:
    """Return the card's measurements. There are none if its file is missing, damaged or of another format."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        with durable.open_to_read(_path(card, workers)) as file:
            fields = json.loads(file.read(_MAX_BYTES))
        found = Measurements(tf_speed=float(fields["tf_speed"]), memory=max(0, int(fields["memory"])))
        for exponent, seconds in fields["squarings"].items():
            found.add_squaring(int(exponent), float(seconds))
        if fields["format"] == FORMAT and (found.tf_speed == 0 or 1 <= found.tf_speed < math.inf):
            return found
    return Measurements()


def keep(card: str, workers: int, new: Measurements) -> None:
    """Add to the card's measurements. If they cannot be stored, only expected times suffer."""
    kept, path = load(card, workers), _path(card, workers)
    for exponent, seconds in new.squarings.items():
        kept.add_squaring(exponent, seconds)
    kept.tf_speed, kept.memory = new.tf_speed or kept.tf_speed, new.memory or kept.memory
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps({"format": FORMAT, "card": card, "workers": workers, **asdict(kept)}, indent=2)
        durable.replace(path, content.encode(), sync=False, concurrent=True)


def _path(card: str, workers: int) -> Path:
    return tuning_folder() / "speeds" / f"{hashlib.sha256(ascii(card).encode()).hexdigest()[:16]}-{workers}.json"


def _words(exponent: int) -> int:
    """Return the exponent's FFT length. The exponent is rounded first, so that a long queue takes few look-ups."""
    return _words_at(min(max(int(float(f"{exponent:.3g}")), MIN_EXPONENT + 1), MAX_EXPONENT))


@cache
def _words_at(exponent: int) -> int:
    return fitting_shapes(exponent, FP64)[0].words
