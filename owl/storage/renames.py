"""Two atomic renames that Python's os module lacks. Not every operating system and file system has them."""

import ctypes
import errno
import os
import sys
from pathlib import Path

from owl.storage.durable import NO_ROOM, remove

_AT_FDCWD = -100
_EXCHANGE = 2  # Linux's RENAME_EXCHANGE, and macOS's RENAME_SWAP
_NO_REPLACE = 4 if sys.platform == "darwin" else 1  # RENAME_EXCL, and RENAME_NOREPLACE
_LIBC = None if sys.platform == "win32" else ctypes.CDLL(None, use_errno=True)


def exchange(first: Path, second: Path) -> bool:
    """Swap the names of two files. Return False, and change nothing, if that is not possible here."""
    return _rename(first, second, _EXCHANGE)


def without_replacing(source: Path, target: Path) -> bool:
    """Rename a file, or raise FileExistsError if the target exists.

    Return False, and change nothing, if that is not possible here. A kill may leave the file under both names."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno in (errno.EEXIST, *NO_ROOM):
            raise
        if sys.platform != "win32":
            return _rename(source, target, _NO_REPLACE)
        source.rename(target)
    else:
        remove(source)
    return True


def _rename(source: Path, target: Path, flag: int) -> bool:
    sys.audit("os.rename", source, target, -1, -1)
    if call := getattr(_LIBC, "renameat2", None):
        failed = call(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), flag)
    elif call := getattr(_LIBC, "renamex_np", None):
        failed = call(bytes(source), bytes(target), flag)
    else:
        return False
    if failed and (code := ctypes.get_errno()) in (errno.EEXIST, *NO_ROOM):
        raise OSError(code, os.strerror(code), str(target))
    return not failed
