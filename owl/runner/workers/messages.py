"""The messages between the runner and a worker. All of them can be pickled."""

from dataclasses import dataclass, field
from pathlib import Path

from owl.gimps.assignments import Assignment
from owl.gimps.known import Factors
from owl.gpu.backend.known_device import KnownDevice
from owl.settings import Settings
from owl.tasks.events import Event
from owl.tasks.kind import Done, Next
from owl.tasks.record import Record


@dataclass(frozen=True)
class Setup:
    """The first message to a worker's process."""

    settings: Settings
    device: KnownDevice | None  # that of the worker's last process


@dataclass(frozen=True)
class Start:
    job: int
    assignment: Assignment
    log: Path
    record: Record | None = None
    following: Assignment | None = None  # the task that is likely to come next
    known: Factors = field(default_factory=dict)  # what -known lists for the assignment's exponents


@dataclass(frozen=True)
class Cancel:
    """Asks the worker to save and end the job."""

    job: int


@dataclass(frozen=True)
class Continue:
    """The job's last piece has been recorded."""

    job: int


@dataclass(frozen=True)
class SetShare:
    """Sets the share of the time that the worker keeps its device busy."""

    share: float


Request = Start | Cancel | Continue | SetShare | None  # None: there is no more to do


@dataclass(frozen=True)
class Stepped:
    job: int
    step: Done | Next
    is_awaited: bool = False  # whether the job waits for Continue


@dataclass(frozen=True)
class Freed:
    """The job goes on without the device, and the worker can take another."""

    job: int
    stage: str | None = None  # what it computes on the host, or None if only its result is left to record


@dataclass(frozen=True)
class Ended:
    job: int
    error: Exception | None = None


@dataclass(frozen=True)
class Lost:
    """A worker's process has ended unexpectedly, or cannot open its device."""

    worker: int
    error: Exception


@dataclass(frozen=True)
class Happened:
    """A task has reported an event, for the progress display and the hooks."""

    job: int
    exponent: int
    event: Event


@dataclass(frozen=True)
class Opened:
    """The worker has opened its device, or has learnt more about it."""

    device: KnownDevice


@dataclass(frozen=True)
class HeldUp:
    """The job waits for something other than its device, such as room on the disk, and so does not hang."""


@dataclass(frozen=True)
class Logged:
    level: int
    text: str
    log: Path | None
    extras: dict[str, object]  # for the screen and -notify


Reply = Stepped | Freed | Ended | Lost  # for the dispatcher to act on
Message = Reply | Happened | Opened | HeldUp | Logged
