"""The lock that GIMPS programs agree on: whoever creates `F.lck` may use the file F, and deletes the lock afterwards.

Other programs leave the lock empty. owl writes a signature into its own, so that a lock left by a killed owl can be
recognised and removed. An unsigned lock is never removed, so owl's must appear with the signature already in it."""

import errno
import glob
import logging
import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from owl.stop import Stop
from owl.storage import durable, renames
from owl.storage.signatures import is_alive, is_signature, signature

ABANDONED_SECONDS = 600.0  # an owl on another host that leaves its lock untouched for so long is taken for dead
_POLL_SECONDS = 0.05
_QUIET_SECONDS = 1.0  # a shorter wait is not worth a log line
_SIGNATURE_FILE = "owner"  # in a lock that is a folder

_held: set[Path] = set()

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, stop: Stop) -> Iterator[None]:
    """Hold the file's lock, waiting for as long as a live program has it."""
    lock = _lock_of(path)
    quiet_until: float | None = time.monotonic() + _QUIET_SECONDS
    seen, seen_since = None, 0.0
    while lock.exists() or not _take(lock):
        if (state := _signature_and_time(lock)) != seen:
            seen, seen_since = state, time.monotonic()  # by this host's clock alone, as clocks differ
        if state and _is_abandoned(state[0], time.monotonic() - seen_since):
            with locked(lock, stop):  # or the slower of two owls would remove the lock that the faster has just taken
                if _signature_and_time(lock) == state:
                    log.warning(f"Removing {lock}, left by an owl that was killed")
                    _release(lock)
            continue
        if quiet_until is not None and time.monotonic() > quiet_until:
            log.warning(f"Waiting for {lock}; delete it if no other program is using {path}")
            quiet_until = None
        sleep(_POLL_SECONDS, stop)
    _held.add(lock)
    try:
        yield
    finally:
        _held.discard(lock)
        state = _signature_and_time(lock)
        if not state or state[0] == signature():  # otherwise the user or another owl broke it, and it has a new holder
            durable.when_there_is_room(lambda: _release(lock), f"remove {lock}", stop)  # a folder is renamed first


def sleep(seconds: float, stop: Stop) -> None:
    """Sleep, after touching the locks that this process holds, so that other hosts do not take them for abandoned."""
    for lock in _held:
        with suppress(OSError):
            os.utime(lock)
    stop.sleep(seconds)


def sweep(path: Path, stop: Stop) -> None:
    """Delete what killed owls have left: the file's lock, the locks on that lock, and their temporary files."""
    lock = _lock_of(path)
    temp = re.compile(rf"(?:\.lck)*\.{re.escape(socket.gethostname())}\.([0-9]{{1,9}}){re.escape(durable.TEMP_SUFFIX)}")
    for leftover in lock.parent.glob(f"{glob.escape(lock.name)}*"):
        ending = leftover.name.removeprefix(lock.name)
        with suppress(OSError):
            if (
                not ending.replace(".lck", "")
                and (state := _signature_and_time(leftover))
                and is_alive(state[0]) is False
            ):
                with locked(leftover.with_suffix(""), stop):
                    pass
            elif (owner := temp.fullmatch(ending)) and not psutil.pid_exists(int(owner[1])):
                _remove_temp(leftover)


def _take(lock: Path) -> bool:
    """Sign a temporary file and give it the lock's name. Return False if the lock exists."""
    temp = _temp_of(lock)
    _remove_temp(temp)  # an owl that had this process ID may have left it
    try:
        durable.write(temp, signature().encode())  # synced, or a power cut could leave the lock empty
        return renames.without_replacing(temp, lock) or _take_as_folder(temp, lock)
    except FileExistsError:
        return False
    finally:
        _remove_temp(temp)


def _take_as_folder(temp: Path, lock: Path) -> bool:
    """Take the lock where a file can only be renamed by replacing the target, as on FAT under FUSE.

    Renaming a folder replaces neither a file nor a folder that has a file in it."""
    temp.unlink()
    temp.mkdir()
    durable.write(temp / _SIGNATURE_FILE, signature().encode())
    try:
        temp.rename(lock)
    except OSError as error:
        if error.errno in (errno.ENOTDIR, errno.ENOTEMPTY):
            return False
        raise
    return True


def _release(lock: Path) -> None:
    if lock.is_dir():
        _remove_temp(lock.rename(_temp_of(lock)))  # emptying it in place would leave it unsigned
    else:
        durable.remove(lock)


def _remove_temp(temp: Path) -> None:
    if temp.is_dir():
        shutil.rmtree(temp)
    elif temp.exists():
        durable.remove(temp)


def _lock_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.lck")


def _temp_of(lock: Path) -> Path:
    return lock.with_name(f"{lock.name}.{socket.gethostname()}.{os.getpid()}{durable.TEMP_SUFFIX}")


def _signature_and_time(lock: Path) -> tuple[str, int] | None:
    """Return the lock's content and when it was last touched, or None if it cannot be read."""
    try:
        signed = lock / _SIGNATURE_FILE if lock.is_dir() else lock
        # Another program's lock is empty, and is never opened: on Windows its owner could not delete it meanwhile.
        content = signed.read_bytes() if signed.stat().st_size else b""
        return content.decode(errors="replace"), lock.stat().st_mtime_ns
    except OSError:
        return None


def _is_abandoned(signed: str, untouched_seconds: float) -> bool:
    if (alive := is_alive(signed)) is not None:
        return not alive
    return is_signature(signed) and untouched_seconds > ABANDONED_SECONDS
