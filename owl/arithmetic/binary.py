"""Converts between large numbers and little-endian bytes.

gmpy2's own conversions go byte by byte and hold the GIL, which leaves the device waiting. These copy GMP's limbs
directly. That needs a little-endian host, as owl's kernels do."""

import ctypes
import sys

from gmpy2 import mpz, xmpz

MIB = 2**20
_LIMB = xmpz.limb_size
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's mallopt


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks of a residue's size. By default it hands them back to the system, and the page
    faults of each new copy of a number take several times as long as the copying."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 * MIB)  # the most that it takes
        mallopt(_M_TRIM_THRESHOLD, 256 * MIB)


def to_bytes(value: mpz, size: int) -> bytes:
    """Return the value in exactly `size` bytes. Raises OverflowError if it is negative or too large."""
    return bytes(to_view(value, size))


def to_view(value: mpz, size: int) -> memoryview:
    """Return what `to_bytes` does, with one copy fewer."""
    if value < 0 or value.bit_length() > 8 * size:
        raise OverflowError(f"the number does not fit {size} bytes")
    number = xmpz(0)
    number[8 * size] = 1  # makes GMP allocate every limb that is read below
    number |= value
    limbs = (ctypes.c_char * size).from_address(number.limbs_read())
    vars(limbs)["owner"] = number  # keeps the memory for as long as the view lasts
    return memoryview(limbs).cast("B")


def from_bytes(data: bytes | memoryview) -> mpz:
    """Return the number that the bytes hold."""
    source = memoryview(data).cast("B")
    number, limbs = xmpz(0), len(source) // _LIMB + 1
    target = memoryview((ctypes.c_char * (limbs * _LIMB)).from_address(number.limbs_write(limbs))).cast("B")
    target[-_LIMB:] = bytes(_LIMB)
    target[: len(source)] = source
    number.limbs_finish(limbs)
    return number.make_mpz()  # takes over the limbs without copying


def residue_size(exponent: int) -> int:
    """Return the bytes in a residue mod 2^exponent - 1."""
    return (exponent + 7) // 8
