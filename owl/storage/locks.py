"""The lock that GIMPS programs agree on: whoever creates `F.lck` may use the file F, and deletes the lock after.

Other programs leave the lock empty. owl signs its own, so that the lock of a killed owl can be told and broken."""

import errno
import glob
import logging
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from owl.stop import Stop
from owl.storage import durable

ABANDONED_SECONDS = 600.0  # an owl on another host that leaves its lock untouched for so long is taken for dead
_POLL_SECONDS = 0.05
_QUIET_SECONDS = 1.0  # a shorter wait is not worth a log line
_SIGNATURE = re.compile(r"owl host=(?P<host>.*) pid=(?P<pid>\d{1,9}) started=(?P<started>\d{1,12})\n", re.ASCII)

_held: set[Path] = set()

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, stop: Stop) -> Iterator[None]:
    lock = path.with_name(path.name + ".lck")
    quiet_until: float | None = time.monotonic() + _QUIET_SECONDS
    seen, seen_since = None, 0.0
    while lock.exists() or not _take(lock):
        if (state := _state(lock)) != seen:
            seen, seen_since = state, time.monotonic()  # by this host's clock alone, as clocks differ
        if state and _is_abandoned(state[0], time.monotonic() - seen_since):
            with locked(lock, stop):  # or the slower of two owls would remove the lock that the faster has just taken
                if _state(lock) == state:
                    log.warning(f"Removing {lock}, left by an owl that was killed")
                    durable.remove(lock)
            continue
        if quiet_until is not None and time.monotonic() > quiet_until:
            log.warning(f"Waiting for {lock}; delete it if no other program is using {path}")
            quiet_until = None
        for other in _held:  # they are not abandoned
            with suppress(OSError):
                os.utime(other)
        stop.sleep(_POLL_SECONDS)
    _held.add(lock)
    try:
        yield
    finally:
        _held.discard(lock)
        durable.remove(lock)


def sweep(path: Path, stop: Stop) -> None:
    """Delete the drafts of its lock, and the lock on its lock, that killed owls have left."""
    lock = path.with_name(path.name + ".lck")
    temp = re.compile(rf"(?:\.lck)*\.{re.escape(socket.gethostname())}\.([0-9]{{1,9}}){re.escape(durable.TEMP_SUFFIX)}")
    for litter in lock.parent.glob(f"{glob.escape(lock.name)}.*"):
        ending = litter.name.removeprefix(lock.name)
        with suppress(OSError):
            if ending == ".lck" and is_alive(litter.read_text(errors="replace")) is False:
                with locked(lock, stop):
                    pass
            elif (owner := temp.fullmatch(ending)) and not psutil.pid_exists(int(owner[1])):
                litter.unlink()


def signature() -> str:
    return f"owl host={socket.gethostname()} pid={os.getpid()} started={psutil.Process().create_time():.0f}\n"


def is_alive(signed: str) -> bool | None:
    """Whether the owl with that signature still runs. None if this host cannot tell."""
    owner = _SIGNATURE.fullmatch(signed)
    if not owner or owner["host"] != socket.gethostname():
        return None
    try:
        process = psutil.Process(int(owner["pid"]))
        pid_reused = abs(process.create_time() - int(owner["started"])) > 2
        return not pid_reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def _take(lock: Path) -> bool:
    """Sign a draft and then link it, so that a kill never leaves an unsigned lock, which nobody may break."""
    temp = lock.with_name(f"{lock.name}.{socket.gethostname()}.{os.getpid()}{durable.TEMP_SUFFIX}")
    try:
        temp.write_bytes(signature().encode())
        try:
            os.link(temp, lock)
        except OSError as error:
            if error.errno in (errno.EEXIST, *durable.NO_ROOM):
                raise
            _take_without_link(temp, lock)
    except FileExistsError:
        return False
    finally:
        durable.remove(temp)
    return True


def _take_without_link(temp: Path, lock: Path) -> None:
    """For file systems such as FAT. The lock is unsigned for a moment."""
    lock.touch(exist_ok=False)
    try:
        durable.move(temp, lock)
    except OSError:
        durable.remove(lock)
        raise


def _state(lock: Path) -> tuple[str, int] | None:
    """Its signature, and when it was last touched."""
    try:
        return lock.read_bytes().decode(errors="replace"), lock.stat().st_mtime_ns
    except OSError:
        return None


def _is_abandoned(signed: str, untouched_seconds: float) -> bool:
    if (alive := is_alive(signed)) is not None:
        return not alive
    return bool(_SIGNATURE.fullmatch(signed)) and untouched_seconds > ABANDONED_SECONDS
