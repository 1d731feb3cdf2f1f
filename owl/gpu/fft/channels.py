"""The channels: the kinds of arithmetic in which the transform can be done."""

from dataclasses import dataclass
from typing import Protocol

from numpy.typing import ArrayLike

from owl.gpu.fft.fields import ODD_ORDER, MersenneField
from owl.gpu.fft.floats import Floats
from owl.gpu.fft.places import Places, Table

# No size depends on 18: merged at height 128 it needs 288 work-items, which not every device has.
MIDDLES = (*range(1, 17), 18)
BUTTERFLIES = (*MIDDLES, 21, 24)


class Tables(Protocol):
    """Makes a channel's tables, with one array element for each entry."""

    @property
    def modulus(self) -> int:
        """The modulus of the field, or 1 for floating point."""

    def roots(self, numerators: ArrayLike, denominator: int, divisor: int = 1, back: bool = False) -> Table:
        """Return powers of the root of unity of that order, divided by `divisor`, for the way forward or back."""

    def convolution_scale(self, length: int) -> Table:
        """Return the root that brings a convolution of that length to the scale of one stored spectrum."""

    def weights(self, places: Places) -> tuple[Table, Table]:
        """Return the parts of weights as [unweight, weight][x], and as [strip][unweight, weight][word of the run]."""


@dataclass(frozen=True)
class Channel:
    name: str  # in the kernels, the suffix of its functions and the member of a Word
    point_bytes: int  # a root takes as many
    weight_bytes: int
    tables: Tables
    files: tuple[str, ...]  # of kernels/channels/

    @property
    def is_modular(self) -> bool:
        return self.tables.modulus > 1

    @property
    def middles(self) -> tuple[int, ...]:
        """The middles that it has at every height. A field has roots of unity of only some odd orders."""
        return tuple(n for n in MIDDLES if not self.is_modular or 16 * ODD_ORDER % n == 0)


_FLOAT_FILES = "float/complex", "float/butterflies", "float/pairs"
_FIELD_FILES = "field/field", "field/butterflies", "field/pairs"
_M31_FILES = "field/m31", "field/m31_signed", "field/m31_end_around"

FP64 = Channel("fp64", 16, 8, Floats(8), ("float/fp64", *_FLOAT_FILES))
FP32 = Channel("fp32", 8, 4, Floats(4, input_scale=2.0**-32), ("float/fp32", *_FLOAT_FILES))
M61 = Channel("m61", 16, 4, MersenneField(61, product_shift=30), ("field/m61", *_FIELD_FILES))
M31 = Channel("m31", 8, 4, MersenneField(31, product_shift=0), (*_M31_FILES, *_FIELD_FILES))
