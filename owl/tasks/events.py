"""What a task has to tell. `k` counts the squarings done, and `pace` is in seconds for each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PassedOver:
    savefile: Path
    reason: str


@dataclass(frozen=True)
class NoneLoaded:
    folder: Path


@dataclass(frozen=True)
class Began:
    k: int
    block: int
    res64: int
    savefile: Path | None


@dataclass(frozen=True)
class Advanced:
    """A block has been handed to the engine. Nothing is checked yet."""

    k: int
    pace: float


@dataclass(frozen=True)
class Checked:
    k: int
    res64: int
    pace: float
    check_seconds: float  # with the save
    errors: int


@dataclass(frozen=True)
class CheckFailed:
    k: int
    back_to: int
    errors: int


@dataclass(frozen=True)
class MovingUp:
    roundoff: float | None  # None if the cause is repeated errors


@dataclass(frozen=True)
class SaveFailed:
    k: int
    reason: str


@dataclass(frozen=True)
class Stopping:
    pass


@dataclass(frozen=True)
class Confirmed:
    """gmpy2 alone came to the same final residue."""


Note = PassedOver | NoneLoaded | Began | Checked | CheckFailed | MovingUp | SaveFailed | Stopping | Confirmed
Event = Note | Advanced
Report = Callable[[Event], None]
