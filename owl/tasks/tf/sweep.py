"""The search of one level, in pieces of about a second: several classes, one, or a part of one."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from owl.arithmetic.engine import Health
from owl.arithmetic.searcher import Searcher, SearcherFactory, classes
from owl.arithmetic.searcher.audit import audit
from owl.tasks.checking.recovery import Recovery
from owl.tasks.events import Report
from owl.tasks.tf.goals import Place

PIECE_SECONDS = 1.0
FIRST_PIECE = 2**21  # candidates
MOST_GROWTH = 16

clock = time.monotonic


@dataclass(frozen=True)
class Step:
    place: Place  # its factors are still those from before
    done: float  # classes
    divisors: list[int]


@dataclass(frozen=True)
class _Guarded:
    """A searcher as a guard sees it: exact arithmetic, with no larger size to move up to."""

    searcher: Searcher
    exponent: int
    words: int = 0

    def health(self) -> Health:
        return Health()

    def close(self) -> None:
        self.searcher.close()


def sweep(
    exponent: int, span: range, place: Place, source: SearcherFactory, report: Report
) -> Generator[Step, None, None]:
    """From that place to the end of its level, whose k are `span`. Every step has passed its audit."""
    strips, size = classes(exponent, span), FIRST_PIECE
    mean_length = sum(map(len, strips)) / len(strips)
    if not mean_length:
        return
    recovery = Recovery(
        lambda above: _Guarded(source(exponent, span), exponent), lambda guarded: guarded.searcher, report
    )
    recovery.earlier_errors = place.errors
    with closing(recovery):
        while place.classes < len(strips):
            began = clock()
            piece, after = _piece(strips, place, size)
            divisors = recovery.retry(partial(_search, exponent=exponent, piece=piece), after.classes, place.classes)
            length, seconds = max(1, sum(map(len, piece))), max(clock() - began, 1e-6)
            size = max(FIRST_PIECE, int(min(MOST_GROWTH * size, length * PIECE_SECONDS / seconds)))
            place = replace(after, errors=recovery.errors, pace=seconds * mean_length / length)
            yield Step(place, place.classes + place.within / mean_length, divisors)


def _piece(strips: list[range], place: Place, size: int) -> tuple[list[range], Place]:
    """About so many candidates, and the place after them."""
    rest = strips[place.classes][place.within :]
    if (parts := round(len(rest) / size)) > 1:
        return [rest[: len(rest) // parts]], replace(place, within=place.within + len(rest) // parts)
    count = 1 if place.within else max(1, size // (len(rest) + 1))
    piece = [rest, *strips[place.classes + 1 : place.classes + count]]
    return piece, replace(place, classes=place.classes + len(piece), within=0)


def _search(searcher: Searcher, exponent: int, piece: list[range]) -> list[int] | None:
    strips = [strip for strip in piece if strip]
    return audit(exponent, strips, searcher.search(strips)) if strips else []
