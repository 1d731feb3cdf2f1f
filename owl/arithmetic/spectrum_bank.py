"""The interface to the arithmetic of P-1's stage 2: many residues mod M = 2^p - 1, stored in transformed form so that
they are quick to multiply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from gmpy2 import mpz

from owl.arithmetic.engine import Health

# A product of polynomials uses the first of these convolution lengths that is long enough, or else the ring's length.
SHORT_LENGTHS = 16, 128

Slot = int
Factor = Slot | tuple[Slot, Slot]  # a pair (a, b) means a - b


@dataclass(frozen=True)
class Filter:
    """The size of the largest convolution that a bank must be able to do."""

    degree: int  # of the reciprocal polynomial, which has 2 * degree + 1 terms
    ring: int  # the length of the cyclic convolution, above 2 * degree
    number_type: str = ""  # the name of an OtherType to do it in, or none for the engine's


class SpectrumBank(Protocol):
    """Stores residues in slots numbered from 0. A slot must be written before it is read.

    As with an Engine, operations take effect in order, and `health` tells whether the values that were read are right:
    a bank always has the checksum. An operation may write to slots that it also reads.

    A range of slots f represents the reciprocal polynomial whose coefficient of X^i is f[|i|], for |i| < len(f)."""

    @property
    def exponent(self) -> int: ...

    @property
    def words(self) -> int:
        """The length of the transform, or 0 for exact arithmetic."""

    def write(self, slot: Slot, value: int | mpz) -> None:
        """slot = value"""

    def read(self, slot: Slot) -> mpz:
        """Return the value of the slot in [0, M), after waiting for all earlier operations."""

    def copy(self, slot: Slot, source: Slot) -> None:
        """slot = source"""

    def multiply(self, slot: Slot, first: Slot, factors: Sequence[Factor]) -> None:
        """slot = first * the product of one or more factors. One long call is faster than many short ones."""

    def multiply_polynomials(self, product: range, f: range, g: range) -> None:
        """product = f * g, whose degree is at most the filter's. So len(product) = len(f) + len(g) - 1."""

    def filter(self, ring: range, h: range, first: int, count: int) -> None:
        """Run the polynomial h along the ring of slots, for `count` values of k from `first`:

            ring[(k - n) % L] = the sum of h[|i|] * ring[(k + i) % L] over |i| <= n

        Here n = len(h) - 1 and L = len(ring) are those of the bank's Filter, and count <= L - 2n. All sums are taken
        before any is stored. Slots that no sum reads need not have been written. The sums may be multiplied, but not
        convolved again."""

    def health(self) -> Health:
        """Wait for all operations, and return what was measured. The round-off covers a sample of the products."""

    def close(self) -> None:
        """Free all memory."""


@dataclass(frozen=True)
class Offer:
    """The memory that a bank would take, and the number of slots that would fit the device."""

    words: int  # the FFT length
    slot_bytes: int
    fixed_bytes: int  # for tables and work space
    most_slots: int  # how many fit once the task has closed its engine; may be 0
    word_cost: float = 1.0  # the time for each word, relative to that of the task's engine
    other_type: "OtherType | None" = None


@dataclass(frozen=True)
class OtherType:
    """A number type besides the engine's in which a Filter may be faster, as more of its slots fit."""

    name: str
    offer: Offer
    rings: tuple[int, ...]


class BankFactory(Protocol):
    """Sizes and opens the banks of one device."""

    def rings(self, exponent: int) -> Sequence[int]:
        """Return the ring lengths that a Filter may have, in ascending order. Empty if the banks cannot convolve."""

    def offer(self, exponent: int, degree: int = 0, above: int = 0) -> Offer:
        """Return the sizes of a bank for a Filter of that degree, or for none if it is 0. This allocates nothing.

        A higher degree means longer sums, which need a larger FFT."""

    def prepare(self, exponent: int, filter: Filter | None = None) -> None:
        """Start to build a bank's kernels in the background. This may do nothing."""

    def bank(self, exponent: int, slots: int, filter: Filter | None = None, above: int = 0) -> SpectrumBank:
        """Open a bank that has passed a known-answer test. Raises OutOfMemoryError. `above` is as for an
        EngineFactory."""
