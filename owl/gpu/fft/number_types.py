"""The table of number types. A type is the channels in which the transform is done, and a file in kernels/types/
that makes a word from what they give."""

import math
from dataclasses import dataclass, field

from owl.gpu.fft import channels
from owl.gpu.fft.channels import FP32, M31, M61, Channel

# The standard deviation of a word of a square is at most this times sqrt(words) * base^2. It sums words / 2 pairs of
# balanced digits, twice each, and weights add a factor of up to 3 / (2 ln 2).
SPREAD = math.sqrt(2) / 12 * 3 / (2 * math.log(2))
ROUNDOFF_DEVIATION = 0.05  # the standard deviation of round-off at a size's limit: 0.5 is then 10 deviations out


@dataclass(frozen=True)
class NumberType:
    name: str  # as -fft takes it
    channels: tuple[Channel, ...] = field(compare=False, repr=False)  # done one after the other, the widest first
    # A word may have `base_bits` - `bits_lost` * log2(words) bits: see bench/roundoff.py.
    base_bits: float
    bits_lost: float
    cost: float  # microseconds for a squaring, for each 2^20 words, on an H100: see tuning/estimate.py
    points_per_thread: int = 16  # the default on a GPU; 8 where 16 points leave too few registers
    can_use_parity: bool = False  # whether its file in kernels/types/ can round a square's words by their parity

    @property
    def label(self) -> str:
        """Its channels, as the log names the type. -fft takes this too."""
        return "+".join(sorted(channel.name.upper() for channel in self.channels))

    @property
    def header(self) -> str:
        """Its file in kernels/types/."""
        return self.label.lower().replace("+", "_")

    @property
    def point_bytes(self) -> int:
        return sum(channel.point_bytes for channel in self.channels)

    @property
    def weights_bytes(self) -> int:
        """The size of a word's weights in all channels, padded to a power of two."""
        return 1 << (sum(channel.weight_bytes for channel in self.channels) - 1).bit_length()

    @property
    def digit_bytes(self) -> int:
        return 4 if self.base_bits < 31 else 8

    @property
    def modulus(self) -> int:
        return math.prod(channel.tables.modulus for channel in self.channels)

    @property
    def is_modular(self) -> bool:
        return self.modulus > 1

    @property
    def needs_fp64(self) -> bool:
        return channels.FP64 in self.channels

    @property
    def is_mixed(self) -> bool:
        """Whether it has both a field and floating point."""
        return len({channel.is_modular for channel in self.channels}) > 1

    @property
    def middles(self) -> tuple[int, ...]:
        return min((channel.middles for channel in self.channels), key=len)


# A word of M31+M61 wraps round at half of 2^92, so its round-off is its share of that.
_M31_M61_BITS = (92 + math.log2(ROUNDOFF_DEVIATION / SPREAD)) / 2

# Beside a field of q bits a float may err by 2^(q - 1), which adds q / 2 bits to a word. FP32 has 14.5 fewer than FP64.
FP64 = NumberType("fp64", (channels.FP64,), 24.6, 0.28, cost=14.8)
M31_M61 = NumberType("ntt", (M61, M31), _M31_M61_BITS, 0.25, cost=46.5, points_per_thread=8)
FP32_M31 = NumberType("fp32+m31", (M31, FP32), 25.6, 0.28, cost=20.2, can_use_parity=True)
FP32_M61 = NumberType("fp32+m61", (M61, FP32), 40.6, 0.28, cost=41.2, points_per_thread=8)
FP32_M31_M61 = NumberType("fp32+m31+m61", (M61, M31, FP32), 56.1, 0.28, cost=55.5, points_per_thread=8)
FP64_M31 = NumberType("fp64+m31", (channels.FP64, M31), 40.1, 0.28, cost=30.3, points_per_thread=8)

NUMBER_TYPES = (FP64, M31_M61, FP32_M31, FP32_M61, FP32_M31_M61, FP64_M31)
BY_NAME = {name: each for each in NUMBER_TYPES for name in (each.name, each.label.lower())}
