"""Reads the iterations and res64s that gpuowl, PRPLL and owl have logged for a test."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from owl.gimps import logfiles

_MAX_LINE_BYTES = 1000


class LoggedIterations:
    """The res64s that a work folder's logs give for one exponent. `mark`, OK or LL, labels a checked iteration.

    Progress lines have the exponent, that mark or none, the iteration, and later the res64. Those that report a loaded
    savefile only repeat its header, and are ignored."""

    def __init__(self, folder: Path, exponent: int, mark: str) -> None:
        form = rf"\b{exponent} +(?P<mark>{mark} +)?(?P<k>\d+) (?!loaded|on-load).*?\b(?P<res64>[0-9a-f]{{16}})\b"
        progress, digits = re.compile(form.encode()), b"%d" % exponent
        self._ks_of: defaultdict[int, set[int]] = defaultdict(set)  # by res64
        self._checked: set[int] = set()
        for path in logfiles.all_in(folder):
            with suppress(OSError), path.open("rb") as file:
                for line in iter(partial(file.readline, _MAX_LINE_BYTES), b""):
                    if digits in line and (match := progress.search(line)):
                        self._ks_of[int(match["res64"], 16)].add(int(match["k"]))
                        if match["mark"]:
                            self._checked.add(int(match["k"]))

    def confirms(self, k: int, res64: int) -> bool:
        """Return True if this res64 is logged at iteration k, and at no other."""
        return self._ks_of[res64] == {k}

    def contradiction(self, k: int, res64: int) -> str | None:
        """Return how the log shows that this res64 is not that of iteration k, or None if it does not."""
        ks = self._ks_of[res64]
        if ks and k not in ks:
            return f"the log has its res64 at iteration {min(ks)}"
        return "the log has another res64 there" if k in self._checked and not ks else None
