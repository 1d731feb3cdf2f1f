"""A file of lines that owl rewrites while shells and editors, which take no lock, also write to it.

Another program may write at any moment, and may keep the file open for as long as it likes. So owl never overwrites or
deletes the file. It swaps the new file in, and keeps the old one in a hidden folder until no program can write to it
any more. Whatever is still written to an old file is merged into the current one. In that folder, N counts up:

    N.old            a file that was swapped out, or one whose lines were to be appended
    N.seen           the content of N.old that the current file already reflects

A rewrite must change the current file and some `.seen` files as one step. It first writes

    M.next           the content that each M.seen is to get
    N.new            the new current file
    N.<hash>.commit  the content that N.seen is to get, with the hash of N.new in its name

Until the last of these exists, the others are ignored. From then on `_finish_rewrite` completes the rewrite, in this
run or the next. But an edit of owl's that has not touched the file yet is given up, as another program may have
changed the same line since. Its caller makes it again."""

import hashlib
import logging
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from owl.stop import Stop
from owl.storage import durable, locks, renames, writers
from owl.storage.lines import is_extension, merge, unterminated

FOLDER_NAME = ".{}.owl-1"  # with the file's name, and the version of the layout above
OPEN_FILES_ARE_LOCKED = sys.platform == "win32"

# A last line with no line end may be half written. It counts once its file is closed and has not changed for so long.
QUIET_SECONDS = 10.0
# An old file is kept this long even if it is closed, since a program may be in the middle of opening it.
GRACE_SECONDS = 0.2
# Where the system cannot tell whether an old file is closed, the newest so many are kept, for so long.
UNCERTAIN_FILES, UNCERTAIN_SECONDS = 100, 24 * 3600.0
_POLL_SECONDS = 0.1

T = TypeVar("T")
log = logging.getLogger(__name__)


class SharedFile:
    """Reads and rewrites one such file, whose lock the caller holds.

    The argument `read` returns the content of a file, which is empty if the file is missing."""

    def __init__(self, path: Path, read: Callable[[Path], bytes], stop: Stop) -> None:
        self._path, self._read_content, self._stop = path, read, stop
        self._locate()
        self._created = time.time()
        self._complete_tail = b""  # the current file's last line, if it has no line end and is known to be complete

    def has_old_files(self) -> bool:
        return self._folder.exists()

    def read(self) -> bytes:
        """Return the file's complete lines, after merging into it whatever has been written to old files."""
        self._locate()
        self._finish_rewrite()
        content = merged = self.complete_lines(self._path)
        seen_next = {}
        for old in self._old_files():
            seen = old.with_suffix(".seen")
            if not self._is_past_grace(old) and seen.exists() and old.stat().st_size == seen.stat().st_size:
                continue
            base, theirs = durable.read(seen), self.complete_lines(old)
            if theirs != base and (is_extension(base, theirs) or not writers.is_open(old)):  # or a save is under way
                merged, seen_next[old] = merge(base, merged, theirs), theirs
        if seen_next:
            self._rewrite(content, merged, seen_next)
        return merged

    def replace(self, old: bytes, new: bytes) -> bytes:
        """Change the file, which was read as `old`, to `new`. Return `new` with the changes that others have made."""
        current = self.complete_lines(self._path)
        merged = merge(old, new, current)
        self._rewrite(current, merged, {})
        return merged

    def take(self, source: Path, seen: bytes = b"") -> None:
        """Take over another file. `read` will append its lines, except for `seen`, and all that it gains later."""
        old = self._next_name(".old")
        durable.replace(old.with_suffix(".seen"), seen)
        with suppress(FileNotFoundError):
            when_closed(lambda: durable.move(source.resolve(), old), source, self._stop)

    def complete_lines(self, path: Path) -> bytes:
        """Return the content of a file, without a last line that a program is still writing."""
        content, since = self._read(path), time.monotonic()
        while (tail := unterminated(content)) and (path, tail) != (self._path, self._complete_tail):
            is_open = writers.is_open(path)
            is_complete = not is_open and (self._is_quiet(path) or time.monotonic() - since >= QUIET_SECONDS)
            if not is_complete:
                locks.sleep(_POLL_SECONDS, self._stop)
            if (again := self._read(path)) != content:
                content, since = again, time.monotonic()
            elif is_open:
                content = content.removesuffix(tail)
            elif is_complete:
                break
        if path == self._path:
            self._complete_tail = unterminated(content)
        return content

    def wait_out_grace(self) -> None:
        """Sleep until GRACE_SECONDS have passed for every old file."""
        ages = [self._age(old) for old in self._old_files()]
        time.sleep(max(0, GRACE_SECONDS - min(ages, default=GRACE_SECONDS)))

    def delete_old_files(self) -> None:
        """Delete the old files that can gain no more lines, and the folder once it is empty."""
        for rank, old in enumerate(reversed(self._old_files())):
            is_surplus = rank >= UNCERTAIN_FILES
            if not (is_surplus or self._is_past_grace(old)):
                continue
            has_expired = is_surplus or self._age(old) > UNCERTAIN_SECONDS
            is_finished = writers.is_closed(old) or (has_expired and not writers.is_open(old))
            if is_finished and self._read(old) == durable.read(old.with_suffix(".seen")):
                durable.remove(old)
                durable.remove(old.with_suffix(".seen"))
        with suppress(OSError):  # unless it is empty
            self._folder.rmdir()

    def _locate(self) -> None:
        self._target = self._path.resolve()  # a link stays a link
        self._folder = self._target.with_name(FOLDER_NAME.format(self._target.name))

    def _rewrite(self, current: bytes, new: bytes, seen_next: dict[Path, bytes]) -> None:
        staged = self._next_name(".new")
        try:
            for old, seen in seen_next.items():
                durable.write(old.with_suffix(".next"), seen)
            durable.write(staged, new)
            with suppress(OSError):
                shutil.copymode(self._target, staged)
            durable.replace(staged.with_suffix(f".{_hash(new)}.commit"), current)
        finally:  # after a failure, this deletes what was written
            self._finish_rewrite(is_recovery=False)
        self._complete_tail = unterminated(new)

    def _finish_rewrite(self, is_recovery: bool = True) -> None:
        """Complete a rewrite that has been committed, and delete the files of one that has not."""
        for commit in list(self._folder.glob("[0-9]*.commit")):
            number, digest, _ = commit.name.split(".")
            staged, old = self._folder / f"{number}.new", self._folder / f"{number}.old"
            if is_recovery and staged.exists() and self._target.exists() and staged.samefile(self._target):
                durable.remove(staged)
            if staged.exists() and _hash(staged.read_bytes()) == digest:
                is_edit = staged.read_bytes() != durable.read(commit) and not any(self._folder.glob("[0-9]*.next"))
                if is_recovery and is_edit and not old.exists():
                    durable.remove(commit)
                    continue
                self._swap(staged, old, durable.read(commit))
            if staged.exists() and not old.exists():  # it was exchanged, and so is the old file
                staged.rename(old)
            for seen_next in list(self._folder.glob("[0-9]*.next")):
                seen_next.replace(seen_next.with_suffix(".seen"))
            commit.replace(old.with_suffix(".seen"))
        paths = set(self._folder.glob("*"))
        for path in paths:
            is_orphan = path.suffix == ".seen" and path.with_suffix(".old") not in paths
            if is_orphan or path.suffix in (".new", ".next", durable.TEMP_SUFFIX):
                durable.remove(path)

    def _swap(self, staged: Path, old: Path, current: bytes) -> None:
        """Give `staged` the file's name. The file that had this name becomes `staged` or `old`."""
        if old.exists() or not renames.exchange(staged, self._target):
            while not self._swap_in_two_steps(staged, old, current):
                pass
        durable.sync_folder(self._folder)
        durable.sync_folder(self._target.parent)

    def _swap_in_two_steps(self, staged: Path, old: Path, current: bytes) -> bool:
        """Move the file away, and `staged` into its place. Return False if another program took the name between."""
        target, new = self._target, staged.read_bytes()
        if not old.exists():
            with suppress(FileNotFoundError):
                when_closed(lambda: target.rename(old), self._path, self._stop)
        elif target.exists():  # of its lines, only those that owl does not have are wanted
            content, known = self._read(target), {*current.splitlines(), *new.splitlines()}
            seen = b"".join(line for line in content.splitlines(keepends=True) if line.rstrip(b"\r\n") in known)
            self.take(target, content if new.startswith(content) else seen)
        try:
            if not renames.without_replacing(staged, target):
                if not old.exists():  # or a restart would take the copy for the old file
                    durable.replace(old, current)
                target.touch(exist_ok=False)
                durable.append(target, new)
                durable.remove(staged)
        except FileExistsError:
            return False
        return True

    def _old_files(self) -> list[Path]:
        """Return the old files, oldest first."""
        return sorted(self._folder.glob("[0-9]*.old"), key=_number)

    def _next_name(self, suffix: str) -> Path:
        """Return a name with an unused number, creating the folder if need be."""
        if not self._folder.exists():
            self._folder.mkdir()
            with suppress(OSError):  # a pool may have several users
                shutil.copymode(self._folder.parent, self._folder)
        return self._folder / f"{max(map(_number, self._folder.glob('[0-9]*')), default=0) + 1}{suffix}"

    def _is_past_grace(self, old: Path) -> bool:
        return self._age(old) >= GRACE_SECONDS

    def _age(self, old: Path) -> float:
        """Return the seconds since an old file was swapped out or last merged."""
        seen = old.with_suffix(".seen")
        return abs(time.time() - (seen if seen.exists() else old).stat().st_ctime)

    def _is_quiet(self, path: Path) -> bool:
        """Return True if the file was last changed before owl started, or at least QUIET_SECONDS ago."""
        try:
            return path.stat().st_mtime <= max(self._created, time.time() - QUIET_SECONDS)
        except FileNotFoundError:
            return True

    def _read(self, path: Path) -> bytes:
        return when_closed(lambda: self._read_content(path), path, self._stop)


def when_closed(action: Callable[[], T], path: Path, stop: Stop) -> T:
    """Repeat `action` for as long as Windows refuses it because another program has the file open."""
    quiet_until: float | None = time.monotonic() + 1
    while True:
        try:
            return action()
        except PermissionError:
            if not OPEN_FILES_ARE_LOCKED:
                raise
        if quiet_until is not None and time.monotonic() > quiet_until:
            log.warning(f"Waiting for another program to close {path}")
            quiet_until = None
        locks.sleep(_POLL_SECONDS, stop)


def _number(path: Path) -> int:
    return int(re.split(r"\D", path.name)[0])


def _hash(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()
