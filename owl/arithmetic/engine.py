"""The operations that a task may ask of arithmetic mod M = 2^p - 1."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import NewType, Protocol

from gmpy2 import mpz

MAX_EXPONENT = 1_200_000_000
MAX_FACTOR = 3  # the greatest small constant that a product may be multiplied by
ROUNDOFF_LIMIT = 0.42  # from here up, a transform is too small for its exponent; at 0.5 a word is rounded wrongly

Register = NewType("Register", int)


class Feature(Flag):
    """The checks and fast paths that only some tasks need. An engine is opened with those of its task."""

    NONE = 0
    CHECKSUM = auto()  # `health` tells whether every value that was read is right, at a few percent of the speed
    SUBTRACTION = auto()  # `square` with a `minus_bit` is as fast as without
    TRIPLING = auto()  # `square_and_triple` is about as fast as `square`


@dataclass(frozen=True)
class Health:
    """What a device has measured of its own arithmetic."""

    roundoff: float = 0.0  # the largest since it was last asked; a word that is out of range counts as 0.5
    checksum_failed: bool = False  # at any time since it was opened. If not, every value that was read is right

    @property
    def is_good(self) -> bool:
        return self.roundoff < ROUNDOFF_LIMIT and not self.checksum_failed


class Engine(Protocol):
    """Numbered registers, each holding a residue. An operation may return before its work is done, but operations take
    effect in order. Hardware may give any wrong value. The task finds out by a check of its own, or from `health`."""

    @property
    def exponent(self) -> int: ...

    @property
    def words(self) -> int:
        """The length of the transform, or 0 for exact arithmetic, which has none."""

    def register(self, value: int | mpz = 0) -> Register:
        """Return a new register r = value, which lasts until `close`. An OutOfMemoryError leaves the engine usable."""

    def write(self, r: Register, value: int | mpz) -> None:
        """r = value"""

    def read(self, r: Register) -> mpz:
        """Return the value of r in [0, M), once all earlier operations are done."""

    def copy(self, r: Register, source: Register) -> None:
        """r = source"""

    def square(self, r: Register, times: int = 1, *, factor: int = 1, minus_bit: int | None = None) -> None:
        """r = factor * r^2 - 2^minus_bit, `times` times over. One long call is faster than many short ones.

        After each squaring the bit moves on by `next_minus_bit`. So 1 gives Lucas-Lehmer's steps, and any other bit
        gives them on a shifted residue."""

    def square_and_triple(self, r: Register, times: int, threes: int | mpz) -> None:
        """r = r^(2^times) * 3^threes, for threes < 2^times."""

    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus_bit: int | None = None) -> None:
        """r = factor * r * other - 2^minus_bit"""

    def health(self) -> Health:
        """Return what was measured, once all earlier operations are done. The round-off covers every `multiply` and
        the last squaring of every other call. The checksum can fail only with Feature.CHECKSUM."""

    def close(self) -> None:
        """Free all memory."""


class EngineFactory(Protocol):
    def __call__(self, exponent: int, above: int = 0, features: Feature = Feature.NONE) -> Engine:
        """Return an engine that has passed a known-answer test, features included. To move up a size, give the last
        one's `words` as `above`. If there is no larger size, it returns the largest again."""


def next_minus_bit(bit: int | None, exponent: int) -> int | None:
    """Return where Lucas-Lehmer's 2 lies one squaring later. It lies at the residue's shift plus 1, and a squaring
    doubles the shift."""
    return None if bit is None else (2 * bit - 1) % exponent
