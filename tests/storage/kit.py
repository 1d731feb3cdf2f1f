"""Runs code with something happening before each of its file operations in turn."""

import itertools
import os
import sys
import traceback

FILE_EVENTS = "open", "os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir"
_KILLED = 99


def in_a_child(action, step=0, mishap=lambda: os._exit(_KILLED)):
    """Run `action` in a forked process, and call `mishap` before its file operation number `step`.

    Return True if it had that many."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, _KILLED)
        return status == _KILLED
    steps = itertools.count(1)

    def audit(event, arguments):
        if event in FILE_EVENTS and not str(arguments[0]).startswith("/proc") and next(steps) == step:
            mishap()

    try:
        os.fsync = lambda descriptor: None
        sys.addaudithook(audit)
        action()
        os._exit(_KILLED if next(steps) > step > 0 else 0)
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
