"""Writes files so that a kill, a power cut or a full disk leaves either the old content or the new."""

import errno
import io
import logging
import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from owl.stop import Stop

TEMP_SUFFIX = ".tmp"
RETRY_SECONDS = 5.0
_TRIES_WHILE_OPEN = 30
NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

T = TypeVar("T")
log = logging.getLogger(__name__)


def replace(path: Path, *parts: bytes, sync: bool = True, concurrent: bool = False) -> None:
    """Make `parts` the content of the file. A reader finds the old content or the new, never a mixture.

    Without `sync` a power cut may leave the file empty, which suits caches and the status file. Set `concurrent` if
    other processes may replace the file at the same time."""
    path = path.resolve()  # a link stays a link
    temp = path.with_name(f"{path.name}.{uuid.uuid4().hex}{TEMP_SUFFIX}" if concurrent else path.name + TEMP_SUFFIX)
    try:
        with suppress(OSError):  # the content of a private file is private from the start
            os.close(os.open(temp, os.O_CREAT | os.O_WRONLY, path.stat().st_mode | stat.S_IWUSR))
        write(temp, *parts, sync=sync)
        with suppress(OSError):
            shutil.copymode(path, temp)
        retry_while_open(lambda: temp.replace(path))
    finally:
        remove(temp)
    if sync:
        sync_folder(path.parent)


def write(path: Path, *parts: bytes, sync: bool = True) -> None:
    """Write a file that nobody reads yet. A kill may leave only a part of it."""
    with path.open("wb") as file:
        file.writelines(parts)
        if sync:
            file.flush()
            _sync(file.fileno())


def move(source: Path, target: Path) -> None:
    """Move a file, also onto another disk, so that the target appears whole and survives a power cut."""
    try:
        retry_while_open(lambda: source.replace(target))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        replace(target, source.read_bytes())
        remove(source)
    sync_folder(target.parent)


def remove(path: Path) -> None:
    """Delete the file, if there is one."""
    retry_while_open(lambda: path.unlink(missing_ok=True))


def append(path: Path, data: bytes) -> None:
    """Append to a file whose lock the caller holds."""
    with path.open("ab", buffering=0) as file:
        append_to(file, data)
    sync_folder(path.parent)


def append_lines(path: Path, lines: Sequence[bytes]) -> None:
    """Append lines, if there are any, to a file that no other program is writing."""
    if lines:
        with path.open("a+b", buffering=0) as file:
            append_to(file, as_next_lines(file, lines))
        sync_folder(path.parent)


def as_next_lines(file: io.FileIO, lines: Sequence[bytes]) -> bytes:
    """Return the lines as they are to be appended to the open file, whose last line may lack its end."""
    file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
    return missing_newline(file.read(1)) + b"".join(line + b"\n" for line in lines)


def append_to(file: io.FileIO, data: bytes) -> None:
    """Append to an open file. If only a part fits, that part is removed again."""
    size = file.seek(0, os.SEEK_END)
    try:
        while data:
            data = data[file.write(data) :]
        _sync(file.fileno())
    except OSError:
        file.truncate(size)
        raise


def read(path: Path) -> bytes:
    """Return the file's content. A missing file counts as empty."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def open_to_read(path: Path) -> BinaryIO:
    """Open a file that another process may replace. Windows refuses that in the moment when it does."""
    return retry_while_open(lambda: path.open("rb"))


def missing_newline(data: bytes) -> bytes:
    """Return a newline if the last line of `data` lacks one, or else nothing."""
    return b"\n" if data and not data.endswith(b"\n") else b""


def when_there_is_room(action: Callable[[], T], purpose: str, stop: Stop) -> T:
    """Return what `action` returns, repeating it for as long as it fails on a full disk."""
    has_warned = False
    while True:
        try:
            return action()
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            if not has_warned:
                log.warning(f"Waiting for room to {purpose}: {error.strerror}", extra={"errno": error.errno})
                has_warned = True
        stop.sleep(RETRY_SECONDS)


def sync_folder(folder: Path) -> None:
    """Make the folder's new names survive a power cut. Windows and some network file systems do not offer this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def retry_while_open(action: Callable[[], T]) -> T:
    """Retry an action for 3 s. Windows refuses a rename or a deletion while a virus scanner, say, has the file open."""
    for _ in range(_TRIES_WHILE_OPEN):
        with suppress(PermissionError):
            return action()
        time.sleep(0.1)
    return action()


def _sync(descriptor: int) -> None:
    """Have the file's data reach the disk. On macOS fsync leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # some file systems lack it, and fsync reports any real failure again
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
