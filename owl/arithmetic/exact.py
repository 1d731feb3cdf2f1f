"""Arithmetic on the host, in gmpy2. It serves exponents too small for a transform, and checks the kernels."""

from collections.abc import Sequence

from gmpy2 import bit_scan0, divexact, f_mod_2exp, invert, mpz, pack, powmod, unpack

from owl.arithmetic.binary import residue_size
from owl.arithmetic.engine import Health, Register, next_minus_bit
from owl.arithmetic.spectrum_bank import Factor, Filter, Offer, Slot

_EXACT_RINGS = (16, 32, 64, 128, 256, 512, 1024)


def reduce(value: int | mpz, exponent: int) -> mpz:
    """Return value mod 2^exponent - 1. Folding first leaves no quotient or a short one, so it takes linear time."""
    if value.bit_length() > exponent:
        value = f_mod_2exp(value, exponent) + (value >> exponent)
    if value >= 0 and value.bit_length() <= exponent and bit_scan0(value) != exponent:
        return mpz(value)
    return value % ((mpz(1) << exponent) - 1)


def rotate(value: mpz, bits: int | mpz, exponent: int) -> mpz:
    """Return value * 2^bits mod M."""
    return reduce(value << bits % exponent, exponent) if bits else value


def divide(value: mpz, divisor: int | mpz, exponent: int) -> mpz:
    """Return value / divisor mod M. Adding a multiple of M makes the division exact, and so quick for a short one."""
    multiple = -(value % divisor) * invert(powmod(2, exponent, divisor) - 1, divisor) % divisor
    return divexact((multiple << exponent) + (value - multiple), divisor)


class ExactEngine:
    """An Engine in gmpy2."""

    words = 0

    def __init__(self, exponent: int) -> None:
        self.exponent = exponent
        self._values: list[mpz] = []

    def register(self, value: int | mpz = 0) -> Register:
        self._values.append(reduce(value, self.exponent))
        return Register(len(self._values) - 1)

    def write(self, r: Register, value: int | mpz) -> None:
        self._values[r] = reduce(value, self.exponent)

    def read(self, r: Register) -> mpz:
        return self._values[r]

    def copy(self, r: Register, source: Register) -> None:
        self._values[r] = self._values[source]

    def square(self, r: Register, times: int = 1, *, factor: int = 1, minus_bit: int | None = None) -> None:
        for _ in range(times):
            self.multiply(r, r, factor=factor, minus_bit=minus_bit)
            minus_bit = next_minus_bit(minus_bit, self.exponent)

    def square_and_triple(self, r: Register, times: int, threes: int | mpz) -> None:
        for bit in reversed(range(times)):
            self.square(r, factor=3 if threes >> bit & 1 else 1)

    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus_bit: int | None = None) -> None:
        minus = 0 if minus_bit is None else mpz(1) << minus_bit
        self.write(r, self._values[r] * self._values[other] * factor - minus)

    def health(self) -> Health:
        return Health()

    def close(self) -> None:
        self._values.clear()


class ExactBank:
    """A SpectrumBank in gmpy2. It stores the residues themselves."""

    words = 0

    def __init__(self, exponent: int, slots: int) -> None:
        self.exponent = exponent
        self._values = [mpz(0)] * slots

    def write(self, slot: Slot, value: int | mpz) -> None:
        self._values[slot] = self._reduce(value)

    def read(self, slot: Slot) -> mpz:
        return self._values[slot]

    def copy(self, slot: Slot, source: Slot) -> None:
        self._values[slot] = self._values[source]

    def multiply(self, slot: Slot, first: Slot, factors: Sequence[Factor]) -> None:
        values, product = self._values, self._values[first]
        for factor in factors:
            value = values[factor[0]] - values[factor[1]] if isinstance(factor, tuple) else values[factor]
            product = self._reduce(product * value)
        values[slot] = product

    def multiply_each(self, slots: Sequence[Slot], firsts: Sequence[Slot], factors: Sequence[Slot]) -> None:
        for slot, first, factor in zip(slots, firsts, factors, strict=True):
            self.multiply(slot, first, [factor])

    def multiply_polynomials(self, product: range, f: range, g: range) -> None:
        terms = self._convolve(_mirrored(f), _mirrored(g))
        for slot, value in zip(product, terms[len(product) - 1 :], strict=True):
            self.write(slot, value)

    def filter(self, ring: range, h: range, first: int, count: int) -> None:
        n = len(h) - 1
        window = [ring[m % len(ring)] for m in range(first - n, first + count + n)]
        for slot, value in zip(window[:count], self._convolve(window, _mirrored(h))[2 * n :], strict=False):
            self.write(slot, value)

    def health(self) -> Health:
        return Health()

    def close(self) -> None:
        self._values.clear()

    def _reduce(self, value: int | mpz) -> mpz:
        return reduce(value, self.exponent)

    def _convolve(self, f: list[Slot], g: list[Slot]) -> list[mpz]:
        """Return the convolution, by one product of two numbers in which the terms lie far enough apart."""
        bits, count = 2 * self.exponent + len(f).bit_length(), len(f) + len(g) - 1
        left, right = (pack([self._values[slot] for slot in slots], bits) for slots in (f, g))
        return [*unpack(left * right, bits), *[mpz(0)] * count][:count]


def _mirrored(f: range) -> list[Slot]:
    return [*f[:0:-1], *f]


class ExactBankFactory:
    """A BankFactory whose banks take at most `most_bytes` of the host's memory."""

    def __init__(self, most_bytes: int = 2**22) -> None:
        self._most_bytes = most_bytes

    def rings(self, exponent: int) -> Sequence[int]:
        return _EXACT_RINGS

    def offer(self, exponent: int, degree: int = 0, above: int = 0) -> Offer:
        slot_bytes = residue_size(exponent)
        return Offer(words=0, slot_bytes=slot_bytes, fixed_bytes=0, most_slots=self._most_bytes // slot_bytes)

    def prepare(self, exponent: int, filter: Filter | None = None) -> None:
        pass

    def bank(self, exponent: int, slots: int, filter: Filter | None = None, above: int = 0) -> ExactBank:
        return ExactBank(exponent, slots)
