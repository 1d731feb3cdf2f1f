"""The user's copy of AutoPrimeNet: how to run it, whether it sends owl's results, and the edit that makes it do so.

It sends only the results that match its RESULT_PATTERN, a list of programs' names."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from owl.errors import OwlError
from owl.gimps.results import PROGRAM
from owl.runner.primenet.guard import NO_WINDOW
from owl.storage import durable

SOURCE = "https://github.com/tdulcet/AutoPrimeNet"
LAST_WITHOUT_OWL = 1, 2, 2  # the newest version that is known to leave owl's results unsent
_VERSION_SECONDS = 60.0
_PATTERN = re.compile(rb"^RESULT_PATTERN = re\.compile\(\s*r'(?P<pattern>(?P<start>\"\(\?:)?[^'\n]*)'", re.MULTILINE)
_SAMPLE = b'{"program":{"name":"%s","version":"0"}}' % PROGRAM.encode()


@dataclass(frozen=True)
class Program:
    path: Path

    @property
    def is_script(self) -> bool:
        return self.path.suffix.lower() == ".py"

    @property
    def command(self) -> list[str]:
        return [*[sys.executable] * self.is_script, str(self.path.absolute())]

    @property
    def original(self) -> Path:
        """Where the script is kept as it was before the edit."""
        return self.path.with_name(f"{self.path.name}.orig")

    def require(self) -> None:
        """Raise OwlError unless the file can be run."""
        if not self.path.is_file():
            raise OwlError(f"-primenet: there is no file {self.path.absolute()}; get autoprimenet.py from {SOURCE}")
        if not self.is_script and not os.access(self.path, os.X_OK):
            raise OwlError(f"-primenet: {self.path.absolute()} is neither a .py script nor an executable")

    def drops_results(self) -> bool:
        """Return True if this copy is known to leave owl's results unsent. An executable is asked for its version."""
        if self.is_script:
            return _drops_results(self.path.read_bytes())
        with suppress(OSError, subprocess.TimeoutExpired):
            answer = subprocess.run(
                [*self.command, "--version"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_VERSION_SECONDS,
                creationflags=NO_WINDOW,
            )
            if found := re.search(rb" ([0-9]+)\.([0-9]+)\.([0-9]+)", answer.stdout):
                return tuple(map(int, found.groups())) <= LAST_WITHOUT_OWL
        return False

    def can_be_patched(self) -> bool:
        return self.is_script and _patched(self.path.read_bytes()) is not None

    def is_patched(self) -> bool:
        """Return True if the script is the kept original with owl's edit, and with no other."""
        return self.is_script and _patched(durable.read(self.original)) == self.path.read_bytes()

    def set_patched(self, wanted: bool) -> str | None:
        """Add owl to the list or take it off again, where that is needed. Return what was done, for the user."""
        if wanted and self.is_script and (patched := _patched(source := self.path.read_bytes())):
            durable.replace(self.original, source, concurrent=True)
            durable.replace(self.path, patched, concurrent=True)
            return f"Added owl to RESULT_PATTERN in {self.path}; the original is kept as {self.original.name}"
        if not wanted and self.is_patched():
            durable.replace(self.path, self.original.read_bytes(), concurrent=True)
            durable.remove(self.original)
            return f"Restored the original {self.path}"
        return None

    def warning(self) -> str:
        """Return what the user must know and do about a copy that drops results."""
        if self.can_be_patched():
            remedy = "run `owl -setup -patchPrimenet on` to add owl to its list"
        elif self.is_script:
            remedy = "add owl to the names in its RESULT_PATTERN"
        else:
            remedy = f"an executable cannot be edited, so get autoprimenet.py from {SOURCE} and run `owl -setup`"
        return f"{self.path.name} leaves owl's results unsent, and you get no credit until it sends them: {remedy}"


def _drops_results(source: bytes) -> bool:
    found = _PATTERN.search(source)
    try:
        return found is not None and not re.search(found["pattern"], _SAMPLE)
    except re.error:  # a later version may build its pattern from several strings
        return False


def _patched(source: bytes) -> bytes | None:
    """Return the script with owl at the head of its list, or None if that is needless or would not help."""
    found = _PATTERN.search(source)
    if not (found and found["start"] and _drops_results(source)):
        return None
    patched = source[: found.end("start")] + PROGRAM.encode() + b"|" + source[found.end("start") :]
    return None if _drops_results(patched) else patched
