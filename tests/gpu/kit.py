"""What the tests of the real kernels share. They run on the first OpenCL device, which is a GPU if there is one.

A build takes a CPU several seconds, so the tests get by on few. Those that use the small plans below carry the mark
`shares_builds`, which keeps them in one process."""

from contextlib import closing
from functools import cache

import pytest
from gmpy2 import mpz, mpz_urandomb, next_prime, random_state

from owl.arithmetic.engine import ROUNDOFF_LIMIT
from owl.arithmetic.exact import ExactEngine
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.shapes import NTT_SHAPES, SHAPES
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl.build import has_local_memory, has_ptx
from owl.gpu.opencl.devices import choose_device

SMALL, SMALL_NTT = SHAPES[0], NTT_SHAPES[0]
PORTABLE, FUSED = Variant(), Variant(fused_carry=True)

shares_builds = pytest.mark.xdist_group("small plans")


@cache
def device():
    return choose_device(None)


def opened(plan):
    """An engine to use in a `with`. Skips the test where the device lacks what the plan needs."""
    if plan.variant.ptx and not has_ptx(device()):
        pytest.skip("needs NVIDIA's inline assembly")
    if not has_local_memory(device(), plan.local_bytes):
        pytest.skip(f"needs {plan.local_bytes} bytes of local memory")
    return closing(GpuEngine(device(), plan))


def least(shape):
    """Any odd exponent will do for an engine."""
    return shape.min_exponent | 1


def greatest(shape):
    return (shape.max_exponent - 1) | 1


def noise(exponent, seed):
    return mpz_urandomb(random_state(seed), exponent)


class Twins:
    """Gives each operation to an engine and to gmpy2. The engine must be new, so that both number registers alike."""

    def __init__(self, engine, exact=None):
        self.engine, self.exact = engine, exact or ExactEngine(engine.exponent)

    def __getattr__(self, operation):
        def on_both(*arguments, **constants):
            getattr(self.exact, operation)(*arguments, **constants)
            return getattr(self.engine, operation)(*arguments, **constants)

        return on_both

    def agree(self, *registers):
        return all(self.engine.read(r) == self.exact.read(r) for r in registers)


def assert_every_operation_is_right(engine):
    twins, p = Twins(engine), engine.exponent
    x, y = twins.register(noise(p, 1)), twins.register(noise(p, 2))
    assert twins.agree(x, y), "register"
    twins.square(x, 3)
    assert twins.agree(x), "square"
    twins.multiply(x, y, factor=3, minus_bit=0)
    assert twins.agree(x, y), "multiply"
    twins.copy(y, x)
    twins.square(y, 2, minus_bit=1)
    assert twins.agree(x, y), "copy, and square minus 2"
    twins.write(x, noise(p, 3))
    twins.square(x, 2, factor=3)
    assert twins.agree(x), "write, and square times 3"
    assert engine.health().roundoff < ROUNDOFF_LIMIT


def assert_squares_a_fraction(engine):
    """For sizes at which gmpy2's products are slow: the words of a / b mod M look random, but its powers are cheap."""
    modulus, a, b = (mpz(1) << engine.exponent) - 1, 5, next_prime(noise(200, 1))
    x = engine.register((a + -a * pow(modulus % b, -1, b) % b * modulus) // b)
    engine.square(x, 3)
    right = engine.read(x) * b**8 % modulus == a**8  # apart from the assert, or pytest would print millions of digits
    assert right
    assert engine.health().roundoff < ROUNDOFF_LIMIT
