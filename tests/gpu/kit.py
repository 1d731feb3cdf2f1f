"""What the tests of the real kernels share. They run on the first OpenCL device, which is a GPU if there is one.

A build takes a CPU several seconds, so the tests get by on few. Those that use the small plans below carry the mark
`shares_builds`, which keeps them in one process."""

import os
from contextlib import closing
from dataclasses import replace
from functools import cache

import pytest
from gmpy2 import mpz, mpz_urandomb, next_prime, random_state

from owl.arithmetic.engine import Feature
from owl.arithmetic.exact import ExactEngine
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.number_types import FP64, M31_M61, NUMBER_TYPES
from owl.gpu.fft.shapes import usual_shapes
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl.build import has_cache_control, has_local_memory, has_ptx, has_sm_70, has_sm_80
from owl.gpu.opencl.devices import choose_device

SHAPES, NTT_SHAPES, NTT_MIDDLES = usual_shapes(FP64), usual_shapes(M31_M61), M31_M61.middles
SMALLEST = [usual_shapes(number_type)[0] for number_type in NUMBER_TYPES]
SMALL, SMALL_NTT = SHAPES[0], NTT_SHAPES[0]
PORTABLE, FUSED = Variant(), Variant(fused_carry=True)

LL = Feature.SUBTRACTION | Feature.CHECKSUM

shares_builds = pytest.mark.xdist_group("small plans")


@cache
def device():
    return choose_device(None)


def builds_all():
    return device().is_gpu or bool(os.environ.get("OWL_ALL_BUILDS"))


def skip_as_slow():
    """Leave a test to a GPU, unless all are asked for.

    It is for slow builds of code that other tests run on a CPU too, or that owl uses only on a GPU."""
    if not builds_all():
        pytest.skip("slow on a CPU; OWL_ALL_BUILDS=1 runs it")


def opened(plan, features=LL):
    """Return an engine to use in a `with`, or skip the test if the device lacks what the plan needs."""
    if plan.variant.ptx and not has_ptx(device()):
        pytest.skip("needs NVIDIA's inline assembly")
    if plan.variant.join_passes and device().is_gpu and not (plan.variant.ptx and has_sm_70(device())):
        pytest.skip("a GPU needs NVIDIA's ordering of memory accesses")
    if (plan.variant.keep_points or plan.variant.keep_carries) and not has_sm_80(device()):
        pytest.skip("needs NVIDIA's policies for the L2 cache")
    if plan.variant.prefetch_height and not has_cache_control(device()):
        pytest.skip("needs NVIDIA's control of the L2 cache")
    if plan.threads > device().handle.max_work_group_size:
        pytest.skip(f"needs {plan.threads} work-items")
    if not has_local_memory(device(), plan.local_bytes):
        pytest.skip(f"needs {plan.local_bytes} bytes of local memory")
    return closing(GpuEngine(device(), replace(plan, features=features)))


def least(shape):
    """Return the shape's least odd exponent: an engine needs no prime."""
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


def assert_every_operation_is_right(engine, multiplies=True):
    """The kernels that multiply two numbers take over a third of a build."""
    twins, p = Twins(engine), engine.exponent
    x, y = twins.register(noise(p, 1)), twins.register(noise(p, 2))
    assert twins.agree(x, y), "register"
    twins.square(x, 3)
    assert twins.agree(x), "square"
    if multiplies:
        twins.multiply(x, y, factor=3, minus_bit=0)
        assert twins.agree(x, y), "multiply"
    twins.copy(y, x)
    twins.square(y, 3, minus_bit=p // 3)
    assert twins.agree(x, y), "copy, and square minus a bit"
    twins.write(x, noise(p, 3))
    twins.square(x, 2, factor=3)
    assert twins.agree(x), "write, and square times 3"
    assert engine.health().is_good


def assert_squares_a_fraction(engine):
    """Check squarings at a size at which gmpy2's products are slow. The words of a / b mod M look random, but its
    powers are cheap."""
    modulus, a, b = (mpz(1) << engine.exponent) - 1, 5, next_prime(noise(200, 1))
    x = engine.register((a + -a * pow(modulus % b, -1, b) % b * modulus) // b)
    engine.square(x, 3)
    right = engine.read(x) * b**8 % modulus == a**8  # apart from the assert, or pytest would print millions of digits
    assert right
    assert engine.health().is_good
