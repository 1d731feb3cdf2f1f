"""A searcher whose every search is audited, and repeated if it fails."""

from dataclasses import dataclass
from functools import partial
from itertools import count

from owl.arithmetic.engine import Health
from owl.arithmetic.searcher import SAMPLES, Searcher, SearcherFactory, Strips
from owl.arithmetic.searcher.audit import audit
from owl.tasks.checking.recovery import Recovery
from owl.tasks.events import Report

SAMPLES_AN_EXPONENT = 2  # in a search of very many


@dataclass(frozen=True)
class _Recoverable:
    """Presents a searcher to Recovery, as an engine with exact arithmetic and no larger size to move up to."""

    searcher: Searcher
    exponent: int
    words: int = 0

    def health(self) -> Health:
        return Health()

    def close(self) -> None:
        self.searcher.close()


def open_searcher(strips: Strips, factory: SearcherFactory, report: Report) -> Recovery[Searcher]:
    """Open a searcher for the strips, and return the Recovery that owns it."""
    opened = count()
    return Recovery(
        lambda above: _Recoverable(factory.searcher(strips, after_error=next(opened) > 0), min(strips)),
        lambda recoverable: recoverable.searcher,
        report,
    )


def divisors_in(strips: Strips, recovery: Recovery[Searcher], k: int = 0, back_to: int = 0) -> list[tuple[int, int]]:
    """Return each exponent with each candidate in its strips that divides its M. A failure is logged with the two k."""
    return recovery.retry(partial(_search, strips), k, back_to) if strips else []


def _search(strips: Strips, searcher: Searcher) -> list[tuple[int, int]] | None:
    return audit(strips, searcher.search(strips, max(SAMPLES, SAMPLES_AN_EXPONENT * len(strips))))
