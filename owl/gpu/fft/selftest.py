"""Known-answer tests of the very kernels, tables and exponent that a task is about to use."""

import random

from gmpy2 import mpz, next_prime

from owl.arithmetic.engine import Engine, Feature
from owl.arithmetic.exact import divide, reduce
from owl.arithmetic.spectrum_bank import Filter, SpectrumBank

SQUARINGS = 4
_THREES = 0b1011
BANK_SLOTS = 3  # the slots that `bank_gives_known_answer` needs


def dense_fraction(exponent: int, seed: int) -> tuple[mpz, mpz, mpz]:
    """Return (x, a, b) with x = a / b mod M. The words of x look random, yet a and b have only 64 bits."""
    rng = random.Random(seed)
    a, b = next_prime(rng.getrandbits(64)), next_prime(rng.getrandbits(64))
    return divide(a, b, exponent), a, b


def gives_known_answer(engine: Engine, seed: int = 0, features: Feature = Feature.NONE) -> bool:
    """Return True if every operation is right on fractions, whose answer the host can check in linear time.
    The engine is left with two more registers."""
    p = engine.exponent
    (x, a, b), (y, c, d) = dense_fraction(p, 2 * seed), dense_fraction(p, 2 * seed + 1)
    r, other = engine.register(x), engine.register(y)
    subtracts = Feature.SUBTRACTION in features
    engine.square(r, SQUARINGS, minus_bit=1 if subtracts else None)
    for _ in range(SQUARINGS):
        a, b = a * a - 2 * b * b * subtracts, b * b
    if Feature.TRIPLING in features:
        engine.square_and_triple(other, SQUARINGS, _THREES)  # on `r`, the host's last product would take long
        c, d = c**2**SQUARINGS * 3**_THREES, d**2**SQUARINGS
    engine.multiply(r, other, factor=3, minus_bit=1)
    return bool(reduce((engine.read(r) + 2) * (b * d) - 3 * a * c, p) == 0)


def bank_gives_known_answer(bank: SpectrumBank, filter: Filter | None) -> bool:
    """Return True if a bank's operations are right on fractions. The checksum covers the longer convolutions."""
    p = bank.exponent
    (x, a, b), (y, c, d) = dense_fraction(p, 0), dense_fraction(p, 1)
    bank.write(0, x)
    bank.write(1, y)
    bank.copy(2, 0)
    bank.multiply(2, 2, [1, (0, 1), 0])
    a, b = a * a * c * (a * d - c * b), b**3 * d * d
    if filter and filter.degree:
        bank.multiply_polynomials(range(1, 3), range(1, 3), range(1, 2))
        a, b = a * c, b * d
    return bool(reduce(bank.read(2) * b - a, p) == 0)
