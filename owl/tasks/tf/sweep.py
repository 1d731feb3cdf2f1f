"""Searches one bit level in pieces that take about a second.

Here a piece is one call of the searcher: several classes, one class, or a part of one."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

from owl.arithmetic.searcher import SearcherFactory, classes, strips_of
from owl.tasks.events import Report
from owl.tasks.tf.checked import divisors_in, open_searcher
from owl.tasks.tf.goals import Position

PIECE_SECONDS = 1.0
FIRST_PIECE = 2**21  # candidates in the first piece, and the fewest in any
_MAX_GROWTH = 16  # from one piece to the next

clock = time.perf_counter


@dataclass(frozen=True)
class Step:
    """The outcome of one piece."""

    position: Position  # its factors do not include `divisors` yet
    done: float  # the classes done, with a fraction
    divisors: list[int]


def sweep(
    exponent: int, span: range, position: Position, factory: SearcherFactory, report: Report
) -> Generator[Step, None, None]:
    """Search from the position to the end of its level, whose k are `span`. Yield each step once it has passed its
    audit."""
    strips, size = classes(exponent, span), FIRST_PIECE
    mean_length = sum(map(len, strips)) / len(strips)
    if not mean_length:
        return
    recovery = open_searcher(strips_of(exponent, strips), factory, report)
    recovery.earlier_errors = position.errors
    with closing(recovery):
        while position.classes < len(strips):
            began = clock()
            piece, after = _piece(strips, position, size)
            found = divisors_in(strips_of(exponent, piece), recovery, after.classes, position.classes)
            length, seconds = max(1, sum(map(len, piece))), max(clock() - began, 1e-6)
            size = max(FIRST_PIECE, int(min(_MAX_GROWTH * size, length * PIECE_SECONDS / seconds)))
            position = replace(after, errors=recovery.errors, pace=seconds * mean_length / length)
            yield Step(position, position.classes + position.within / mean_length, [q for _, q in found])


def _piece(strips: list[range], position: Position, size: int) -> tuple[list[range], Position]:
    """Return the next strips, with about `size` candidates in all, and the position after them."""
    rest = strips[position.classes][position.within :]
    if (parts := round(len(rest) / size)) > 1:
        return [rest[: len(rest) // parts]], replace(position, within=position.within + len(rest) // parts)
    count = 1 if position.within else max(1, size // (len(rest) + 1))
    piece = [rest, *strips[position.classes + 1 : position.classes + count]]
    return piece, replace(position, classes=position.classes + len(piece), within=0)
