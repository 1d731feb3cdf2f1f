"""The interface to the arithmetic of P-1's stage 2: many residues mod M = 2^p - 1, stored in transformed form so that
they are quick to multiply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from gmpy2 import mpz

from owl.arithmetic.engine import Health

# A product of polynomials uses the first of these convolution lengths that is long enough, or else the ring's length.
SHORT_LENGTHS = 16, 128

_LANES_LAUNCHES, _CONVOLUTION_LAUNCHES = 1.5, 2.0  # the host's time for these, beside that for one product
_LONG_SLOWDOWN = 0.25  # for each doubling of a convolution's length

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
        """slot = first * the product of one or more factors. It is fastest if `first` is the last result."""

    def multiply_each(self, slots: Sequence[Slot], firsts: Sequence[Slot], factors: Sequence[Slot]) -> None:
        """slots[i] = firsts[i] * factors[i], for each i in turn.

        A bank with several lanes does that many products at once, if none needs another's result, their slots and
        firsts are consecutive, and their factors are consecutive or equal."""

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
class Costs:
    """The times of a bank's operations, in squarings by the task's engine. The defaults are those of a large transform
    in FP64, as long as the engine's."""

    factor: float = 1.25  # a product of the last result and a slot, as each factor in a long call of `multiply` is
    move: float = 0.22  # each further slot that a product reads or stores
    launches: float = 0.0  # the host's time for a product, which it cannot take less than
    lane: float = 1.4  # a product in one of several lanes, without the launches that they share
    butterfly: float = 0.044  # a short convolution of length L has L log2(L) of them

    def times(self, ratio: float) -> "Costs":
        return Costs(*(ratio * cost for cost in vars(self).values()))

    def product(self, moves: int = 0) -> float:
        """Return the cost of one product at a time, with so many further slots."""
        return max(self.factor + moves * self.move, self.launches)

    def each(self, lanes: int) -> float:
        """Return the cost of each product of `multiply_each`, if so many are done at once or else form a chain."""
        return self.lane + _LANES_LAUNCHES * self.launches / lanes if lanes > 1 else self.product(moves=1)

    def convolution(self, length: int) -> float:
        """Return the cost of a convolution of this length, without the carries of its outputs."""
        slowdown = 1 + _LONG_SLOWDOWN * max(0, math.log2(length / 256))  # it then reads memory in smaller pieces
        return max(self.butterfly * slowdown * length * math.log2(length), _CONVOLUTION_LAUNCHES * self.launches)


@dataclass(frozen=True)
class Offer:
    """The memory and the time that a bank would take, and the number of slots that would fit the device."""

    words: int  # the FFT length
    slot_bytes: int
    fixed_bytes: int  # for tables and work space
    most_slots: int  # how many fit once the task has closed its engine; may be 0
    costs: Costs = Costs()
    lanes: int = 1  # how many products `multiply_each` can do at once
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
