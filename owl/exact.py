"""The engine on the host, in gmpy2. It serves exponents too small for a transform, and is the kernels' oracle."""

from gmpy2 import invert, mpz

from owl.engine import Register


def reduce(value: int | mpz, exponent: int) -> mpz:
    """value mod 2^exponent - 1. Folding first leaves a division with a short quotient, which takes linear time."""
    modulus = (mpz(1) << exponent) - 1
    return ((value & modulus) + (value >> exponent)) % modulus


def divide(value: mpz, divisor: int | mpz, exponent: int) -> mpz:
    """value / divisor mod M, in linear time for a short divisor: a multiple of M makes the division exact."""
    modulus = (mpz(1) << exponent) - 1
    multiple = -value % divisor * invert(modulus % divisor, divisor) % divisor
    return (value + multiple * modulus) // divisor


class ExactEngine:
    words = 0

    def __init__(self, exponent: int) -> None:
        self.exponent = exponent
        self._values: list[mpz] = []

    def register(self, value: int | mpz = 0) -> Register:
        self._values.append(reduce(value, self.exponent))
        return Register(len(self._values) - 1)

    def write(self, r: Register, value: int | mpz) -> None:
        self._values[r] = reduce(value, self.exponent)

    def read(self, r: Register) -> mpz:
        return self._values[r]

    def copy(self, r: Register, source: Register) -> None:
        self._values[r] = self._values[source]

    def square(self, r: Register, times: int = 1, *, factor: int = 1, minus: int = 0) -> None:
        for _ in range(times):
            self.multiply(r, r, factor=factor, minus=minus)

    def multiply(self, r: Register, other: Register, *, factor: int = 1, minus: int = 0) -> None:
        self.write(r, self._values[r] * self._values[other] * factor - minus)

    def roundoff(self) -> float:
        return 0.0

    def close(self) -> None:
        self._values.clear()
