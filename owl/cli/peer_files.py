"""Finds the files of other programs that owl does not read, so that the log can name them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from owl.cli.flags import peers
from owl.cli.flags.values import shown

MAX_NAMED = 20  # of each kind


def notes() -> list[str]:
    """Return a line for each kind of such file in the current folder."""
    found = defaultdict(list)
    for path in _paths():
        with suppress(OSError):
            if (kind := _kind_of(path)) and path.is_file():
                found[kind].append(shown(path.as_posix()))
    return [f"owl keeps but does not read {kind}: {_listed(sorted(names))}" for kind, names in found.items()]


def _paths() -> Iterator[Path]:
    """Yield what the current folder holds, and what the exponents' folders hold."""
    for path in Path().iterdir():
        yield path
        if path.name.isdecimal():
            with suppress(OSError):
                yield from path.iterdir()


def _kind_of(path: Path) -> str | None:
    name = path.as_posix()
    if kind := next((kind for pattern, kind in peers.UNREAD_FILES.items() if re.fullmatch(pattern, name)), None):
        return kind
    if re.fullmatch(peers.PRIME95_CODED_NAME, name) and path.is_file():
        with path.open("rb") as file:
            if int.from_bytes(file.read(4), "little") in peers.PRIME95_MAGIC_NUMBERS.values():
                return peers.PRIME95_FILES
    return None


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else "")
