"""Converts residues to what `unpack` takes and from what `pack` gives: see register.cl. The device waits meanwhile,
and at 150 million bits each copy of a number takes as long as a hundred squarings, so these functions avoid copies."""

import numpy as np
from gmpy2 import mpz
from numpy.typing import NDArray

from owl.arithmetic import binary
from owl.arithmetic.exact import reduce


def to_limbs(value: int | mpz, exponent: int) -> NDArray[np.uint32]:
    return np.frombuffer(binary.to_view(reduce(value, exponent), 4 * (exponent // 32 + 2)), np.uint32)


def packed_count(exponent: int) -> int:
    """Return the number of limbs that `pack` writes."""
    return (exponent // 32 + 5 + 255) // 256 * 256


def from_packed(packed: NDArray[np.int8], exponent: int) -> tuple[mpz, int]:
    """Return the residue, and how many times M was taken off the sum of the words to get it, give or take one."""
    count, whole = packed_count(exponent), exponent // 32
    limbs, shortfalls = packed[: 4 * count].view(np.uint32), packed[4 * count :]

    def corrections(part: NDArray[np.int8]) -> mpz:
        return (_number(part > 0) - _number(part < 0)) << 32 if part.any() else mpz(0)

    # What lies above bit p comes round to bit 0.
    above, limbs[whole] = divmod(int(_number(limbs[whole:]) + corrections(shortfalls[whole:])), 1 << exponent % 32)
    return reduce(_number(limbs[: whole + 1]) + (above + corrections(shortfalls[:whole])), exponent), above


def _number(limbs: NDArray[np.uint32] | NDArray[np.bool_]) -> mpz:
    return binary.from_bytes(limbs.astype("<u4", copy=False).data)
