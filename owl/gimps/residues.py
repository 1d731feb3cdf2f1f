"""Stores the residues from which a proof is built, in PRPLL's layout: `<p>/proof/<k>` holds a CRC and then x[k]."""

import os
import re
import shutil
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from gmpy2 import mpz

from owl.gimps.savefiles import crc_and_words, crc_of, to_residue, words_size
from owl.storage import durable
from owl.storage.series import SavefileError

_NAME = re.compile(rf"([0-9]+)({re.escape(durable.TEMP_SUFFIX)})?")


def folder_under(tmp_dir: Path, exponent: int) -> Path:
    return tmp_dir / str(exponent) / "proof"


class Residues:
    """The residues of one test. New ones go under the first of `tmp_dirs`, or else beside the savefiles.

    Those in any of these places are found."""

    def __init__(self, exponent: int, savefile_folder: Path, tmp_dirs: Sequence[Path] = ()) -> None:
        self.exponent = exponent
        self.file_size = 4 + words_size(exponent)
        self._folders = [*(folder_under(tmp_dir, exponent) for tmp_dir in tmp_dirs), savefile_folder / "proof"]
        self.folder = self._folders[0]

    def missing_folders(self) -> list[Path]:
        """Return the folders under `tmp_dirs` that are not there, as when a disk is not mounted."""
        return [folder for folder in self._folders[:-1] if not os.path.isdir(folder)]  # noqa: PTH112 (it never raises)

    def free_bytes(self) -> int:
        folder = self.folder.absolute()
        return shutil.disk_usage(next(filter(Path.exists, [folder, *folder.parents]))).free

    def stored(self) -> set[int]:
        """Return each k that has a file of the right size."""
        return {k for path, k in self._files().items() if not path.suffix and path.stat().st_size == self.file_size}

    def path(self, k: int) -> Path:
        paths = [folder / str(k) for folder in self._folders]
        return next(filter(os.path.exists, paths), paths[0])

    def save(self, k: int, residue: mpz) -> None:
        """Store x[k], or raise OSError. A folder under a -tmpDir is not created: its disk may be missing."""
        if self.folder == self._folders[-1]:
            self.folder.mkdir(parents=True, exist_ok=True)
        durable.replace(self.folder / str(k), *crc_and_words(residue, self.exponent))

    def load(self, k: int) -> mpz:
        """Return x[k], or raise SavefileError."""
        return to_residue(self._read(k), self.exponent)

    def load_each(self, ks: Sequence[int]) -> Generator[mpz, None, None]:
        """Yield what `load` returns for each k. A thread reads the next file while the caller works."""
        with ThreadPoolExecutor(1) as thread:
            reading = thread.submit(self._read, ks[0])
            for k in ks[1:]:
                earlier, reading = reading, thread.submit(self._read, k)
                yield to_residue(earlier.result(), self.exponent)
            yield to_residue(reading.result(), self.exponent)

    def delete(self, k: int) -> None:
        self._delete(folder / str(k) for folder in self._folders)

    def keep_only(self, ks: Iterable[int]) -> None:
        kept = set(ks)
        self._delete(path for path, k in self._files().items() if k not in kept or path.suffix)

    def remove(self) -> None:
        self.keep_only([])
        for folder in self._folders:
            for path in folder, folder.parent:
                with suppress(OSError):  # it fails unless the folder is empty
                    path.rmdir()

    def _read(self, k: int) -> memoryview:
        """Return the bytes of x[k], or raise SavefileError."""
        try:
            with self.path(k).open("rb") as file:
                data = memoryview(file.read(self.file_size))
        except FileNotFoundError:
            raise SavefileError("it is missing") from None
        except OSError as error:
            raise SavefileError(f"it cannot be read: {error.strerror}") from error
        if len(data) < self.file_size:
            raise SavefileError("it is cut short")
        if data[:4] == crc_of(words := data[4:]) or data[-4:] == crc_of(words := data[:-4]):  # gpuowl's CRC is last
            return words
        raise SavefileError("its CRC is wrong")

    def _files(self) -> dict[Path, int]:
        matches = {path: _NAME.fullmatch(path.name) for folder in self._folders for path in folder.glob("*")}
        return {path: int(match[1]) for path, match in matches.items() if match}

    def _delete(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                path.unlink()
