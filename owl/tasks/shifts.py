"""Shifts a test's residue, so that a double-check works on other bits than the first test did.

Multiplying by 2^n mod 2^p - 1 rotates the bits by n. A test that starts from x * 2^start has the shift start * 2^k mod
p after k squarings. Only the device holds shifted values: the host rotates back all that it reads."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmpy2 import mpz, powmod

from owl.arithmetic.exact import rotate
from owl.storage.checkpoints import Checkpoints
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.events import Notice, Report


@dataclass(frozen=True)
class Shift:
    exponent: int
    start: int = 0

    def at(self, k: int) -> int:
        """Return the shift after k squarings."""
        return self.start * pow(2, k, self.exponent) % self.exponent

    def of_check(self, k: int, block: int) -> int:
        """Return the shift of Gerbicz's product x[0] x[block] ... x[k - block], which is the sum of theirs."""
        divisor = (mpz(1) << block) - 1
        return int(self.start * ((powmod(2, k, divisor * self.exponent) - 1) // divisor) % self.exponent)

    def apply(self, residue: mpz, k: int) -> mpz:
        """Return the residue of iteration k as the device holds it."""
        return rotate(residue, self.at(k), self.exponent)

    def undo(self, shifted: mpz, k: int) -> mpz:
        """Return the true residue of iteration k, given the device's."""
        return rotate(shifted, -self.at(k), self.exponent)


@dataclass(frozen=True)
class _Saved:
    """The names of these fields are part of the checkpoint's format."""

    start: int
    k: int  # all squarings up to here were shifted. A later savefile is from a program that went on without the shift


def checkpoints(folder: Path, exponent: int) -> Checkpoints[_Saved]:
    """Return the series of files `<p>-<n>.shift`. Savefiles have no field for a shift."""
    return Checkpoints(folder, exponent, "shift", _Saved, lambda saved: 0 < saved.start < exponent)


def settle_shift(exponent: int, kept: int | None, asked: int | None, random_by_default: bool, report: Report) -> Shift:
    """Return and log a test's shift. One that is under way has `kept` its own. A new one takes what is asked for."""
    if kept is None:
        start = random.randrange(1, exponent) if asked is None and random_by_default else (asked or 0) % exponent
    else:
        start = kept
        if asked is not None and asked % exponent != start:
            report(Notice(f"keeps its shift of {start}, as -shift applies to new tests"))
    if start:
        report(Notice(f"has a starting shift of {start}"))
    return Shift(exponent, start)


def choose_shift(checkpointer: Checkpointer[Any], k: int, asked: int | None, random_by_default: bool) -> Shift:
    """Return the shift of a test that is at iteration k, and have it saved before each savefile."""
    p = checkpointer.files.exponent
    files = checkpoints(checkpointer.files.folder, p)
    saved = files.newest()
    kept = saved.start if saved and k <= saved.k else 0
    start = settle_shift(p, kept if k else None, asked, random_by_default, checkpointer.report).start
    if saved and saved.start != start:
        files.remove()
    if start:
        checkpointer.before_save = lambda k: files.save(_Saved(start, k))
    return Shift(p, start)
