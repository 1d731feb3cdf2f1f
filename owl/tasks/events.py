"""The events that a running task reports. Each one but `Progress` becomes a line in the log.

An event has a type of its own only if a program reads it: owl itself, or AutoPrimeNet, which parses the lines that
`owl.display.lines` makes of them. Any other message is a `Notice`.

`k` is the number of squarings done, and `iteration_time` the seconds that one takes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class Event:
    """The base class of all events."""


Report = Callable[[Event], None]


@dataclass(frozen=True)
class Notice(Event):
    """A message for the user. The log shows `text` after the exponent."""

    text: str
    is_detail: bool = False  # if so, a terminal's screen does not show it
    errno: int | None = None  # of the OSError that it tells of, from which -notify knows a full disk


STOPPING = Notice("stops after a check and a save; Ctrl-C again quits at once")


@dataclass(frozen=True)
class Progress(Event):
    """How far a stage has come. A task reports it about once a second, for the screen and -status."""

    stage: str
    done: int
    total: int  # 0 if it is not known
    iteration_time: float  # seconds for each unit of `done`
    errors: int = 0
    tf_speed: float = 0.0  # in trial factoring, the values of k that are covered in a second

    @property
    def seconds_left(self) -> float:
        return max(0, self.total - self.done) * self.iteration_time


@dataclass(frozen=True)
class Reported(Event):
    """The runner has written a result. Only its hooks get this event."""

    result: dict[str, Any]  # as the results file has it


@dataclass(frozen=True)
class Failed(Event):
    """A task or a worker has failed. Only the runner's hooks get this event."""

    message: str
    is_restarted: bool = False  # whether a worker gets a new process


@dataclass(frozen=True)
class RunFailed(Event):
    """owl is about to exit with this error. Only the runner's hooks get this event."""

    message: str


@dataclass(frozen=True)
class QueueEmpty(Event):
    """No task is running, and none can start. Only the runner's hooks get this event."""

    is_waiting: bool  # or else the run ends


@dataclass(frozen=True)
class QueueRefilled(Event):
    """There is work again after a QueueEmpty, even if owl is paused. Only the runner's hooks get this event."""


@dataclass(frozen=True)
class Began(Event):
    """A run of squarings has started, from a savefile or from the beginning."""

    stage: str  # as in Progress
    k: int
    total: int
    block: int
    res64: int
    savefile: Path | None


@dataclass(frozen=True)
class Checked(Event):
    """A run of squarings has passed a check."""

    stage: str
    k: int
    total: int
    res64: int
    iteration_time: float
    check_seconds: float  # including the save
    errors: int


@dataclass(frozen=True)
class CheckFailed(Event):
    """A check has failed at `k`, and the work from `back_to` on will be repeated."""

    k: int
    back_to: int
    errors: int


@dataclass(frozen=True)
class Stage1Began(Event):
    """P-1's stage 1 has started or resumed."""

    b1: int
    b2: int | None
    bits: int  # the length of stage 1's exponent
    done: int  # the bits that an earlier run has done
    base_b1: int  # the bound of the finished stage 1 that this one extends, or 0


@dataclass(frozen=True)
class Stage2Checked(Event):
    """P-1's stage 2 has passed a check, with the primes up to `covered`."""

    covered: int
    b2: int
    iteration_time: float  # seconds for each unit of B2
    check_seconds: float
    errors: int
