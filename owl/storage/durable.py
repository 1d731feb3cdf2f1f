"""Writes that happen whole or not at all, whatever befalls the process, the power or the disk."""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from owl.stop import Stop

TEMP_SUFFIX = ".tmp"
RETRY_SECONDS = 5.0
_TRIES_WHILE_OPEN = 30
NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

T = TypeVar("T")
log = logging.getLogger(__name__)


def replace(path: Path, *parts: bytes) -> None:
    """Make `parts` the content of the file. A reader finds the old content or the new, never a mixture."""
    path = path.resolve()  # a link stays a link
    temp = path.with_name(path.name + TEMP_SUFFIX)
    try:
        with temp.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(path, temp)
        _once_closed(lambda: temp.replace(path))
    finally:
        remove(temp)
    _sync_folder(path.parent)


def move(source: Path, target: Path) -> None:
    """So that it lasts, and also onto another disk. The target appears whole."""
    try:
        _once_closed(lambda: source.replace(target))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        replace(target, source.read_bytes())
        remove(source)
    _sync_folder(target.parent)


def remove(path: Path) -> None:
    """Delete the file, if there is one."""
    _once_closed(lambda: path.unlink(missing_ok=True))


def append(path: Path, data: bytes) -> None:
    """Add to the file, whose lock the caller holds. If only a part fits, that part is taken back."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
    _sync_folder(path.parent)


def read(path: Path) -> bytes:
    """The file's content. A missing file counts as empty."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def missing_newline(data: bytes) -> bytes:
    """What must follow `data` before another line can."""
    return b"\n" if data and not data.endswith(b"\n") else b""


def when_there_is_room(action: Callable[[], T], purpose: str, stop: Stop) -> T:
    """Repeat `action` for as long as it fails on a full disk."""
    said = False
    while True:
        try:
            return action()
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            if not said:
                log.warning(f"Waiting for room to {purpose}: {error.strerror}")
                said = True
        stop.sleep(RETRY_SECONDS)


def _once_closed(action: Callable[[], object]) -> None:
    """Windows neither renames nor deletes a file while any program has it open: a virus scanner, or another owl."""
    for _ in range(_TRIES_WHILE_OPEN):
        with suppress(PermissionError):
            action()
            return
        time.sleep(0.1)
    action()


def _sync_folder(folder: Path) -> None:
    """Make a new name last. Windows and some network file systems do not offer this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
