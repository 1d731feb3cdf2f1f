"""Tells the screen how far a search has come, and what it has gained. The messages travel as log records."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass
class TuningBar:
    what: str
    expected_trials: int
    trials: int = 0
    gain: float = 0.0  # of the best so far, over the start

    def advance(self, gain: float | None, share_of_time: float = 0.0) -> None:
        """Count a trial. `gain` is None unless it is the best so far. A search may need more trials than expected."""
        self.trials, self.gain = self.trials + 1, self.gain if gain is None else gain
        share = max(share_of_time, self.trials / max(self.expected_trials, self.trials + 1))
        log.debug("", extra={"bar": (f"Tuning {self.what}", share, f"trial {self.trials}, gain {self.gain:+.1%}")})


@contextmanager
def tuning_bar(exponent: int, what: str, expected_trials: int) -> Iterator[TuningBar]:
    """Show a bar within the block, and log the gain at its end."""
    bar = TuningBar(what, expected_trials)
    log.debug("", extra={"bar": (f"Tuning {what}", 0.0, "")})
    try:
        yield bar
    finally:
        log.debug("", extra={"bar": None})
        if bar.trials:
            log.info(f"{exponent} has tuned {what}, and gained {bar.gain:.1%}")
