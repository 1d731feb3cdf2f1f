"""What the runner and a worker tell each other. All of it can cross a pipe."""

from dataclasses import dataclass
from pathlib import Path

from owl.gimps.assignments import Assignment
from owl.gimps.results import Result, TfResult
from owl.tasks.checking.schedule import IterationLimit
from owl.tasks.events import Progress


@dataclass(frozen=True)
class Start:
    job: int
    assignment: Assignment
    log: Path
    optional: bool = False  # a P-1 before a test, which is run only if it pays


@dataclass(frozen=True)
class Cancel:
    """Save, and end the job."""

    job: int


@dataclass(frozen=True)
class GoOn:
    """The answer to LevelDone."""

    wanted: bool


Request = Start | Cancel | GoOn | None  # None: there is no more to do


@dataclass(frozen=True)
class Advanced:
    job: int
    progress: Progress


@dataclass(frozen=True)
class LevelDone:
    job: int
    result: TfResult


@dataclass(frozen=True)
class Freed:
    """The job goes on without the device, and the worker can take another."""

    job: int


Outcome = Result | IterationLimit | Exception | None


@dataclass(frozen=True)
class Ended:
    job: int
    outcome: Outcome


@dataclass(frozen=True)
class Lost:
    """A worker's process has ended unasked, or cannot begin."""

    worker: int
    error: Exception


@dataclass(frozen=True)
class Logged:
    level: int
    text: str
    log: Path | None


Reply = LevelDone | Freed | Ended | Lost  # for the runner to act on
Message = Reply | Advanced | Logged
