"""How far P-1 has come. Every state that is saved has passed its checks."""

from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpz

from owl.storage.checkpoints import Checkpoints
from owl.tasks.pm1.bounds import MAX_B1, MAX_B2

# Up to here P-1 may find every factor of M at once, which makes the product 0. Above, that is a fault.
TINY_EXPONENT = 1000


@dataclass(frozen=True)
class State:
    b1: int
    bits_left: int  # of stage 1's exponent. With none left, x = 3^E(b1)
    x: mpz
    base_b1: int = 0  # while a finished stage 1 is being extended: its bound,
    base: mpz | None = None  # and its x
    low: int = 0  # stage 2 has covered the primes in (low, high],
    high: int = 0
    product: mpz | None = None  # and this is x - 1 times all their terms
    words: int = 0  # in stage 1's transform
    errors: int = 0

    def is_possible(self) -> bool:
        """E(b1) has under 1.5 b1 bits, and those of 2p."""
        in_stage_1 = self.base_b1 < self.b1 <= MAX_B1 and self.bits_left <= 2 * self.b1 + 64
        in_stage_2 = self.low <= self.high <= MAX_B2 and (self.product is None or not self.bits_left)
        return in_stage_1 and in_stage_2 and self.x != 0 and (self.base is None) == (self.base_b1 == 0)


def savefiles(folder: Path, exponent: int) -> Checkpoints[State]:
    return Checkpoints(folder, exponent, "pm1", State, State.is_possible)
