"""What the rest of owl needs in order to read the flags of a device. Nothing here touches OpenCL."""

from typing import Literal, Protocol

from gmpy2 import prev_prime

from owl.arithmetic.engine import MAX_EXPONENT
from owl.gpu.fft.fft_flag import TYPE_NAMES, parse_fft
from owl.gpu.fft.shapes import MIN_EXPONENT
from owl.gpu.tuning.estimate import fastest_shape
from owl.gpu.tuning.use import Use, parse_use

__all__ = ["MIN_EXPONENT", "TYPE_NAMES", "DeviceOptions", "Use", "exponent_for_size", "parse_fft", "parse_use"]


class DeviceOptions(Protocol):
    """The values of the flags that say which device computes, and how."""

    @property
    def devices(self) -> tuple[int, ...] | Literal["all"]: ...

    @property
    def device(self) -> int | None: ...

    @property
    def workers(self) -> int: ...

    @property
    def max_alloc(self) -> int | None: ...

    @property
    def fft(self) -> str | None: ...

    @property
    def carry(self) -> Literal["long", "short"] | None: ...

    @property
    def use(self) -> Use: ...

    @property
    def time(self) -> bool: ...


def exponent_for_size(fft: str) -> tuple[int, str] | None:
    """Return a prime near the top of the size that -fft names, and the -fft to run it with; or None if it names none.
    If the exponent takes that size anyway, only the number type is left in -fft, so that the shape is open."""
    if not (shape := parse_fft(fft).shape):
        return None
    exponent = int(prev_prime(min(MAX_EXPONENT, shape.max_exponent * 99 // 100)))
    is_usual = fft.count(":") < 2 and fastest_shape(exponent, shape.type) == shape
    return exponent, shape.type.name if is_usual else fft
