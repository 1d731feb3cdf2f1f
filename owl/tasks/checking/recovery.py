"""Recovers from a failed check: reopens the engine, moves up to a larger FFT, or gives up on the device."""

from collections.abc import Callable
from functools import partial
from typing import Generic, Protocol, TypeVar

from owl.arithmetic.engine import ROUNDOFF_LIMIT, Engine, EngineFactory, Health
from owl.errors import DeviceError, OutOfMemoryError
from owl.tasks import events

MAX_FAILURES = 5  # in a row
# An FFT that is slightly too small raises the round-off of a few words. A flipped bit scrambles every word, which
# takes the round-off to at least this. A larger FFT helps only in the first case.
SCRAMBLED_ROUNDOFF = 0.49


class NoLargerSizeError(OutOfMemoryError):
    """The larger FFT that a task needs does not fit the device's memory."""


class EngineLike(Protocol):
    """The part of an Engine or a SpectrumBank that Recovery uses. `words` is 0 where there is no FFT."""

    @property
    def exponent(self) -> int: ...

    @property
    def words(self) -> int: ...

    def health(self) -> Health: ...

    def close(self) -> None: ...


E = TypeVar("E", bound=EngineLike)
Workspace = TypeVar("Workspace")
T = TypeVar("T")


class Recovery(Generic[Workspace]):
    """Owns a task's engine, and replaces it when a check fails.

    `workspace` is what the task sets up on the engine, such as its registers, and is replaced with it. The task keeps
    its last verified state on the host, and calls `passed` or `failed` after each check. Their k is the task's
    progress, in any unit."""

    _engine: EngineLike
    workspace: Workspace

    def __init__(self, open_above: Callable[[int], E], set_up: Callable[[E], Workspace], report: events.Report) -> None:
        """Open the first engine. `open_above(words)` opens one whose FFT is longer than `words`, and `set_up` makes its
        workspace."""

        def open_new(above: int) -> None:
            self._engine = engine = open_above(above)
            self.needs_reload = True
            try:
                self.workspace = set_up(engine)
            except BaseException:
                engine.close()
                raise

        self.needs_reload = True  # the task clears this once it has loaded its verified state into the engine
        self.failures = 0  # in this run
        self.earlier_errors = 0  # from earlier runs; the task sets this when it resumes
        self._open = open_new
        self._report = report
        self._failures_in_a_row = 0
        self._failed_k = 0  # a streak of failures ends when a check passes at this k or later
        self._roundoff = 0.0  # the worst since it was last acted on
        self._checksum_failed = False
        self._above = 0  # the argument that opened the present engine
        open_new(0)

    @property
    def errors(self) -> int:
        """The number of failed checks, including those of earlier runs."""
        return self.earlier_errors + self.failures

    @property
    def exponent(self) -> int:
        return self._engine.exponent

    @property
    def words(self) -> int:
        """The FFT length of the present engine."""
        return self._engine.words

    def close(self) -> None:
        self._engine.close()

    def retry(self, attempt: Callable[[Workspace], T | None], k: int, back_to: int) -> T:
        """Return the first result of `attempt` that is not None. Each None counts as a failed check at k."""
        while (outcome := attempt(self.workspace)) is None:
            self.failed(k, back_to)
        self.passed(k)
        return outcome

    def passed(self, k: int) -> None:
        """Record that a check has passed at k."""
        if k >= self._failed_k:
            self.reset_failure_streak()

    def reset_failure_streak(self) -> None:
        """Forget the failures in a row. A task calls this when it starts to count k from 0 again."""
        self._failures_in_a_row = self._failed_k = 0

    def failed(self, k: int, back_to: int) -> None:
        """Count and log a failed check at k, and replace the engine, with a larger one if that may help.

        Raises DeviceError after MAX_FAILURES in a row."""
        roundoff = self._take_roundoff()
        self.needs_reload = True
        self.failures += 1
        self._failures_in_a_row += 1
        self._failed_k = max(self._failed_k, k)
        self._report(events.CheckFailed(k, back_to, self.errors))

        if self._failures_in_a_row == MAX_FAILURES:
            raise DeviceError(
                f"{self._engine.exponent} failed {MAX_FAILURES} checks in a row: {self._cause(roundoff)}."
                " Savefiles are kept"
            )
        if ROUNDOFF_LIMIT <= roundoff < SCRAMBLED_ROUNDOFF or (self._failures_in_a_row > 1 and self._engine.words):
            self._move_up(roundoff if roundoff >= ROUNDOFF_LIMIT else None)
        else:
            self.reopen()

    def reopen(self) -> None:
        """Replace the engine with a new one of the same size. That cures a flipped bit in its tables."""
        self._reopen_above(self._above)

    def wait(self) -> None:
        """Block until the engine has done all that it was given, and note its health."""
        health = self._engine.health()
        self._roundoff, self._checksum_failed = max(self._roundoff, health.roundoff), health.checksum_failed

    def is_healthy(self) -> bool:
        """Wait for the engine, and return True if it has seen no sign of an error in its own work."""
        self.wait()
        return self._roundoff < ROUNDOFF_LIMIT and not self._checksum_failed

    def passes_checksum(self) -> bool:
        """Return True if every value that was read from the engine is right. The engine must have the checksum."""
        self.wait()
        return not self._checksum_failed

    def move_up_if_needed(self) -> None:
        """Move up to a larger FFT if the round-off is high, before it causes an error.

        The engine's contents are lost, so call it only when the host holds the latest state."""
        if (roundoff := self._take_roundoff()) >= ROUNDOFF_LIMIT:
            self._move_up(roundoff)

    def _take_roundoff(self) -> float:
        """Return the worst round-off since the last call."""
        self.wait()
        roundoff, self._roundoff = self._roundoff, 0.0
        return roundoff

    def _move_up(self, roundoff: float | None) -> None:
        """Replace the engine with a larger one. `roundoff` is the cause, or None if the cause is a repeated error."""
        cause = "the error came again" if roundoff is None else f"round-off reached {roundoff:.3f}"
        self._report(events.Notice(f"moves up to a larger FFT, as {cause}"))
        try:
            self._reopen_above(self._engine.words)
        except OutOfMemoryError as error:
            raise NoLargerSizeError(error) from error

    def _reopen_above(self, above: int) -> None:
        self._engine.close()  # first, because the device may not have room for both
        self._above = above
        self._open(above)

    def _cause(self, roundoff: float) -> str:
        """Return the likely cause of repeated failures, for the user."""
        if roundoff >= ROUNDOFF_LIMIT:
            return f"round-off is {roundoff:.2f}, so either -fft is far too small or the device is faulty"
        return f"the device or its driver is faulty; try lower clocks{', or -carry long' if self._engine.words else ''}"


def open_engine(
    exponent: int, factory: EngineFactory, set_up: Callable[[Engine], Workspace], report: events.Report
) -> Recovery[Workspace]:
    """Open an engine for the exponent, and return the Recovery that owns it."""
    return Recovery(partial(factory, exponent), set_up, report)
