"""The kinds of work that owl can be asked for. An assignment that exists is one that owl can run."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import gmpy2

from owl.arithmetic.engine import MAX_EXPONENT
from owl.errors import OwlError

MAX_BOUND = 10**18
MAX_TF_EXPONENT = 2**32 - 1
MAX_TF_BITS = 92
MAX_LINE_LENGTH = 4000  # of a work line, which bounds the known factors


@dataclass(frozen=True)
class Pm1Assignment:
    """A bound that is None is owl's to choose."""

    exponent: int
    aid: str | None = None  # PrimeNet's assignment ID
    factors: tuple[int, ...] = ()  # known ones, ascending
    b1: int | None = None
    b2: int | None = None  # up to b1, it means stage 1 only
    b2_start: int | None = None  # stage 2 may skip the primes below
    tf_bits: float | None = None  # how far trial factoring has gone
    tests_saved: float = 1.0  # by a factor

    def __post_init__(self) -> None:
        _check_number(self.exponent, self.factors)
        if self.b1 is not None and self.b1 < 1:
            raise OwlError("B1 must be at least 1")
        if any(bound and bound > MAX_BOUND for bound in (self.b1, self.b2, self.b2_start)):
            raise OwlError(f"a P-1 bound must be at most {MAX_BOUND:.0e}")


@dataclass(frozen=True)
class PrpAssignment:
    exponent: int
    aid: str | None = None
    factors: tuple[int, ...] = ()  # the test is of what they leave
    pm1: Pm1Assignment | None = None  # to be run first

    def __post_init__(self) -> None:
        _check_number(self.exponent, self.factors)


@dataclass(frozen=True)
class LlAssignment:
    exponent: int
    aid: str | None = None
    pm1: Pm1Assignment | None = None  # to be run first

    def __post_init__(self) -> None:
        _check_number(self.exponent)


@dataclass(frozen=True)
class CertAssignment:
    exponent: int
    aid: str | None
    squarings: int

    def __post_init__(self) -> None:
        _check_number(self.exponent)
        if not 1 <= self.squarings <= MAX_EXPONENT:
            raise OwlError(f"the number of squarings must be from 1 to {MAX_EXPONENT}")


@dataclass(frozen=True)
class TfAssignment:
    """The candidates q = 2kp + 1 with 2^bit_lo < q < 2^bit_hi, or only those whose k is in `k_span`."""

    exponent: int
    aid: str | None
    bit_lo: int
    bit_hi: int
    factors: tuple[int, ...] = ()
    k_span: tuple[int, int] | None = None  # both ends count

    def __post_init__(self) -> None:
        _check_number(self.exponent, self.factors, MAX_TF_EXPONENT)
        if self.k_span and not 1 <= self.k_span[0] <= self.k_span[1]:
            raise OwlError("the span of k must start at 1 or above, and end no lower than it starts")
        if not 0 <= self.bit_lo < self.bit_hi:
            raise OwlError("the upper bit level must be above the lower")
        if self.bit_hi > MAX_TF_BITS:
            raise OwlError(f"trial factoring reaches factors of {MAX_TF_BITS} bits at most")
        top_k = self.k_span[1] if self.k_span else (2**self.bit_hi - 2) // (2 * self.exponent)
        if top_k >= 2**64:
            raise OwlError("trial factoring needs k below 2^64 in a factor 2kp + 1")

    @classmethod
    def of_span(cls, exponent: int, k_lo: int, k_hi: int) -> "TfAssignment":
        """The bit levels are those that enclose the span."""
        least, most = (2 * k * exponent + 1 for k in (k_lo, k_hi))
        return cls(exponent, None, least.bit_length() - 1, most.bit_length(), k_span=(k_lo, k_hi))


@dataclass(frozen=True)
class VerifyAssignment:
    proof: Path
    exponent: int = 0  # only the file tells
    aid: None = None


TestAssignment = PrpAssignment | LlAssignment
Assignment = TestAssignment | CertAssignment | Pm1Assignment | TfAssignment | VerifyAssignment


def kind_of(assignment: Assignment) -> str:
    return _KINDS[type(assignment)]


_KINDS = {
    PrpAssignment: "PRP",
    LlAssignment: "LL",
    CertAssignment: "Cert",
    Pm1Assignment: "P-1",
    TfAssignment: "TF",
    VerifyAssignment: "Verify",
}


def is_same_work(one: Assignment, other: Assignment) -> bool:
    """Whether a result of the one serves the other. AutoPrimeNet may change the other fields of a line at any time."""
    essentials = "exponent", "factors", "b1", "b2", "b2_start", "squarings", "bit_lo", "proof"
    return type(one) is type(other) and all(vars(one).get(name) == vars(other).get(name) for name in essentials)


def above(assignment: TfAssignment, bits: int) -> TfAssignment | None:
    """What is left of it once that bit level is reached."""
    return replace(assignment, bit_lo=bits) if bits < assignment.bit_hi else None


def _check_number(exponent: int, factors: tuple[int, ...] = (), limit: int = MAX_EXPONENT) -> None:
    def divides(divisor: int) -> bool:
        return divisor > 1 and gmpy2.powmod(2, exponent, divisor) == 1

    if not 2 <= exponent <= limit:
        raise OwlError(f"the exponent must be from 2 to {limit}")
    if not gmpy2.is_prime(exponent):
        raise OwlError(f"the exponent {exponent} is not prime, so neither is 2^{exponent} - 1")
    for factor in factors:
        if not divides(factor):
            raise OwlError(f"{factor} is not a factor of 2^{exponent} - 1")
    product = math.prod(factors)
    if factors and not divides(product):
        raise OwlError("a factor is listed twice, or is part of another")
    if product.bit_length() == exponent:
        raise OwlError(f"its factors make up all of 2^{exponent} - 1, which leaves nothing to test")
