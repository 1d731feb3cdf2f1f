"""Detects a bit that flips in P-1's residues while they wait in the host's memory.

The checks on the device assume that the last saved state is right, so they would pass work based on a damaged one."""

from collections.abc import Callable
from dataclasses import dataclass

import gmpy2

from owl.errors import OwlError
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.pm1.state import State

_CHECKSUM_PRIME = gmpy2.mpz(2**61 - 1)  # only a division by an mpz lets other threads run


class HostMemoryError(OwlError):
    """A residue has changed in the host's memory. The savefiles are not affected."""


@dataclass
class CheckingCheckpointer(Checkpointer[State]):
    """Saves a state only if the one that it was computed from still has the checksums that it had at first."""

    _previous: State | None = None
    _previous_checksums: tuple[int, ...] = ()

    def resume(self, reject: Callable[[State], str | None] = lambda state: None) -> State | None:
        state = super().resume(reject)
        self._previous, self._previous_checksums = state, _checksums(state)
        return state

    def save(self, state: State, k: int) -> None:
        """Save the state, or raise HostMemoryError."""
        checksums = _checksums(state)
        if _checksums(self._previous) != self._previous_checksums:
            raise HostMemoryError(f"a residue of {self.files.exponent} has changed in this machine's memory")
        self._previous, self._previous_checksums = state, checksums
        super().save(state, k)


def _checksums(state: State | None) -> tuple[int, ...]:
    residues = (state.x, state.base, state.product) if state else ()
    with gmpy2.context(allow_release_gil=True):
        return tuple(int(residue % _CHECKSUM_PRIME) for residue in residues if residue is not None)
