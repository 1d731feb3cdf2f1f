"""The commands -pause, -resume, -stop and -finish. Each sends the folder's owl a request, and awaits its effect."""

import time
from collections.abc import Callable
from pathlib import Path

from owl.cli.flags import Layer
from owl.errors import OwlError
from owl.runner.control import files
from owl.runner.control.files import State
from owl.runner.control.requests import UNTIL_RESUMED
from owl.settings import REQUESTS
from owl.stop import Stop, Stopped
from owl.storage import durable, signatures

ANSWER_SECONDS = 15.0
_POLL_SECONDS = 0.05

# For each request, whether it has had its effect on an owl that still runs, or a later request has undone it.
_HAS_EFFECT: dict[str, Callable[[State], bool]] = {
    "pause": lambda state: state.pause is not None or not state.is_pause_asked,
    "resume": lambda state: state.pause != UNTIL_RESUMED or state.is_pause_asked,
    "stop": lambda state: False,
    "finish": lambda state: True,
}


def named_in(command_line: Layer) -> str | None:
    """Return the request that the flags make, if any. Raises UsageError if it comes with other flags than -dir."""
    request = next((name for name in REQUESTS if name in command_line.fields), None)
    if request:
        command_line.require_alone(request, "to change a setting, stop owl and start it again")
    return request


def send(request: str, stop: Stop) -> None:
    """Send the request, wait for its effect, and print the state of the owl. Raises OwlError if none takes it."""
    if (state := files.load()) is None:
        advice = "start it with owl alone" if request == "resume" else "if it works in another folder, give -dir"
        raise OwlError(f"no owl is working in {Path.cwd()}; {advice}")
    if request == "pause" and not state.can_pause:
        raise OwlError("that owl counts the squarings of -iters, and cannot pause; -stop ends it")
    _deliver(request, state.owner, stop)
    try:
        print(_describe(_wait(request, state.owner, stop)))
    except Stopped:
        print(f"owl has the request, and will {request}")


def _deliver(request: str, owner: str, stop: Stop) -> None:
    """Leave the request until the owl takes it, or else take it back."""
    path, deadline = files.request_file(request), time.monotonic() + ANSWER_SECONDS
    try:
        durable.replace(path, owner.encode(), sync=False, concurrent=True)
    except OSError as error:
        raise OwlError(f"-{request} needs to write a small file in {Path.cwd()}: {error.strerror}") from None
    try:
        while path.exists() and _state_of(owner):
            if stop.requested or time.monotonic() > deadline:
                raise OwlError(f"the owl in {Path.cwd()} has not answered, so -{request} is withdrawn")
            time.sleep(_POLL_SECONDS)
    finally:
        durable.remove(path)


def _wait(request: str, owner: str, stop: Stop) -> State | None:
    """Return the owl's state once the request has had its effect, or None once the owl has exited."""
    if request in ("pause", "stop"):
        print("Waiting for owl to check and save its work", flush=True)
    while (state := _state_of(owner)) and not _HAS_EFFECT[request](state):
        stop.sleep(_POLL_SECONDS)
    while not state and signatures.is_alive(owner):  # it still holds the folder's lock
        stop.sleep(_POLL_SECONDS)
    return state


def _state_of(owner: str) -> State | None:
    state = files.load()
    return state if state and state.owner == owner else None


def _describe(state: State | None) -> str:
    if state is None:
        return "owl has stopped"
    now = f"owl is paused {state.pause}, and holds none of the card's memory" if state.pause else "owl is working"
    return now + ("; it exits after the tasks under way" if state.is_finishing else "")
