"""The lock that GIMPS programs agree on: whoever creates `F.lck` may use the file F, and deletes the lock after.

Other programs leave the lock empty. owl signs its own, so that the lock of a killed owl can be told and broken."""

import logging
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from owl.gimps import durable
from owl.stop import Stop

_POLL_SECONDS = 0.05
_QUIET_SECONDS = 1.0  # a shorter wait is not worth a log line
_SIGNATURE = re.compile(rb"owl host=(?P<host>.*) pid=(?P<pid>\d{1,9}) started=(?P<started>\d{1,12})\n")

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, stop: Stop) -> Iterator[None]:
    lock = path.with_name(path.name + ".lck")
    quiet_until: float | None = time.monotonic() + _QUIET_SECONDS
    while lock.exists() or not _take(lock):
        if _left_by_dead_owl(lock):
            log.warning(f"Removing {lock}, left by an owl that was killed")
            lock.unlink(missing_ok=True)
            continue
        if quiet_until is not None and time.monotonic() > quiet_until:
            log.warning(f"Waiting for {lock}; delete it if no other program is using {path}")
            quiet_until = None
        stop.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _take(lock: Path) -> bool:
    """Sign a draft and then link it, so that a kill never leaves an unsigned lock, which nobody may break."""
    host, pid = socket.gethostname(), os.getpid()
    signature = f"owl host={host} pid={pid} started={psutil.Process().create_time():.0f}\n".encode()
    draft = lock.with_name(f"{lock.name}.{host}.{pid}{durable.DRAFT_SUFFIX}")
    try:
        draft.write_bytes(signature)
        try:
            os.link(draft, lock)
        except OSError:  # Either the lock is taken, which shows again here, or the file system has no links.
            lock.touch(exist_ok=False)
            draft.replace(lock)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True


def _left_by_dead_owl(lock: Path) -> bool:
    owner = _SIGNATURE.fullmatch(durable.read(lock))
    if not owner or owner["host"] != socket.gethostname().encode():
        return False
    try:
        process = psutil.Process(int(owner["pid"]))
        pid_reused = abs(process.create_time() - int(owner["started"])) > 2
        return pid_reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False
