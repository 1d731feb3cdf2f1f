"""The costs of P-1's operations, in squarings at the same FFT length.

`python -m bench.pm1` measures them. These values are an H100's, with the checksum."""

import math

BITS_PER_B1 = 1 / math.log(2)  # stage 1's exponent has about this times B1 bits
EXTENSION_BIT = 1.5  # a bit of stage 1 whose base is not 3

CALL = 0.42  # a call of SpectrumBank.multiply, without its factors
FACTOR = 1.38  # each factor that is a slot
DIFFERENCE = 1.52  # each factor that is the difference of two slots
PRODUCT = CALL + FACTOR

OUTPUT = 1.9  # each output of a convolution
BUTTERFLY = 0.048  # a convolution of length L has L log2(L) of them
LONG_LENGTH, LONG_BUTTERFLY = 256, 0.068  # above this length, a butterfly costs more


def convolution(length: int, outputs: int) -> float:
    """Return the cost of a convolution of this length, of which so many outputs are stored."""
    return OUTPUT * outputs + (LONG_BUTTERFLY if length > LONG_LENGTH else BUTTERFLY) * length * math.log2(length)
