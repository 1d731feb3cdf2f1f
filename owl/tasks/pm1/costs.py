"""The costs of stage 1, in squarings. Those of stage 2 depend on the bank: see `Costs` in spectrum_bank.py."""

import math

BITS_PER_B1 = 1 / math.log(2)  # stage 1's exponent has about this times B1 bits
EXTENSION_BIT = 1.5  # a bit of stage 1 whose base is not 3
