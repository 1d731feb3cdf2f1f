"""Lists a folder's logs, and rotates one that has grown long.

AutoPrimeNet reads the end of a log, and takes a log that does not change for a stall. So a log keeps its name and its
newest lines, and only the older lines move, to `old-logs/<name>.<N>.log`. A higher N is newer."""

import re
import shutil
import threading
from contextlib import AbstractContextManager
from pathlib import Path

from owl.storage import durable

OLD_FOLDER = "old-logs"
MAX_BYTES = 10 * 2**20
KEPT_BYTES = 2**20  # weeks of lines, and so also the one that tells AutoPrimeNet the length of P-1's stage 1
KEPT_FILES = 5  # of each log
_OLD_NAME = re.compile(r"(?P<log>gpuowl.*)\.(?P<number>[0-9]{1,9})\.log")

rotation_lock = threading.Lock()  # a thread that holds it sees no line move


def current_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("gpuowl*.log"))


def old_in(folder: Path) -> list[Path]:
    """Return the files that rotation has made, the oldest of each log first."""
    found = (path for path in (folder / OLD_FOLDER).glob("*.log") if _OLD_NAME.fullmatch(path.name))
    return sorted(found, key=_log_and_number)


def all_in(folder: Path) -> list[Path]:
    """Return the current and the old logs, so that the lines of each log come in their order."""
    return sorted([*old_in(folder), *current_in(folder)], key=lambda path: path.name.partition(".")[0])


def rotate_if_long(path: Path, writers_lock: AbstractContextManager[object]) -> None:
    """Move the log's older lines to a new file, if it is over MAX_BYTES. A kill may repeat lines, but loses none.

    No line may be written to the log while `writers_lock` is held."""
    if (size := path.stat().st_size) <= MAX_BYTES:
        return
    with path.open("rb") as file:
        file.seek(size - KEPT_BYTES)
        file.readline()
        cut = file.tell()
    earlier = [old for old in old_in(path.parent) if _log_and_number(old)[0] == path.stem]
    number = _log_and_number(earlier[-1])[1] + 1 if earlier else 1
    target = path.parent / OLD_FOLDER / f"{path.stem}.{number}.log"
    target.parent.mkdir(exist_ok=True)
    with rotation_lock:
        try:
            shutil.copyfile(path, target)
            with target.open("r+b", buffering=0) as copy:
                copy.truncate(cut)
                durable.append_to(copy, b"")  # this syncs it
            with writers_lock:
                durable.replace(path, _read_from(path, cut))
        except OSError:
            durable.remove(target)
            raise
        for old in [*earlier, target][:-KEPT_FILES]:
            durable.remove(old)


def _read_from(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read()


def _log_and_number(old: Path) -> tuple[str, int]:
    name, _, number = old.stem.rpartition(".")
    return name, int(number)
