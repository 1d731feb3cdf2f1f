"""What to do about a device that errs: go back to the last verified state, try a larger transform, or give up."""

from collections.abc import Callable
from functools import partial
from typing import Generic, Protocol, TypeVar

from owl.arithmetic.engine import ROUNDOFF_LIMIT, Engine, EngineFactory, Health
from owl.errors import DeviceError, OutOfMemoryError
from owl.tasks import events

MAX_FAILURES = 5  # in a row
# A size that is a little too small raises the round-off of a word or two. A flipped bit scrambles them all.
SCRAMBLED_ROUNDOFF = 0.49


class NoLargerSizeError(OutOfMemoryError):
    """The size that a task would move up to does not fit."""


class Machine(Protocol):
    """What a guard needs of an Engine, a Pool or the like. One of 0 words has no larger size to move up to."""

    @property
    def exponent(self) -> int: ...

    @property
    def words(self) -> int: ...

    def health(self) -> Health: ...

    def close(self) -> None: ...


M = TypeVar("M", bound=Machine)
Rig = TypeVar("Rig")
T = TypeVar("T")


class Recovery(Generic[Rig]):
    """Owns a `machine`, and the `workspace` that a task sets up on it, such as its registers. The task keeps its last
    verified state on the host, and tells the guard how each check went. A failure replaces machine and rig.

    k is how far the work has come, in any unit that rises."""

    machine: Machine
    workspace: Rig

    def __init__(self, open_above: Callable[[int], M], set_up: Callable[[M], Rig], report: events.Report) -> None:
        """`open_above(words)` gives a machine of more than so many words."""

        def open_machine(above: int) -> None:
            self.machine = machine = open_above(above)
            self.stale = True
            try:
                self.workspace = set_up(machine)
            except BaseException:
                machine.close()
                raise

        self.stale = True  # until the task has put its verified state on the machine, and cleared this
        self.failures = 0  # in this run
        self.earlier_errors = 0  # for the task to set, from the state that it resumes
        self._open = open_machine
        self._report = report
        self._failures_in_a_row = 0
        self._trouble_k = 0  # failures are in a row until a check passes here or further on
        self._roundoff = 0.0
        self._above = 0
        open_machine(0)

    @property
    def errors(self) -> int:
        return self.earlier_errors + self.failures

    @property
    def exponent(self) -> int:
        return self.machine.exponent

    @property
    def words(self) -> int:
        return self.machine.words

    def close(self) -> None:
        self.machine.close()

    def retry(self, attempt: Callable[[Rig], T | None], k: int, back_to: int) -> T:
        """Repeat an attempt to get from `back_to` to k, until it returns something other than None."""
        while (outcome := attempt(self.workspace)) is None:
            self.failed(k, back_to)
        self.passed(k)
        return outcome

    def passed(self, k: int) -> None:
        if k >= self._trouble_k:
            self.reset_failure_streak()

    def reset_failure_streak(self) -> None:
        """Failures so far are no longer in a row. For when k starts afresh."""
        self._failures_in_a_row = self._trouble_k = 0

    def failed(self, k: int, back_to: int) -> None:
        """Count and report it. The next machine is a size up if that may help. Raises DeviceError once nothing does."""
        roundoff = self._take_roundoff()
        self.stale = True
        self.failures += 1
        self._failures_in_a_row += 1
        self._trouble_k = max(self._trouble_k, k)
        self._report(events.CheckFailed(k, back_to, self.errors))

        if self._failures_in_a_row == MAX_FAILURES:
            raise DeviceError(
                f"{self.machine.exponent} failed {MAX_FAILURES} checks in a row: {self._cause(roundoff)}."
                " Savefiles are kept"
            )
        if ROUNDOFF_LIMIT <= roundoff < SCRAMBLED_ROUNDOFF or (self._failures_in_a_row > 1 and self.machine.words):
            self._move_up(roundoff if roundoff >= ROUNDOFF_LIMIT else None)
        else:
            self.renew()

    def renew(self) -> None:
        """At the same size. It cures a bit that has flipped in a table."""
        self._reopen(self._above)

    def wait(self) -> None:
        """Block until the engine has done all that it was given, and note its round-off."""
        self._roundoff = max(self._roundoff, self.machine.health().roundoff)

    def is_healthy(self) -> bool:
        """Wait for the engine, and return True if it has seen no sign of an error in its own work."""
        self.wait()
        return self._roundoff < ROUNDOFF_LIMIT

    def move_up_if_needed(self) -> None:
        """Move up before round-off causes an error. Call it when the host holds all that has been computed."""
        if (roundoff := self._take_roundoff()) >= ROUNDOFF_LIMIT:
            self._move_up(roundoff)

    def _take_roundoff(self) -> float:
        self.wait()
        roundoff, self._roundoff = self._roundoff, 0.0
        return roundoff

    def _move_up(self, roundoff: float | None) -> None:
        cause = "the error came again" if roundoff is None else f"round-off reached {roundoff:.3f}"
        self._report(events.Notice(f"moves up to a larger FFT, as {cause}"))
        try:
            self._reopen(self.machine.words)
        except OutOfMemoryError as error:
            raise NoLargerSizeError(error) from error

    def _reopen(self, above: int) -> None:
        self.machine.close()  # first, for the device may not hold both
        self._above = above
        self._open(above)

    def _cause(self, roundoff: float) -> str:
        if roundoff >= ROUNDOFF_LIMIT:
            return f"round-off is {roundoff:.2f}, so either -fft is far too small or the device is faulty"
        return f"the device or its driver is faulty; try lower clocks{', or -carry long' if self.machine.words else ''}"


def open_engine(
    exponent: int, source: EngineFactory, set_up: Callable[[Engine], Rig], report: events.Report
) -> Recovery[Rig]:
    return Recovery(partial(source, exponent), set_up, report)
