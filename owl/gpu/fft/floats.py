"""The tables of a floating-point channel: roots of unity and weights, rounded to nearly the nearest double."""

from dataclasses import dataclass
from functools import cache

import gmpy2
import numpy as np
from numpy.typing import ArrayLike

from owl.gpu.fft.places import Places, Table

_STEPS = 1024


@dataclass(frozen=True)
class Floats:
    """Complex numbers of two floats, each of this many bytes."""

    part_bytes: int
    input_scale: float = 1.0  # what the weights multiply a digit by, besides its weight: INPUT_SCALE in the kernels
    modulus = 1

    def roots(self, numerators: ArrayLike, denominator: int, divisor: float = 1, back: bool = False) -> Table:
        """Return powers of the root of unity of that order, divided by `divisor`. The way back takes the same."""
        values = roots_of_unity(numerators, denominator) / divisor
        return values.astype(f"c{2 * self.part_bytes}")

    def convolution_scale(self, length: int) -> Table:
        return self.roots([0], 1, length * self.input_scale)

    def weights(self, places: Places) -> tuple[Table, Table]:
        """Return the parts of weights from x and from y. Each part from y is 2^-(its word's first bit) times a number
        near 1. That may be out of a float's range, so the power is added to the exponent's bits, and wraps round."""
        of_x = np.stack([powers_of_two(sign * places.x, places.width) for sign in (1, -1)])
        rest = places.y - places.whole * places.words
        unweights = powers_of_two(rest, places.words) / (places.gain * places.modulus * self.input_scale**2)
        near_1 = np.stack([unweights, powers_of_two(-rest, places.words) * self.input_scale], axis=1)
        real, bits = np.dtype(f"f{self.part_bytes}"), f"i{self.part_bytes}"
        powers = np.stack([places.whole, -places.whole], axis=1) << np.finfo(real).nmant
        return of_x.astype(real), (near_1.astype(real).view(bits) + powers.astype(bits)).view(real)


def roots_of_unity(numerators: ArrayLike, denominator: int) -> Table:
    """Return exp(-2 pi i * numerator / denominator)."""
    return _exp(numerators, denominator, is_root_of_unity=True)


def powers_of_two(numerators: Table, denominator: int) -> Table:
    """Return 2^(numerator / denominator)."""
    values: Table = np.ldexp(
        _exp(numerators, denominator, is_root_of_unity=False), (numerators // denominator).astype(np.intc)
    )
    return values


def _exp(numerators: ArrayLike, denominator: int, is_root_of_unity: bool) -> Table:
    """Return exp(rate * fraction) for the fractional parts, without long doubles."""
    rate, high, low = _coarse(is_root_of_unity)
    step, rest = np.divmod(np.asarray(numerators, np.int64) % denominator * _STEPS, denominator)
    values: Table = high[step] + (low[step] + high[step] * np.expm1(rest * (rate / (denominator * _STEPS))))
    return values


@cache
def _coarse(is_root_of_unity: bool) -> tuple[complex, Table, Table]:
    """Return the rate -2 pi i or ln 2, and exp(rate * step / _STEPS) as the nearest double and what that leaves."""
    with gmpy2.context(precision=120):
        rate, kind = (gmpy2.const_pi() * -2j, complex) if is_root_of_unity else (gmpy2.const_log2(), float)
        exact = [gmpy2.exp(rate * step / _STEPS) for step in range(_STEPS)]
        return kind(rate), np.array([kind(v) for v in exact]), np.array([kind(v - kind(v)) for v in exact])
