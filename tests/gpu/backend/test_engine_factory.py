import gc
import logging
import weakref
from contextlib import closing
from dataclasses import replace
from functools import partial

import pyopencl as cl
import pytest

from owl.arithmetic.engine import Health
from owl.errors import DeviceError, DeviceHangError, OwlError
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import passes
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import HOPELESS_BITS, FftChoice
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl import build
from tests.gpu.kit import PORTABLE, SHAPES, SMALL, assert_every_operation_is_right, device, greatest, shares_builds

pytestmark = shares_builds

P = greatest(SMALL)


BUILDS = {name: getattr(passes, name) for name in ("build_width", "build_height")}


def plain_build(name, device, plan, **more):
    return BUILDS[name](device, replace(plan, variant=Variant(fused_carry=plan.variant.fused_carry)), **more)


@pytest.fixture(autouse=True)
def few_builds(monkeypatch, caplog):
    """Give the factory, whatever options it asks for, kernels that other tests have built already."""
    for name in BUILDS:
        monkeypatch.setattr(passes, name, partial(plain_build, name))
    caplog.set_level(logging.INFO)


def fail_to_build(monkeypatch, is_bad):
    def broken(device, plan):
        return (
            build._compile(device, "#error no good\n")
            if is_bad(plan.variant)
            else plain_build("build_width", device, plan)
        )

    monkeypatch.setattr(passes, "build_width", broken)
    return "do not build"


def miscompile(monkeypatch, is_bad):
    read = GpuEngine.read
    monkeypatch.setattr(GpuEngine, "read", lambda self, r: read(self, r) ^ is_bad(self.plan.variant) << P // 2)
    return "failed their self-test"


def round_badly(monkeypatch, is_bad):
    monkeypatch.setattr(GpuEngine, "health", lambda self: Health(0.5 if is_bad(self.plan.variant) else 0.1))
    return "failed their self-test"


@pytest.mark.parametrize("trouble", [fail_to_build, miscompile, round_badly])
class TestFallingBack:
    def test_to_the_portable_kernels(self, trouble, monkeypatch, caplog):
        cause = trouble(monkeypatch, lambda variant: variant != PORTABLE)
        with closing(GpuEngineFactory(device(), carry="short")(P)) as made:
            assert (made.plan.shape, made.plan.variant) == (SMALL, PORTABLE)
            assert_every_operation_is_right(made)
        assert any(cause in line and "trying plainer kernels" in line for line in caplog.messages)

    def test_ends_in_one_clear_error(self, trouble, monkeypatch):
        cause = trouble(monkeypatch, lambda variant: True)
        with pytest.raises(DeviceError) as failure:
            GpuEngineFactory(device(), carry="short")(P)
        (line,) = str(failure.value).splitlines()
        assert all(phrase in line for phrase in (device().name, cause, "driver"))


def test_after_a_hang_no_other_kernels_are_tried(monkeypatch):
    reads = []

    def hang(self, r):
        reads.append(r)
        raise DeviceHangError("no answer")

    monkeypatch.setattr(GpuEngine, "read", hang)
    with pytest.raises(DeviceHangError):
        GpuEngineFactory(device(), carry="short")(P)
    assert len(reads) == 1


@pytest.mark.parametrize(("carry", "fused"), [("long", False), ("short", True), (None, None)])
def test_the_carry_is_short_on_a_gpu_unless_chosen(carry, fused):
    with closing(GpuEngineFactory(device(), carry=carry)(P)) as made:
        assert made.passes.fused == (device().is_gpu if fused is None else fused)


@pytest.mark.parametrize(("excess", "note"), [(HOPELESS_BITS - 0.01, "round-off reaches"), (2, "moving up to")])
def test_an_fft_forced_too_small_moves_up(excess, note, caplog):
    p = int((SMALL.most_bits() + excess) * SMALL.words) | 1
    with closing(GpuEngineFactory(device(), FftChoice(SMALL), carry="long")(p)) as made:
        assert made.words == SHAPES[1].words
        assert_every_operation_is_right(made)
    assert note in caplog.text


def test_an_fft_forced_too_large_is_refused():
    with pytest.raises(OwlError, match="too large for exponent"):
        GpuEngineFactory(device(), FftChoice(SHAPES[-1]))(P)


def test_device_memory_stays_flat_over_many_engines(monkeypatch):
    held, engines = {}, weakref.WeakSet()

    class Counted(cl.Buffer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            held[self.int_ptr] = self.size

        def release(self):
            del held[self.int_ptr]
            super().release()

    monkeypatch.setattr(cl, "Buffer", Counted)
    source = GpuEngineFactory(device(), carry="short")
    for p in range(P - 100, P, 2):
        with closing(source(p)) as made:
            engines.add(made)
            made.square(made.register(3), 2)
            assert sum(held.values()) == made.allocated > 0
        assert not held
    del made
    gc.collect()
    assert not engines  # nor do their queues and kernels live on
