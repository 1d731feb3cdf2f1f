"""What a task may ask of arithmetic mod M = 2^p - 1."""

from typing import Literal, NewType, Protocol

from gmpy2 import mpz

MAX_EXPONENT = 1_200_000_000
MAX_FACTOR = 3  # the greatest small constant that a product may be multiplied by
ROUNDOFF_LIMIT = 0.42  # from here up, a transform is too small for its exponent; at 0.5 a word is rounded wrongly

Register = NewType("Register", int)
Extra = Literal["sample_roundoff", "tripling"]  # ways to square that only some work needs


class Engine(Protocol):
    """Numbered registers, each holding a residue. An operation may return before its work is done, but they take
    effect in order. Nothing here is checked: hardware may give any wrong value, and it is the task that finds out."""

    @property
    def exponent(self) -> int: ...

    @property
    def words(self) -> int:
        """The length of the transform, or 0 for exact arithmetic, which has none."""

    def register(self, value: int | mpz = 0) -> Register:
        """A new register r = value, which lasts until `close`. Raises OutOfMemoryError, and the engine works on."""

    def write(self, r: Register, value: int | mpz) -> None:
        """r = value"""

    def read(self, r: Register) -> mpz:
        """The value of r in [0, M), once all earlier operations are done."""

    def copy(self, r: Register, source: Register) -> None:
        """r = source"""

    def square(
        self, r: Register, times: int = 1, *, factor: int = 1, minus: int = 0, sample_roundoff: bool = False
    ) -> None:
        """r = factor * r^2 - minus, `times` times over. One long call is faster than many short ones.
        `roundoff` covers some words of each squaring of a call that is `sample_roundoff`."""

    def square_and_triple(self, r: Register, times: int, threes: int | mpz) -> None:
        """r = r^(2^times) * 3^threes, for threes < 2^times. It takes about as long as the squarings alone."""

    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus: int = 0) -> None:
        """r = factor * r * other - minus"""

    def self_test(self, r: Register, extra: Extra) -> None:
        """Before any other use of it, as it may have kernels of its own to build and test. r becomes any value."""

    def roundoff(self) -> float:
        """The worst round-off since the last call, once all earlier operations are done.
        It covers every `multiply` and the last squaring of every other call."""

    def close(self) -> None:
        """Give back all memory."""


class EngineFactory(Protocol):
    def __call__(self, exponent: int, above: int = 0) -> Engine:
        """An engine that has passed a known-answer check. To move up a size, give the last one's `words` as `above`;
        where there is no larger size, the largest comes again."""
