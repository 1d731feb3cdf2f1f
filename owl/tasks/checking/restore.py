"""Loads saved states into the device, telling a damaged state from an error of the device."""

from collections.abc import Callable
from typing import TypeVar

from gmpy2 import mpz

from owl.gimps.savefiles import PrpState
from owl.tasks.checking.gerbicz import PRP_BASE, Chain, res64
from owl.tasks.checking.recovery import Recovery

T = TypeVar("T")


def restore(state: PrpState, recovery: Recovery[Chain], base: mpz = PRP_BASE) -> mpz | None:
    """Load a state into the device and return its x[k], or None if that does not have the state's res64."""

    def attempt(chain: Chain) -> tuple[mpz | None, mpz]:
        x = chain.restore(state.check, state.block, base)
        return x if res64(x) == state.res64 else None, x

    return search(attempt, recovery, state.k)


def search(attempt: Callable[[Chain], tuple[T | None, mpz]], recovery: Recovery[Chain], k: int) -> T | None:
    """Return what `attempt` finds by matching a res64, or None. `attempt` also returns the residue it ended with.

    An error of the device cannot produce a match, but can hide one. So a miss counts only if two engines in turn end
    with the same residue, and show no other sign of an error."""
    last = None
    while True:
        found, x = attempt(recovery.workspace)
        if found is not None:
            return found
        looks_healthy = res64(x) != 0 and recovery.is_healthy()
        if looks_healthy and x == last:
            return None
        if looks_healthy and last is None:
            recovery.reopen()
        else:
            recovery.failed(k, k)
        last = x
