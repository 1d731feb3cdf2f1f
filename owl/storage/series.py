"""The saved states of one task: numbered files, of which the newest few are kept."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from owl.errors import OwlError
from owl.storage import durable

KEPT = 3  # the default and the minimum
BAD_SUFFIX = ".bad"  # added to the name of a file whose state turned out to be wrong

State = TypeVar("State")


class SavefileError(OwlError):
    """A savefile cannot be used. The text says what is wrong with it."""


class Series(ABC, Generic[State]):
    """Files named `<exponent>-<number>.<suffix>`. A higher number is newer, and the newest `kept` stay."""

    def __init__(self, folder: Path, exponent: int, suffix: str) -> None:
        self.folder = folder
        self.exponent = exponent
        self.kept = KEPT  # a lower value counts as KEPT
        self.protected: set[Path] = set()  # these are kept, however old
        self._suffix = suffix
        self._known_to_load: dict[Path, bool] = {}

    @abstractmethod
    def save(self, state: State) -> None:
        """Write the state as the newest file. Raise OSError, with the older files unchanged, if that fails."""

    @abstractmethod
    def _read(self, path: Path) -> State: ...

    def path(self, number: int) -> Path:
        return self.folder / f"{self.exponent}-{number:09}.{self._suffix}"

    def newest_first(self) -> list[Path]:
        """Return every file that the task could resume from."""
        numbers = self._numbered()
        return sorted(numbers, key=lambda path: -numbers[path])

    def load(self, path: Path) -> State:
        """Return the state in a file, or raise SavefileError. This makes every test that needs no squarings."""
        try:
            return self._read(path)
        except OSError as error:
            raise SavefileError(f"it cannot be read: {error.strerror}") from error

    def newest(self) -> State | None:
        """Return the newest state that loads, without changing or reporting anything."""
        for path in self.newest_first():
            try:
                return self.load(path)
            except SavefileError:
                continue
        return None

    def pass_over(self, path: Path) -> None:
        """Note that a file did not load. Pruning then neither deletes it nor counts it among those kept."""
        self._known_to_load[path] = False

    def remove(self) -> None:
        """Delete the whole series, oldest first, so that a kill on the way leaves the newest."""
        self._delete([*self._renamed(BAD_SUFFIX), *reversed(self.newest_first())])

    def remove_temporary_files(self) -> None:
        """Delete the files that a killed owl was writing."""
        self._delete([])

    def keep_only_newest(self) -> None:
        """Delete all files but the newest that loads."""
        newest = next(filter(self._loads, self.newest_first()), None)
        self._delete([path for path in self.newest_first() if path != newest])

    def _write(self, number: int, *parts: bytes) -> None:
        path = self.path(number)
        self.folder.mkdir(parents=True, exist_ok=True)
        durable.replace(path, *parts)
        self._known_to_load[path] = True
        self._prune(number)

    def _prune(self, newest: int) -> None:
        """Delete surplus files. Those that do not load, or have a higher number, are neither counted nor deleted."""
        older = [path for path, n in sorted(self._numbered().items(), key=lambda item: -item[1]) if n < newest]
        surplus = list(filter(self._loads, older))[max(self.kept, KEPT) - 1 :]
        with suppress(PermissionError):  # on Windows, while a program reads one; the next save tries again
            self._delete([path for path in surplus if path not in self.protected])

    def _delete(self, paths: list[Path]) -> None:
        for path in [*paths, *self._renamed(durable.TEMP_SUFFIX)]:
            path.unlink(missing_ok=True)
            self._known_to_load.pop(path, None)

    def _loads(self, path: Path) -> bool:
        if path not in self._known_to_load:
            try:
                self.load(path)
                self._known_to_load[path] = True
            except SavefileError:
                self.pass_over(path)
        return self._known_to_load[path]

    def _renamed(self, ending: str) -> list[Path]:
        """Return the files that have the name of one of this series, followed by `ending`."""
        paths = self.folder.glob(f"{self.exponent}-*{ending}")
        return [path for path in paths if self._number_of(path.with_suffix("")) is not None]

    def _numbered(self) -> dict[Path, int]:
        paths = self.folder.glob(f"*.{self._suffix}")
        return {path: number for path in paths if (number := self._number_of(path)) is not None}

    def _number_of(self, path: Path) -> int | None:
        match = re.fullmatch(rf"{self.exponent}-(\d+)\.{re.escape(self._suffix)}", path.name, re.ASCII)
        return int(match[1]) if match else None


class NoFiles(Series[State]):
    """A series that saves nothing, for work that must leave no files."""

    def __init__(self, exponent: int) -> None:
        super().__init__(Path(), exponent, suffix="")

    def newest_first(self) -> list[Path]:
        return []

    def save(self, state: State) -> None:
        pass

    def _read(self, path: Path) -> State:
        raise SavefileError("it is missing")
