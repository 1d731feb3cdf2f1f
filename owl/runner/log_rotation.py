"""Keeps the folder's logs from growing without end."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from owl.gimps import logfiles
from owl.runner.hooks import PollingHook
from owl.settings import Settings

CHECK_SECONDS = 600.0


class LogRotation(PollingHook):
    def __init__(self, settings: Settings) -> None:
        self.poll_seconds = CHECK_SECONDS
        self._owns_folder = settings.verify is None  # -verify may run beside the owl that does

    def start(self) -> None:
        with suppress(OSError):  # the next poll reports it
            self.poll()
        super().start()

    def poll(self) -> None:
        if self._owns_folder:
            for path in logfiles.current_in(Path()):
                logfiles.rotate_if_long(path, _logging_held())


@contextmanager
def _logging_held() -> Iterator[None]:
    """Within the block, make every other thread wait with its log lines. Those of workers pass through this process."""
    with ExitStack() as held:
        for handler in logging.getLogger("owl").handlers:
            handler.acquire()
            held.callback(handler.release)
        yield
