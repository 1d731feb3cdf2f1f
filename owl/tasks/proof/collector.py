"""Chooses the power of a proof, and stores its residues as the test passes them."""

import errno
import os
from bisect import bisect_right
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from gmpy2 import mpz

from owl.errors import OwlError
from owl.gimps.residues import Residues
from owl.storage.durable import NO_ROOM
from owl.storage.series import KEPT
from owl.tasks.events import Notice, Report
from owl.tasks.formatting import disk_size
from owl.tasks.proof.places import ProofOptions
from owl.tasks.proof.points import default_power, highest_power, points, worthwhile

DISK_SHARE = 0.75  # the largest share of the free disk that a default power may take
_BACKLOG_BYTES = 2**25  # once this many bytes of residues are waiting for a slow disk, the device waits too


class Collector:
    """Stores the residues of a test that resumes at iteration k.

    A thread writes the files, so that the device does not wait for the disk. A failure lowers `power`, except that a
    missing -tmpDir raises OwlError, as its residues may come back."""

    def __init__(self, exponent: int, k: int, folder: Path, options: ProofOptions, report: Report) -> None:
        self._exponent, self._report = exponent, report
        self._residues = Residues(exponent, folder, options.tmp_dirs)
        self._thread = ThreadPoolExecutor(1)
        self._writing: deque[Future[None]] = deque()
        self._set_power(default_power(exponent) if options.proof_power is None else options.proof_power)
        if self.power:
            self._plan(k, by_default=options.proof_power is None)

    def points(self, after: int, up_to: int) -> list[int]:
        all_points = self._points  # the thread may replace them
        return all_points[bisect_right(all_points, after) : bisect_right(all_points, up_to)]

    def take(self, k: int, residue: mpz) -> None:
        while len(self._writing) * self._residues.file_size > _BACKLOG_BYTES:
            self._writing.popleft().result()
        self._writing.append(self._thread.submit(self._write, k, residue))

    def flush(self) -> None:
        while self._writing:
            self._writing.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.flush()

    def _plan(self, k: int, by_default: bool) -> None:
        p, residues, stored = self._exponent, self._residues, self._residues.stored()
        if self.power > highest_power(p):
            self._lower(highest_power(p), "the exponent is too small for more")
        complete = max(n for n in range(self.power + 1) if stored >= {point for point in points(p, n) if point <= k})
        if complete < self.power or residues.folder in residues.missing_folders():
            require_folders(residues)
            self._lower(complete, f"{residues.folder} lacks residues from before iteration {k}")
        free = residues.free_bytes() + len(stored) * residues.file_size
        if by_default and not stored:  # once residues are stored, only a full disk lowers the power
            fitting = max((n for n in range(self.power + 1) if self._needed(n) <= DISK_SHARE * free), default=0)
            if fitting < self.power:
                self._lower(fitting, "the disk has too little room for more")
        if self.power:
            needed = self._needed(self.power)
            text = f"proof of power {self.power} needs {disk_size(needed)} of disk in {residues.folder}"
            warning = "; the power drops if the disk fills" if needed > free else ""
            self._report(Notice(f"{text}, where there is room for {disk_size(free)}{warning}"))

    def _needed(self, power: int) -> int:
        return ((1 << power) - 1) * self._residues.file_size + self._reserve(power)

    def _reserve(self, power: int) -> int:
        """Return the bytes to leave free for the proof and the savefiles."""
        return (power + 1 + KEPT + 1) * self._residues.file_size

    def _write(self, k: int, residue: mpz) -> None:
        """Store one residue. On a full disk, lower the power, which frees half of the residues each time."""
        residues = self._residues
        residues.delete(k)  # it may be one that failed its check
        while k in self._points:
            try:
                if residues.free_bytes() < residues.file_size + self._reserve(self.power):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                residues.save(k, residue)
                return
            except OSError as error:
                if residues.folder in residues.missing_folders():
                    require_folders(residues)
                reason = f"{residues.folder / str(k)} could not be written: {error.strerror}"
                self._lower(self.power - 1, reason, error.errno)
                if error.errno in NO_ROOM:
                    residues.keep_only(self._points)

    def _lower(self, power: int, reason: str, error_number: int | None = None) -> None:
        self._set_power(worthwhile(self._exponent, power))
        self._report(replace(lowered(self.power, reason), errno=error_number))

    def _set_power(self, power: int) -> None:
        self.power, self._points = power, points(self._exponent, power)


def lowered(power: int, reason: str) -> Notice:
    """Return the notice that a proof drops to this power. Power 0 is no proof."""
    return Notice(f"proof is lowered to power {power}: {reason}" if power else f"gets no proof: {reason}")


def require_folders(residues: Residues) -> None:
    """Raise OwlError if a -tmpDir of the test has lost its folder, as when its disk is not mounted."""
    for folder in residues.missing_folders():
        raise OwlError(
            f"the residues for the proof of {residues.exponent} are in {folder.absolute()}, which is missing. Mount its"
            " disk, or name their new place with -tmpDir. If they are lost, create that folder or give -proof 0"
        )
