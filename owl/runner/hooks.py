"""Lets a feature attach to a run: as a service, as a listener, or as a rule for when to work."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

from owl.tasks.events import Event

log = logging.getLogger(__name__)


class Hook:
    """Override what the feature needs, and add it to `HOOKS` in this package's `__init__`."""

    def start(self) -> None:
        """Start a service, before any work."""

    def stop(self) -> None:
        """Stop the service, however the run ends."""

    def on_event(self, exponent: int, event: Event) -> None:
        """Listen to an event. This may be called from any thread, and must return quickly."""

    def may_work(self) -> bool:
        """Return False to have every task save and leave its device, until this is True again."""
        return True


class Hooks:
    """All the hooks of a run. Their services run inside its `with` block."""

    def __init__(self, hooks: Iterable[Hook]) -> None:
        self._hooks = list(hooks)

    def __enter__(self) -> Self:
        with ExitStack() as started:
            for hook in self._hooks:
                hook.start()
                started.callback(hook.stop)
            self._started = started.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._started.close()

    def notify(self, exponent: int, event: Event) -> None:
        """Pass an event to every listener. One that fails never stops the work."""
        for hook in self._hooks:
            try:
                hook.on_event(exponent, event)
            except Exception as error:
                log.warning(f"{type(hook).__name__} failed: {error!r}")

    def may_work(self) -> bool:
        return all(hook.may_work() for hook in self._hooks)
