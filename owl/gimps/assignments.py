"""The kinds of work that owl can be asked for. Each constructor raises OwlError for work that owl cannot run."""

import math
from dataclasses import dataclass
from pathlib import Path

import gmpy2

from owl.arithmetic.engine import MAX_EXPONENT
from owl.errors import OwlError

MAX_BOUND = 10**18
MAX_TF_EXPONENT = 2**32 - 1
MAX_TF_BITS = 95
MAX_LINE_LENGTH = 4000  # of a work line, which bounds the known factors


@dataclass(frozen=True)
class Pm1Assignment:
    """P-1 factoring. owl chooses each bound that is None."""

    exponent: int
    aid: str | None = None  # PrimeNet's assignment ID
    factors: tuple[int, ...] = ()  # known ones, ascending
    b1: int | None = None
    b2: int | None = None  # a value up to b1 means stage 1 only
    b2_start: int | None = None  # stage 2 may skip the primes below this
    tf_bits: float | None = None  # how far trial factoring has gone
    tests_saved: float = 1.0  # the primality tests that a factor would make needless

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
    factors: tuple[int, ...] = ()  # known ones; the test is then of the cofactor that they leave
    pm1: Pm1Assignment | None = None  # to be run first
    residue_type: int | None = None  # 2 to 4, or 1 or 2 with factors. None is the usual type: 1, or 5 with factors
    is_double_check: bool = False  # whether its line says so

    def __post_init__(self) -> None:
        _check_number(self.exponent, self.factors)

    @property
    def is_direct_cofactor_test(self) -> bool:
        """True if the test computes 3^((C-1) / 2) for the cofactor C, and so shares no savefiles with other tests."""
        return bool(self.factors and self.residue_type)

    @property
    def can_have_proof(self) -> bool:
        """True if the residue follows from 3^(2^p) mod M, which is what a proof vouches for."""
        return self.residue_type in (None, 3)


@dataclass(frozen=True)
class LlAssignment:
    exponent: int
    aid: str | None = None
    pm1: Pm1Assignment | None = None  # to be run first
    is_double_check: bool = False  # whether its line says so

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
    """Trial factoring by each q = 2kp + 1 with 2^bit_lo < q < 2^bit_hi, or only by those whose k is in `k_span`."""

    exponent: int
    aid: str | None
    bit_lo: int
    bit_hi: int
    factors: tuple[int, ...] = ()
    k_span: tuple[int, int] | None = None  # both ends are included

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
        """Return the assignment for k from k_lo to k_hi, with the bit levels that enclose those candidates."""
        least, most = (2 * k * exponent + 1 for k in (k_lo, k_hi))
        return cls(exponent, None, least.bit_length() - 1, most.bit_length(), k_span=(k_lo, k_hi))


@dataclass(frozen=True)
class VerifyAssignment:
    proof: Path
    exponent: int = 0  # 0 until the proof's header has been read
    aid: None = None


@dataclass(frozen=True)
class _Batch:
    """Neighbouring primes of the range that `-tf LO-HI` or `-pm1 LO-HI` asks for, which one worker takes together."""

    exponents: tuple[int, ...]
    folder: Path  # for their savefiles, which no other work shares

    aid = None

    @property
    def exponent(self) -> int:
        return self.exponents[0]


@dataclass(frozen=True)
class TfBatch(_Batch):
    bits: tuple[int, int]


@dataclass(frozen=True)
class Pm1Batch(_Batch):
    """P-1 of a single exponent of a range."""


Batch = TfBatch | Pm1Batch
TestAssignment = PrpAssignment | LlAssignment
Assignment = TestAssignment | CertAssignment | Pm1Assignment | TfAssignment | VerifyAssignment | Batch


def kind_of(assignment: Assignment) -> str:
    """Return the name of its kind of work, as the log and -status show it."""
    return KIND_NAMES[type(assignment)]


KIND_NAMES = {
    PrpAssignment: "PRP",
    LlAssignment: "LL",
    CertAssignment: "Cert",
    Pm1Assignment: "P-1",
    TfAssignment: "TF",
    VerifyAssignment: "Verify",
    TfBatch: "TF batch",
    Pm1Batch: "P-1 batch",
}


def is_same_work(one: Assignment, other: Assignment) -> bool:
    """Return True if the two assignments ask for the same result.

    The ID and the fields that only advise P-1 are left out, as AutoPrimeNet may change them at any time."""
    advisory = "aid", "pm1", "tf_bits", "tests_saved"
    essentials = [name for name in vars(one) if name not in advisory]
    return type(one) is type(other) and all(getattr(one, name) == getattr(other, name) for name in essentials)


def usual_tf_bits(exponent: int) -> int:
    """Return the bit level up to which GIMPS usually does trial factoring, such as 77 at 125M.

    Level b costs 2^b / p and a test p^2, so the last level that pays grows as p^3."""
    return round(3 * math.log2(max(exponent, 3)) - 4)


def _check_number(exponent: int, factors: tuple[int, ...] = (), limit: int = MAX_EXPONENT) -> None:
    """Raise OwlError unless the exponent is a prime in range, and the factors divide 2^p - 1 and leave a cofactor."""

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
