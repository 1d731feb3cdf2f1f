"""Estimates the chance that P-1 finds a factor.

M has about db/b factors between b and b + db bits. The k of such a factor has b - 1 - log2(p) bits, and is taken to be
as smooth as a random number: with u = log(k) / log(B1), stage 1 finds a share rho(u), which is Dickman's function."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_STEPS = 256  # in each unit of u
_LAST_U = 24  # rho is below 10^-36 from here on
_MAX_BITS = 250.0
_BIT_POINTS, _PRIME_POINTS = 400, 100  # of the integrals over the factor's size and over stage 2's prime


def rho(u: ArrayLike) -> Floats:
    """Return Dickman's function at u."""
    points, logs = _rho_table()
    return np.where(np.less(u, 0), 0.0, np.exp(np.interp(np.asarray(u, float), points, logs)))


def chance(exponent: int, tf_bits: float, b1: float, b2: ArrayLike) -> Floats:
    """Return the chance of finding a factor with each B2, given that M has none below 2^tf_bits."""
    bits_of_2p = math.log2(2 * exponent)
    bits = np.linspace(min(max(tf_bits, bits_of_2p), _MAX_BITS), _MAX_BITS, _BIT_POINTS)
    u = (bits - bits_of_2p) / math.log2(max(b1, 2))
    # Stage 2's prime is B1^s, and the rest of k must be smooth.
    last_s = np.log(np.maximum(b2, 2)) / math.log(max(b1, 2))
    s = np.linspace(1, max(last_s.max(), 1), _PRIME_POINTS)
    counts = _integrals(rho(u - np.append(0, s)[:, None]) / bits, bits)[:, -1]
    expected = counts[0] + np.interp(last_s, s, _integrals(counts[1:] / s, s))
    return np.asarray(-np.expm1(-expected))


def _integrals(y: Floats, x: Floats) -> Floats:
    """Return the integrals of y from the first x to each x, by the trapezoid rule along the last axis."""
    return np.asarray((np.cumsum(y, axis=-1) - (y + y[..., :1]) / 2) * (x[1] - x[0]))


@cache
def _rho_table() -> tuple[Floats, Floats]:
    """Return values of u and of log(rho(u)). They follow from u rho(u) = the integral of rho over [u - 1, u]."""
    u = np.arange(_LAST_U * _STEPS + 1, dtype=float) / _STEPS
    values = 1 - np.log(np.clip(u, 1, 2))
    for i in range(2 * _STEPS + 1, len(u)):
        values[i] = (values[i - _STEPS] / 2 + values[i - _STEPS + 1 : i].sum()) / (i - 0.5)
    return u, np.log(values)
