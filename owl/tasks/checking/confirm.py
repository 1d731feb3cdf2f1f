"""Repeats a small test on the host, with gmpy2, to confirm the device's result."""

from collections.abc import Callable

from gmpy2 import mpz

from owl.arithmetic.exact import ExactEngine
from owl.tasks.events import Notice

CONFIRM_LIMIT = 100_000  # the largest exponent whose test is repeated
CONFIRMED = Notice("final residue confirmed: gmpy2 computed the same")


def square_exactly(
    start: mpz, times: int, exponent: int, check_stop: Callable[[], None], minus_bit: int | None = None
) -> mpz:
    """Return `start` after `times` steps of `Engine.square` with this `minus_bit`, computed on the host."""
    exact = ExactEngine(exponent)
    x = exact.register(start)
    for _ in range(times):
        check_stop()
        exact.square(x, minus_bit=minus_bit)
    return exact.read(x)
