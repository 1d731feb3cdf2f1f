"""A fault that lasts, such as a flipped bit in a table, can spoil both sides of a check's equation alike: by a sign,
a scale, a stuck bit, or one number for every product. So each check ends with answers that the host knows."""

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, Register
from owl.arithmetic.exact import reduce


def passes_known_answer(engine: Engine, scratch: Register, short: int, r: Register, value: mpz) -> bool:
    """Whether scratch holds `short`, which the device has just computed, and its product with r is short * value."""
    found = engine.read(scratch)
    engine.multiply(scratch, r)
    return (found, engine.read(scratch)) == (reduce(short, engine.exponent), reduce(short * value, engine.exponent))
