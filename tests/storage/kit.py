"""Runs code with something happening before each of its file operations in turn."""

import itertools
import os
import sys
import traceback

import pytest

FILE_EVENTS = "open", "os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir"
_KILLED = 99

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")


class Mishap:
    """Calls `happen` before the file operation number `step`. It cannot be uninstalled, so use it in a child."""

    def __init__(self, happen, step=0):
        self._happen, self.steps_left = happen, step
        sys.addaudithook(self._audit)

    def _audit(self, event, arguments):
        if event in FILE_EVENTS and not str(arguments[0]).startswith("/proc"):
            self.steps_left -= 1
            if self.steps_left == 0:
                self._happen()


def in_a_child(action, kill_at=0):
    """Run `action` in a forked process, which dies before its file operation number `kill_at`. Return True if so."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, _KILLED)
        return status == _KILLED
    try:
        os.fsync = lambda descriptor: None
        Mishap(lambda: os._exit(_KILLED), kill_at)
        action()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def killed_at_each_step(action):
    """Run `action` again and again, killing it one file operation later each time, and yield after each kill."""
    for step in itertools.count(1):
        if not in_a_child(action, step):
            return
        yield step
