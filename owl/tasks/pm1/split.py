"""Splits a GCD that holds several factors of M = 2^p - 1.

The GCD n is short, so the host can run P-1 again mod n, with a GCD after every few steps. That finds the factors one at
a time. Its stage 2 is the polynomial method with a degree to suit the range, so the time grows only as the square root
of the range: about a second for 10^10, and half a minute for 10^13."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import gmpy2
from gmpy2 import mpz

from owl.arithmetic import primes
from owl.arithmetic.exact import ExactBank
from owl.arithmetic.spectrum_bank import Offer
from owl.tasks.pm1 import strides
from owl.tasks.pm1.plans import MIN_BATCH, Polynomial
from owl.tasks.pm1.polynomial import PolynomialSweep
from owl.tasks.pm1.state import Range
from owl.tasks.pm1.sweep import PRODUCT, Span

_BASES = (3, 5, 7, 11, 13, 17, 19, 23)
_MARGIN = 10**5  # the device's stage 2 also covers some numbers outside its range, up to this far
_PRIMES_PER_GCD = 256
_SHORT_RANGE = 1000  # a range up to this long is tried number by number
# Each has every prime of those before it. So a shorter range, with its smaller stride, skips no more numbers.
_STRIDES = (30, 210, 840, 2310, 9240, 30030, 120120, 510510, 2042040)

# An exponent e at which P-1 has found something, and the divisor of n that it found. e is exact if the divisor is n.
Hit = tuple[int, mpz]


def split(n: mpz, exponent: int, b1: int, ranges: Sequence[Range]) -> list[mpz]:
    """Return the prime factors of n, which P-1 has found with this B1 and a stage 2 over `ranges`.

    If all factors appear at the same step, that step is moved to the front and P-1 is run again. If they always appear
    together, the next base is tried. A part that still does not split is returned whole."""
    if n == 1:
        return []
    if gmpy2.is_prime(n):
        return [n]
    for base in _BASES:
        y = gmpy2.powmod(base, exponent, n)
        while y != 1:
            e, divisor = next(_hits(y, n, b1, ranges), (0, n))
            if divisor < n:
                return split(divisor, exponent, b1, ranges) + split(n // divisor, exponent, b1, ranges)
            if not e:
                return [n]
            y = gmpy2.powmod(y, e, n)
    return [n]


def _hits(y: mpz, n: mpz, b1: int, ranges: Sequence[Range]) -> Iterator[Hit]:
    """Run P-1 mod n from the base y, and yield what it finds.

    The device's stage 2 covers composite numbers too. So this stage 1 goes far enough to leave at most one prime of
    such a number, and this stage 2 ends by searching the gaps between the ranges, where that prime may lie."""
    limit = max([b1, *(high for _, high in ranges)]) + _MARGIN
    bound = max(b1, math.isqrt(limit))
    steps = (q for q in primes.between(1, bound) for _ in range(int(math.log(bound * limit, q))))
    while batch := list(islice(steps, _PRIMES_PER_GCD)):
        power = gmpy2.powmod(y, math.prod(batch), n)
        if gmpy2.gcd(power - 1, n) > 1:
            for q in batch:
                y = gmpy2.powmod(y, q, n)
                if (divisor := gmpy2.gcd(y - 1, n)) > 1:
                    yield q, divisor
        y = power
    for low, high in ranges:
        if low > bound + _MARGIN:
            yield from _stage_2(y, n, low - _MARGIN, high + _MARGIN)
    yield from _stage_2(y, n, bound, limit)


def _stage_2(y: mpz, n: mpz, low: int, high: int) -> Iterator[Hit]:
    """Yield the divisors that n shares with y^e - 1, for e in (low, high]."""
    if high - low <= _SHORT_RANGE:
        for e in range(low + 1, high + 1):
            if (divisor := gmpy2.gcd(gmpy2.powmod(y, e, n) - 1, n)) > 1:
                yield e, divisor
        return
    stride = max(stride for stride in _STRIDES if stride**2 <= 4 * (high - low))
    plan = Polynomial(Offer(0, 0, 0, 0), stride, ring=4 * strides.half_totient(stride) + MIN_BATCH)
    bank = _BankModN(n, plan.slots)
    sweep = PolynomialSweep(bank, plan, Span(y, high, low, high), check_stop=lambda: None)
    start = max(low - stride, 0)  # the first step begins a little below `low`
    for end in sweep.steps():
        divisor = gmpy2.gcd(bank.read(PRODUCT), n)
        if divisor == n:  # all factors lie in this one step, so search each half of it
            yield from _stage_2(y, n, start, (start + end) // 2)
            yield from _stage_2(y, n, (start + end) // 2, end)
        elif divisor > 1:
            yield end, divisor
        start = end


class _BankModN(ExactBank):
    """A bank whose arithmetic is mod n instead of mod M."""

    def __init__(self, n: mpz, slots: int) -> None:
        super().__init__(n.bit_length(), slots)
        self._n = n

    def _reduce(self, value: int | mpz) -> mpz:
        return value % self._n
