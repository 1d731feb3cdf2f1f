"""The known-answer test that ends each check.

A persistent fault, such as a flipped bit in a table, can change both sides of a check's equation in the same way: by a
sign, a factor or a stuck bit, or by making every product the same number. The equation then still holds, but a result
that the host knows in advance comes out wrong."""

from gmpy2 import mpz

from owl.arithmetic.engine import Engine, Register
from owl.arithmetic.exact import reduce


def passes_known_answer(engine: Engine, scratch: Register, small: int, r: Register, value: mpz) -> bool:
    """Return True if `scratch` holds `small`, and the device multiplies it by `r` correctly.

    The device has just computed `small`, which is small enough for the host to multiply by `value`, the content of
    `r`."""
    found = engine.read(scratch)
    engine.multiply(scratch, r)
    return (found, engine.read(scratch)) == (reduce(small, engine.exponent), reduce(small * value, engine.exponent))
