"""Numbers as little-endian bytes. gmpy2's own conversions go byte by byte while they hold the interpreter's lock, and
the device waits meanwhile. On a little-endian host, which owl's kernels need too, GMP's limbs are those bytes
already."""

import ctypes

from gmpy2 import mpz, xmpz

MIB = 2**20
_LIMB = xmpz.limb_size


def to_bytes(value: mpz, size: int) -> bytes:
    if value < 0 or value.bit_length() > 8 * size:
        raise OverflowError(f"the number does not fit {size} bytes")
    number = xmpz(value)
    number[8 * size] = 1  # so that it has all the limbs that are read
    return ctypes.string_at(number.limbs_read(), size)


def from_bytes(data: bytes | memoryview) -> mpz:
    source = memoryview(data).cast("B")
    number, limbs = xmpz(0), len(source) // _LIMB + 1
    target = memoryview((ctypes.c_char * (limbs * _LIMB)).from_address(number.limbs_write(limbs))).cast("B")
    target[-_LIMB:] = bytes(_LIMB)
    target[: len(source)] = source
    number.limbs_finish(limbs)
    return number.make_mpz()  # which takes the limbs over


def residue_size(exponent: int) -> int:
    return (exponent + 7) // 8
