"""Helpers for the tests that call a task directly, in the current folder."""

import errno
import os
from pathlib import Path

from owl import display
from owl.stop import Stop
from owl.storage import durable
from owl.tasks.events import Notice, Progress
from tests.faults import FaultyDevice, flip, once

DAMAGES = {"bit": flip, "low bit": lambda value: value ^ 1, "sign": lambda value: -value, "zero": lambda value: 0}


class Killed(BaseException):
    pass


class Told:
    """A Report that keeps the log lines, and asks for a stop at the first event for which `stop_at` holds."""

    def __init__(self, exponent, stop_at=lambda event: False):
        self.exponent, self.stop_at = exponent, stop_at
        self.stop, self.text = Stop(), ""

    def __call__(self, event):
        self.text += log_of([event])
        if self.stop_at(event):
            self.stop.requested = True


def of_type(kind):
    return lambda event: isinstance(event, kind)


def says(phrase):
    return lambda event: isinstance(event, Notice) and phrase in event.text


def log_of(events):
    """Return the log lines of these events, without the exponent."""
    return "".join(display.describe(event) + "\n" for event in events if not isinstance(event, Progress))


def progress_of(stage, done):
    return lambda event: isinstance(event, Progress) and event.stage == stage and event.done >= done


def faulty_at_each_step(run, damage, stride=1, first=1):
    """Yield a device for each step of `run(device)`, which damages that one step."""
    healthy = FaultyDevice()
    run(healthy)
    return (FaultyDevice(once(step, DAMAGES[damage])) for step in range(first, healthy.steps + 1, stride))


def fail_writes(monkeypatch, when, number=errno.ENOSPC):
    """Make `durable.replace` fail for each path that `when` accepts."""
    replace = durable.replace

    def failing(path, *parts, **options):
        if when(Path(path)):
            raise OSError(number, os.strerror(number))
        replace(path, *parts, **options)

    monkeypatch.setattr(durable, "replace", failing)
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0.0)


def failing_once(action, code):
    codes = [code]

    def failing(*arguments):
        if codes:
            raise OSError(codes.pop(), "refused")
        return action(*arguments)

    return failing


def skip_syncs(monkeypatch):
    """Turn fsync off, for tests that write thousands of files."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
