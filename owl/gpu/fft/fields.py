"""The tables of a channel in a field GF((2^q - 1)^2): roots of unity and weights, in the form that the kernels read."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from owl.gpu.fft.places import Places, Table

Element = tuple[Any, Any]  # x + i y with i^2 = -1, as two numbers or two arrays

ODD_ORDER = 9 * 7 * 11  # of the odd orders that both fields have, those short enough for a butterfly
ORDER = 2**30 * ODD_ORDER


@dataclass(frozen=True)
class MersenneField:
    bits: int
    product_shift: int  # the kernels' pointwise products come out times 2^this

    @property
    def modulus(self) -> int:
        return (1 << self.bits) - 1

    def root(self, order: int) -> Element:
        return self._power(self._generator, ORDER // order)

    def roots(self, numerators: ArrayLike, denominator: int, divisor: int = 1, back: bool = False) -> Table:
        """Return powers of the root of unity of that order, divided by `divisor`. For the way `back`, return the
        conjugates of their inverses, whose exponents are the same mod a power of two, and opposite mod the odd
        factor."""
        if back:
            even = denominator & -denominator
            numerators = np.mod(numerators, denominator) * (1 - 2 * even * pow(even, -1, denominator // even))
        # Each power is a product of two from short tables.
        root, steps = self.root(denominator), 1 << denominator.bit_length() // 2
        coarse, fine = np.divmod(np.asarray(numerators, np.int64) % denominator, steps)
        high, low = self._powers(self._power(root, steps), denominator // steps + 1), self._powers(root, steps)
        low = self._product(low, pow(divisor, -1, self.modulus))
        return self._stored(self._times(tuple(high[:, coarse]), tuple(low[:, fine])))

    def convolution_scale(self, length: int) -> Table:
        return self.roots([0], 1, length)

    def weights(self, places: Places) -> tuple[Table, Table]:
        """Return the parts of rotations from x and from y. That from y is less the whole part of its word's start."""
        gained = places.gain.bit_length() - 1 + self.product_shift
        of_x = -places.x * pow(places.width, -1, self.bits)
        of_y = (places.whole - places.y * pow(places.words, -1, self.bits)) % self.bits - places.whole
        return (np.stack([of_x + gained, of_x]) % self.bits).astype(np.int32), np.stack([of_y] * 2, 1).astype(np.int32)

    @cached_property
    def _generator(self) -> Element:
        """An element of order ORDER, whose eighth root of unity is (1 - i) / sqrt(2), which takes only shifts."""
        shift, cofactor = 1 << self.bits // 2, (self.modulus**2 - 1) // ORDER
        candidates = (self._power((x, y), cofactor) for x in count(1) for y in range(1, 9))
        return next(
            root
            for root in candidates
            if self._power(root, ORDER // 8) == (shift, self.modulus - shift)
            and all(self._power(root, ORDER // prime) != (1, 0) for prime in (3, 7, 11))
        )

    def _power(self, base: Element, exponent: int) -> Element:
        result = 1, 0
        for bit in f"{exponent:b}":
            result = self._times(result, result)
            result = self._times(result, base) if bit == "1" else result
        return result

    def _powers(self, base: Element, length: int) -> Table:
        powers = np.array([[1], [0]], np.uint64)
        while powers.shape[1] < length:
            powers, base = np.hstack([powers, self._times(tuple(powers), base)]), self._times(base, base)
        return powers

    def _times(self, a: Element, b: Element) -> Element:
        real = self._product(a[0], b[0]) + self._product(a[1], self.modulus - b[1])
        return real % self.modulus, (self._product(a[0], b[1]) + self._product(a[1], b[0])) % self.modulus

    def _product(self, a: Any, b: Any) -> Any:
        """Return a b mod the modulus, within numpy's 64 bits. Only M61's numbers have a high part, and 2^61 = 1."""
        (a_high, a_low), (b_high, b_low) = divmod(a, 2**31), divmod(b, 2**31)
        high, low = divmod(a_high * b_low + a_low * b_high, 2**30)
        return (a_low * b_low + 2 * a_high * b_high + high + (low << 31)) % self.modulus

    def _stored(self, element: Element) -> Table:
        """Return each as `as_root` in m31.cl or m61.cl would give it, in one array element."""
        parts = np.stack(element, axis=-1).astype(np.int64)
        if self.bits == 31:
            return (2 * (parts + (parts >> 30))).astype(np.uint32).view("V8")[..., 0]
        high, low = np.divmod((parts + 2**60 + 2**30) % self.modulus, 2**31)
        limbs = np.stack([low - 2**30, high - 2**29], axis=-1).astype(np.int32)
        return limbs.reshape(*parts.shape[:-1], 4).view("V16")[..., 0]
