"""A small test is done a second time, by gmpy2 alone."""

from collections.abc import Callable

from gmpy2 import mpz

from owl.arithmetic.exact import ExactEngine
from owl.tasks.events import Notice

CONFIRM_LIMIT = 100_000  # the greatest exponent for which that is quick
CONFIRMED = Notice("final residue confirmed: gmpy2 computed the same")


def square_exactly(
    start: mpz, times: int, exponent: int, check_stop: Callable[[], None], minus_bit: int | None = None
) -> mpz:
    exact = ExactEngine(exponent)
    x = exact.register(start)
    for _ in range(times):
        check_stop()
        exact.square(x, minus_bit=minus_bit)
    return exact.read(x)
