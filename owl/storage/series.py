"""The saved states of one task: numbered files, of which the newest few are kept."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Generic, TypeVar

from owl.errors import OwlError
from owl.storage import durable

KEPT = 3

State = TypeVar("State")


class SavefileError(OwlError):
    """Its text says what is wrong with the file."""


class Series(ABC, Generic[State]):
    """Files named `<exponent>-<number>.<suffix>`. A higher number is newer."""

    def __init__(self, folder: Path, exponent: int, suffix: str) -> None:
        self.folder = folder
        self.exponent = exponent
        self.protected: set[Path] = set()  # these are kept, however old
        self._suffix = suffix
        self._sound: dict[Path, bool] = {}  # as far as is known

    @abstractmethod
    def save(self, state: State) -> None:
        """Raises OSError, and the older files are then as they were."""

    @abstractmethod
    def _read(self, path: Path) -> State: ...

    def path(self, number: int) -> Path:
        return self.folder / f"{self.exponent}-{number:09}.{self._suffix}"

    def newest_first(self) -> list[Path]:
        numbers = self._numbered()
        return sorted(numbers, key=lambda path: -numbers[path])

    def load(self, path: Path) -> State:
        """Raises SavefileError. All that can be tested without arithmetic is tested."""
        try:
            return self._read(path)
        except OSError as error:
            raise SavefileError(f"it cannot be read: {error.strerror}") from error

    def newest(self) -> State | None:
        """Of those that load. For a look from outside: it changes and reports nothing."""
        for path in self.newest_first():
            try:
                return self.load(path)
            except SavefileError:
                continue
        return None

    def pass_over(self, path: Path) -> None:
        """This file did not load. It is left alone, and does not count among those kept."""
        self._sound[path] = False

    def remove(self) -> None:
        """Delete the whole series, oldest first, so that a kill on the way leaves the newest."""
        self._delete(self.newest_first()[::-1])

    def keep_only_newest(self) -> None:
        """Of those that load."""
        newest = next(filter(self._is_sound, self.newest_first()), None)
        self._delete([path for path in self.newest_first() if path != newest])

    def _write(self, number: int, *parts: bytes) -> None:
        path = self.path(number)
        self.folder.mkdir(parents=True, exist_ok=True)
        durable.replace(path, *parts)
        self._sound[path] = True
        self._prune(number)

    def _prune(self, newest: int) -> None:
        """Only sound files behind the newest count, and only those are deleted."""
        older = [path for path, n in sorted(self._numbered().items(), key=lambda item: -item[1]) if n < newest]
        surplus = list(filter(self._is_sound, older))[KEPT - 1 :]
        self._delete([path for path in surplus if path not in self.protected])

    def _delete(self, paths: list[Path]) -> None:
        for path in [*paths, *self.folder.glob(f"*.{self._suffix}{durable.TEMP_SUFFIX}")]:
            path.unlink(missing_ok=True)
            self._sound.pop(path, None)

    def _is_sound(self, path: Path) -> bool:
        if path not in self._sound:
            try:
                self.load(path)
                self._sound[path] = True
            except SavefileError:
                self.pass_over(path)
        return self._sound[path]

    def _numbered(self) -> dict[Path, int]:
        paths = self.folder.glob(f"*.{self._suffix}")
        return {path: number for path in paths if (number := self._number_of(path)) is not None}

    def _number_of(self, path: Path) -> int | None:
        match = re.fullmatch(rf"{self.exponent}-(\d+)\.{re.escape(self._suffix)}", path.name, re.ASCII)
        return int(match[1]) if match else None


class NoFiles(Series[State]):
    """For work that is to leave nothing behind."""

    def __init__(self, exponent: int) -> None:
        super().__init__(Path(), exponent, suffix="")

    def newest_first(self) -> list[Path]:
        return []

    def save(self, state: State) -> None:
        pass

    def _read(self, path: Path) -> State:
        raise SavefileError("it is missing")
