"""Checks the iteration number k of a PRP savefile whose name does not repeat it.

No checksum covers k, and Gerbicz's check passes whatever k is. With a wrong k the test would end at the wrong
iteration, and call a prime composite. So the residue is compared with the others in the folder, by squaring from one
until the other appears."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gmpy2 import mpz

from owl.gimps.residues import Residues
from owl.gimps.savefiles import PrpState, Savefiles
from owl.storage.series import SavefileError
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import PRP_BASE, Chain, res64
from owl.tasks.checking.recovery import Recovery
from owl.tasks.checking.restore import restore, search

MAX_SQUARINGS = 1_000_000  # for one comparison; gpuowl and PRPLL save at least this often by default


@dataclass(frozen=True)
class _Reference:
    """A residue that the folder holds, and that claims to be x[k]."""

    name: str
    k: int
    load: Callable[[], mpz | None]  # returns None if the file is damaged
    block: int = 0  # k may be wrong by a multiple of this
    is_savefile: bool = False

    @property
    def is_certain(self) -> bool:
        return not self.block


def objection(state: PrpState, checkpointer: Checkpointer[PrpState], recovery: Recovery[Chain]) -> str | None:
    """Return why the state's k cannot be trusted, or None if it can. This may overwrite the engine's registers."""
    files = checkpointer.files
    if not isinstance(files, Savefiles) or files.is_certain(state):
        return None
    recovery.needs_reload = True
    conflict = _Comparison(state, files, checkpointer, recovery).conflict()
    return conflict and f"its header says iteration {state.k}, but {conflict}"


@dataclass
class _Comparison:
    state: PrpState
    files: Savefiles
    checkpointer: Checkpointer[PrpState]
    recovery: Recovery[Chain]

    def conflict(self) -> str | None:
        """Return the evidence against the state's k, or None if a reference confirms it or none contradicts it."""
        k, references = self.state.k, sorted(self._references(), key=lambda reference: -reference.k)
        near = [reference for reference in references if 0 <= k - reference.k <= MAX_SQUARINGS]
        conflict = None
        for reference in near:
            if (start := reference.load()) is not None:
                self.checkpointer.report(events.Notice(f"checks iteration {k} by squaring from {reference.name}"))
                if self._distance(start, self.state.res64, k - reference.k, reference.block) == k - reference.k:
                    return None
                conflict = f"squaring from {reference.name} does not confirm that"
                if reference.is_certain:
                    break
        if conflict:  # if neither k is certain, either may be the wrong one, and both files are passed over
            return conflict

        far = [reference for reference in references if reference not in near]
        for reference in far:
            if reference.is_savefile and reference.is_certain and reference.k < k and reference.load():
                return f"{reference.name} is too far behind to confirm that"
        # A wrong k may be what makes them seem far. Proof residues end near the true k, so the last one is enough.
        last_residue = [reference for reference in far if reference.k and not reference.is_savefile][:1]
        for reference in [*filter(lambda reference: reference.is_savefile, far), *last_residue]:
            if self._is_closer_than_it_seems(reference):
                return f"squaring shows that it is close to {reference.name}"
        return None

    def _is_closer_than_it_seems(self, reference: _Reference) -> bool:
        if (other := reference.load()) is None or (own := restore(self.state, self.recovery)) is None:
            return False
        gap = self.state.k - reference.k
        self.checkpointer.report(events.Notice(f"checks iteration {self.state.k} against {reference.name}"))
        before = self._distance(other, res64(own), gap, reference.block, MAX_SQUARINGS)
        if before is not None:
            return before != gap
        return self._distance(own, res64(other), -gap, reference.block, MAX_SQUARINGS) not in (None, -gap)

    def _references(self) -> list[_Reference]:
        files, own = self.files, self.state
        references = [_Reference("the start", 0, lambda: PRP_BASE)]
        for path in files.newest_first():
            try:
                state = files.load(path)
            except SavefileError:
                continue
            if (state.k, state.res64) != (own.k, own.res64):
                block, load = 0 if files.is_certain(state) else state.block, partial(restore, state, self.recovery)
                references.append(_Reference(str(path), state.k, load, block, is_savefile=True))
        residues = Residues(own.exponent, files.folder)
        for k in residues.stored():
            references.append(_Reference(str(residues.path(k)), k, partial(_proof_residue, residues, k)))
        return references

    def _distance(self, start: mpz, goal: int, claimed: int, block: int, limit: int | None = None) -> int | None:
        """Return how many squarings take `start` to the res64 `goal`, or None if more than `limit` or `claimed`.

        The true distance differs from the `claimed` one by whole blocks, so only those are tried."""
        step = math.gcd(self.state.block, block)

        def square(chain: Chain) -> tuple[int | None, mpz]:
            chain.engine.write(chain.x, start)
            done, x = 0, start
            for distance in range(claimed % step, (limit or claimed) + 1, step):
                self.checkpointer.check_stop()
                chain.square(distance - done)
                done, x = distance, chain.engine.read(chain.x)
                if res64(x) == goal:
                    return distance, x
            return None, x

        return search(square, self.recovery, self.state.k)


def _proof_residue(residues: Residues, k: int) -> mpz | None:
    try:
        return residues.load(k)
    except SavefileError:
        return None
