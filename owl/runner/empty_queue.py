"""Tells a hook how long owl has been waiting for work."""

import time

from owl.tasks.events import Event, QueueEmpty, QueueRefilled


class EmptyQueue:
    def __init__(self) -> None:
        self._since: float | None = None

    def note(self, event: Event) -> None:
        if isinstance(event, QueueEmpty):
            self._since = time.monotonic()
        elif isinstance(event, QueueRefilled):
            self._since = None

    def has_just_lasted(self, seconds: float) -> bool:
        """Return True if the wait has lasted this long, but only once for each wait."""
        since = self._since
        if has_lasted := since is not None and time.monotonic() - since >= seconds:
            self._since = None
        return has_lasted
