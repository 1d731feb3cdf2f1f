"""The files through which another terminal controls the owl of a folder.

The owl keeps its state in owl-control.json for as long as it runs. A request is a file such as owl-pause.request, which
holds the signature of the owl that it is meant for, so no later owl obeys it. The owl deletes it as its answer."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from owl.hours import Hours
from owl.storage import durable, signatures

STATE_FILE = Path("owl-control.json")
FORMAT = 1


@dataclass(frozen=True)
class State:
    """What a running owl tells other processes about when it works."""

    hours: Hours | None = None
    throttle: int = 100  # in percent
    can_pause: bool = True
    is_pause_asked: bool = False
    pause: str | None = None  # why it is paused, as in "until owl -resume"; set once its devices are free
    is_finishing: bool = False
    owner: str = field(default_factory=signatures.signature)


def store(state: State) -> None:
    """Replace the state file. Raises OSError."""
    fields = {"format": FORMAT, **vars(state), "hours": state.hours and str(state.hours)}
    durable.replace(STATE_FILE, json.dumps(fields).encode(), sync=False)


def load() -> State | None:
    """Return the state of the owl that works in this folder, or None if none does."""
    try:
        fields = json.loads(_read(STATE_FILE))
        if fields["format"] != FORMAT or signatures.is_alive(fields["owner"]) is False:
            return None
        return State(
            Hours.parse(fields["hours"]) if fields["hours"] else None,
            min(max(int(fields["throttle"]), 1), 100),
            bool(fields["can_pause"]),
            bool(fields["is_pause_asked"]),
            str(fields["pause"]) if fields["pause"] else None,
            bool(fields["is_finishing"]),
            fields["owner"],
        )
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        return None


def request_file(request: str) -> Path:
    return Path(f"owl-{request}.request")


def addressee(request: str) -> str:
    """Return the signature in the request's file, or "" if there is none."""
    return _read(request_file(request))


def _read(path: Path) -> str:
    """Return the file's text. On Windows it cannot be opened in the moment when it is replaced."""
    return durable.retry_while_open(lambda: durable.read(path)).decode(errors="replace")
