"""What P-1's stage 2 may ask of arithmetic mod M = 2^p - 1: many residues, kept ready to be multiplied."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from gmpy2 import mpz

from owl.arithmetic.engine import Health

SHORT_LENGTHS = 16, 128  # a product of polynomials convolves at the first of these that will do, or else at the ring's

Slot = int
Factor = Slot | tuple[Slot, Slot]  # a pair stands for the first less the second


@dataclass(frozen=True)
class Filter:
    """The largest convolution that a pool is to do."""

    degree: int  # of the reciprocal polynomial, which has 2 * degree + 1 terms
    ring: int  # its length, above 2 * degree


class SpectrumBank(Protocol):
    """Slots numbered from 0, each holding a residue once it has been written. As with an Engine, operations take
    effect in order, and nothing is checked. Any result may go to slots that the same operation reads.

    A range of slots f stands for the reciprocal polynomial with the coefficient f[|i|] at X^i, for |i| < len(f)."""

    @property
    def exponent(self) -> int: ...

    @property
    def words(self) -> int:
        """The length of the transform, or 0 for exact arithmetic."""

    def write(self, slot: Slot, value: int | mpz) -> None:
        """slot = value"""

    def read(self, slot: Slot) -> mpz:
        """The value of the slot in [0, M), once all earlier operations are done."""

    def copy(self, slot: Slot, source: Slot) -> None:
        """slot = source"""

    def multiply(self, slot: Slot, first: Slot, factors: Sequence[Factor]) -> None:
        """slot = first * the product of one or more factors. One long call is faster than many short ones."""

    def multiply_polynomials(self, product: range, f: range, g: range) -> None:
        """product = f * g, whose degree is at most the filter's. So len(product) = len(f) + len(g) - 1."""

    def filter(self, ring: range, h: range, first: int, count: int) -> None:
        """ring[(k - n) % L] = the sum of h[|i|] * ring[(k + i) % L] over |i| <= n, for `count` values of k from
        `first`, all at once. Here n = len(h) - 1 and L = len(ring) are the filter's, and count <= L - 2n.
        Slots of the ring that no sum takes in need not have been written. The sums may be multiplied,
        but not convolved again."""

    def health(self) -> Health:
        """Return what was measured of every operation since the last call, once all are done."""

    def close(self) -> None:
        """Give back all memory."""


@dataclass(frozen=True)
class Offer:
    """What a pool would take of the device's memory."""

    words: int
    slot_bytes: int
    fixed_bytes: int  # for tables and work space
    most_slots: int  # that fit once the task has closed its engine; may be 0


class BankFactory(Protocol):
    def rings(self, exponent: int) -> Sequence[int]:
        """The lengths that a filter may have, rising. Empty where no pool can filter."""

    def offer(self, exponent: int, degree: int = 0, above: int = 0) -> Offer:
        """For a filter of that degree, or for none. Longer sums need more words. It is quick, and allocates nothing."""

    def bank(self, exponent: int, slots: int, filter: Filter | None = None, above: int = 0) -> SpectrumBank:
        """A pool that has passed a known-answer check. Raises OutOfMemoryError. `above` is as for an EngineSource."""
