import bisect
import logging
import random
from contextlib import closing
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np
import pyopencl as cl
import pytest
from gmpy2 import mpz, next_prime

from owl.arithmetic.engine import MAX_FACTOR, ROUNDOFF_LIMIT, Feature
from owl.arithmetic.exact import ExactBank
from owl.arithmetic.spectrum_bank import Filter
from owl.gimps.assignments import PrpAssignment
from owl.gimps.savefiles import Savefiles
from owl.gpu.fft import sources
from owl.gpu.fft.channels import MIDDLES
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import FftChoice, choose_shape
from owl.gpu.fft.joined import MOST_SQUARINGS
from owl.gpu.fft.number_types import FP32_M31, FP32_M31_M61, FP32_M61, FP64, FP64_M31, M31_M61, NUMBER_TYPES
from owl.gpu.fft.passes import build_height, build_width
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import HEIGHTS, LONG_MIDDLES, WIDTHS, Shape, usual_shapes
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.fft.variant import BOTH, EIGHT_POINTS, NEITHER, ONLY_WIDTH, Layout, PerPass, Variant
from owl.gpu.opencl import program
from owl.gpu.opencl.build import _compile, _options
from owl.gpu.opencl.program import Macro
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.prp.run import IterationLimit, PrpOptions, run_prp
from tests import oracle
from tests.gpu.kit import (
    FUSED,
    LL,
    NTT_MIDDLES,
    PORTABLE,
    SMALL,
    SMALL_NTT,
    SMALLEST,
    Twins,
    assert_every_operation_is_right,
    assert_squares_a_fraction,
    builds_all,
    device,
    greatest,
    least,
    noise,
    opened,
    shares_builds,
    skip_as_slow,
)

MANY_STRIPS, MANY_WORDS = Shape(128, 16, 8), Shape(256, 11, 64, M31_M61)
NVIDIA = replace(FUSED, ptx=True, t2_shuffle=BOTH, pad=BOTH, registers=128)
GEFORCE = replace(NVIDIA, end_around=True, imad_sums=True)
RTX_40 = replace(GEFORCE, carry_ring=40, keep_points=1)

# Every width, middle and height, with the forms of the code spread over them.
KINDS = {
    SMALL: FUSED,
    Shape(128, 2, 2048): PORTABLE,
    Shape(128, 3, 1024): Variant(t2_shuffle=BOTH, layout_in=Layout(1, 8), layout_out=Layout(4, 1)),
    Shape(128, 4, 512): replace(FUSED, pad=BOTH),
    Shape(128, 5, 256): Variant(t2_shuffle=BOTH, pad=BOTH),
    Shape(4096, 6, 8): replace(FUSED, chain=True),
    Shape(2048, 7, 8): PORTABLE,
    Shape(1024, 8, 16): replace(FUSED, t2_shuffle=BOTH, pad=BOTH),
    Shape(512, 9, 32): Variant(pad=BOTH, layout_in=Layout(1, 1), layout_out=Layout(1, 1)),
    Shape(256, 10, 64): replace(FUSED, t2_shuffle=PerPass(False, True), layout_out=Layout(8, 4)),
    Shape(128, 11, 128): PORTABLE,
    Shape(128, 12, 16): replace(FUSED, merged_middle=False, layout_in=Layout(16, 2)),
    Shape(256, 13, 8): Variant(t2_shuffle=BOTH, four_columns=True, layout_in=Layout(4, 4), layout_out=Layout(4, 4)),
    Shape(128, 14, 32): PORTABLE,
    Shape(128, 15, 128): Variant(t2_shuffle=BOTH, pad=BOTH),
    MANY_STRIPS: FUSED,
    Shape(128, 18, 32): Variant(pad=BOTH, chain=True),
}
NTT_KINDS = {
    SMALL_NTT: FUSED,
    Shape(128, 2, 2048, M31_M61): PORTABLE,
    Shape(128, 3, 1024, M31_M61): Variant(t2_shuffle=BOTH, layout_in=Layout(1, 8), layout_out=Layout(4, 1)),
    Shape(128, 4, 512, M31_M61): Variant(pad=BOTH),
    Shape(4096, 6, 8, M31_M61): replace(FUSED, chain=True),
    Shape(128, 7, 256, M31_M61): Variant(t2_shuffle=BOTH, pad=BOTH),
    Shape(2048, 8, 8, M31_M61): PORTABLE,
    Shape(512, 9, 32, M31_M61): Variant(pad=BOTH, layout_in=Layout(1, 1), layout_out=Layout(1, 1)),
    MANY_WORDS: PORTABLE,
    Shape(1024, 12, 8, M31_M61): replace(FUSED, t2_shuffle=BOTH, pad=BOTH, four_columns=True),
    Shape(128, 14, 128, M31_M61): Variant(t2_shuffle=BOTH, pad=BOTH, chain=True, end_around=True),
    Shape(128, 16, 16, M31_M61): PORTABLE,
    Shape(128, 18, 16, M31_M61): Variant(merged_middle=False, layout_in=Layout(16, 2)),
}
# The mixed types share those channels. Here each has a shape, and 8 points a thread have each form of their layers.
MIXED_KINDS = {
    **dict.fromkeys(SMALLEST[2:], FUSED),
    Shape(512, 3, 64, FP32_M31): replace(FUSED, points_per_thread=EIGHT_POINTS, pad=BOTH, four_columns=True),
    Shape(128, 12, 128, FP32_M31): Variant(points_per_thread=EIGHT_POINTS, t2_shuffle=BOTH, pad=PerPass(False, True)),
    Shape(128, 21, 64, FP32_M31): Variant(pad=BOTH, end_around=True),
    Shape(4096, 1, 16, FP32_M31): Variant(points_per_thread=PerPass(16, 8), layout_out=Layout(4, 1)),
    Shape(2048, 9, 8, FP32_M61): replace(FUSED, points_per_thread=EIGHT_POINTS, chain=True),
    Shape(128, 2, 256, FP32_M31_M61): Variant(points_per_thread=EIGHT_POINTS, end_around=True),
    Shape(1024, 7, 8, FP64_M31): Variant(points_per_thread=PerPass(8, 16), merged_middle=False),
    Shape(256, 5, 32): replace(FUSED, points_per_thread=EIGHT_POINTS),
}
NVIDIA_KINDS = {
    **{Shape(1024, 6, 128, each): replace(NVIDIA, points_per_thread=EIGHT_POINTS) for each in NUMBER_TYPES[1:]},
    Shape(2048, 9, 64, FP32_M31): replace(NVIDIA, carry_ring=100),
    Shape(512, 11, 32, FP32_M31): replace(NVIDIA, prefetch_height=3, prefetch_width=3, overlap=5, warm_up=4),
    Shape(256, 14, 128, FP32_M31): replace(NVIDIA, few_registers=True),
    **{Shape(256, *row, FP32_M31): replace(NVIDIA, few_registers=True) for row in LONG_MIDDLES},
    Shape(1024, 21, 128, FP32_M31): NVIDIA,  # with both channels in one work-group
    **{Shape(256, 9, 128, each): GEFORCE for each in (FP32_M31, M31_M61, FP32_M31_M61, FP64_M31)},
    Shape(256, 11, 128, FP32_M31): replace(NVIDIA, imad_sums=True, few_registers=True),
    Shape(256, 16, 128, FP32_M31): replace(RTX_40, join_passes=True),
    Shape(2048, 11, 32, FP32_M31): replace(RTX_40, chain=True),
    Shape(512, 21, 128, FP32_M31): replace(GEFORCE, imad_sums=False, four_columns=True),
    Shape(512, 18, 128, FP32_M31): replace(
        RTX_40, t2_shuffle=ONLY_WIDTH, few_registers=True, channels_apart=1, four_columns=True
    ),
    Shape(256, 7, 256, M31_M61): replace(RTX_40, imad_sums=False, fused_carry=False),
    Shape(256, 12, 128, FP32_M31): replace(RTX_40, t2_shuffle=ONLY_WIDTH, few_registers=True, channels_apart=2),
    **{Shape(512, 6, 128, each): RTX_40 for each in NUMBER_TYPES},
    Shape(512, 14, 64, FP32_M31): replace(NVIDIA, channels_apart=1, few_registers=True),
    Shape(512, 12, 64, FP32_M31): replace(NVIDIA, channels_apart=2, join_passes=True),
    **{Shape(1024, 4, 32, each): replace(NVIDIA, channels_apart=2, warm_up=2) for each in NUMBER_TYPES[1:]},
    Shape(256, 8, 64, FP32_M61): replace(NVIDIA, carry_ring=30, keep_carries=True, keep_points=1),
    **{Shape(512, 2, 64, each): replace(NVIDIA, four_columns=True) for each in NUMBER_TYPES},
    Shape(256, 12, 128, M31_M61): replace(NVIDIA, warm_up=1),
    Shape(256, 11, 128, FP32_M61): replace(NVIDIA, t2_shuffle=NEITHER),
    Shape(256, 11, 128, FP32_M31_M61): replace(NVIDIA, points_per_thread=EIGHT_POINTS, warm_up=3),
    Shape(128, 3, 8, M31_M61): replace(FUSED, ptx=True),
    Shape(2048, 7, 128, M31_M61): NVIDIA,
    Shape(128, 3, 8): replace(FUSED, ptx=True),
    Shape(512, 13, 32): Variant(ptx=True, pad=BOTH),
    Shape(2048, 5, 128): NVIDIA,
    Shape(4096, 2, 256): NVIDIA,
}

# FP64 and the mixed types have their widths and heights, and test_fields.py their butterflies.
SLOW_KINDS = {shape for shape in NTT_KINDS if shape.middle in (2, 3, 4, 6, 8, 9, 12, 16)}


@dataclass(frozen=True)
class LongReach(Plan):
    """The reach that the fewest bits need is right for all, and so is the parity that the most need. So one build
    serves both ends of a shape's range."""

    @property
    def carry_reach(self):
        return self.shape.run

    @property
    def uses_parity(self):
        return self.shape.type.can_use_parity


@dataclass(frozen=True)
class LongCarries(Plan):
    """Built as for a size so large that its carries often pass 32 bits."""

    _bits_past_short_carries = 1.0


@dataclass(frozen=True)
class WideSlots(Plan):
    carry_bits = slot_bits = 64


@dataclass(frozen=True)
class ShiftedWarps(Plan):
    shifts_warps = True


@dataclass(frozen=True)
class WarmedHeight(Plan):
    height_warm_up = 2


def kind(shape, variant):
    marks = [shares_builds] if shape in (*SMALLEST, MANY_STRIPS, MANY_WORDS) else []
    return pytest.param(shape, variant, id=str(shape), marks=marks)


@pytest.mark.parametrize(("kinds", "middles"), [(KINDS, MIDDLES), (NTT_KINDS, NTT_MIDDLES)], ids=["fp64", "ntt"])
def test_the_kinds_leave_nothing_out(kinds, middles):
    assert {shape.width for shape in kinds} == set(WIDTHS)
    assert {shape.middle for shape in kinds} == set(middles)
    assert {shape.height for shape in kinds} == set(HEIGHTS)


def test_the_kinds_have_each_odd_factor_in_segments_and_some_not():
    plans = [Plan(0, *row) for row in (NTT_KINDS | MIXED_KINDS).items()]
    assert {plan.segments for plan in plans if plan.shape.odd > 1} == {1, 3, 7, 9, 11, 21}
    assert {plan.height_layers.segment_inputs for plan in plans if plan.segments > 1} == {1, 2, 4}
    assert any(plan.segments > 1 and plan.height_layers.radices.extra > 1 for plan in plans)
    assert {plan.height_layers.twiddled_ds.index(max(plan.height_layers.twiddled_ds)) for plan in plans} == {0, 1, 2}


@pytest.mark.parametrize(
    ("shape", "variant"), [kind(*row) for row in (KINDS | NTT_KINDS | MIXED_KINDS | NVIDIA_KINDS).items()]
)
def test_each_kind_at_its_least_and_greatest_bits(shape, variant):
    if shape in SLOW_KINDS:
        skip_as_slow()
    for exponent in least(shape), greatest(shape):
        plan = (Plan if device().is_gpu else LongReach)(exponent, shape, variant)
        with opened(plan) as engine:  # a product differs from a square only in the height pass
            assert_every_operation_is_right(engine, multiplies=shape.width == WIDTHS[0] or builds_all())

    about, handle = cl.kernel_work_group_info, device().handle
    for build, local_bytes in (build_width, plan.width_local_bytes), (build_height, plan.height_local_bytes):
        for kernel in build(device(), engine.plan).all_kernels():
            # A driver may count a few bytes of its own.
            assert kernel.get_work_group_info(about.LOCAL_MEM_SIZE, handle) <= local_bytes + 64
            assert kernel.get_work_group_info(about.COMPILE_WORK_GROUP_SIZE, handle)[0] <= plan.threads


@shares_builds
def test_at_the_fewest_bits_the_mean_of_integer_digits_does_not_build_up():
    """It counts only in so many words."""
    with opened(LongReach(least(MANY_WORDS), MANY_WORDS, NTT_KINDS[MANY_WORDS])) as engine:
        twins = Twins(engine)
        x = twins.register(noise(engine.exponent, 1))
        twins.square(x, 12, factor=MAX_FACTOR)
        assert twins.agree(x)


def around_switch(shape, variant, name):
    """Return the two plans of this shape between which a property changes."""
    exponents = range(least(shape), greatest(shape) + 1, 2)
    last = getattr(Plan(exponents[-1], shape, variant), name)
    after = bisect.bisect_left(exponents, True, key=lambda p: getattr(Plan(p, shape, variant), name) == last)
    return [Plan(p, shape, variant) for p in exponents[after - 1 : after + 1]] if after else []


@shares_builds
@pytest.mark.parametrize("shape", [SMALL, SMALL_NTT], ids=str)
def test_both_sides_of_the_switch_of_reach(shape):
    plans = around_switch(shape, FUSED, "carry_reach")
    assert [plan.carry_reach for plan in plans] == [4, 2]
    for plan in plans:
        with opened(plan) as engine:
            assert_every_operation_is_right(engine)
        with opened(plan) as engine:
            twins = Twins(engine)
            x = twins.register(noise(plan.exponent, 4))
            twins.square(x, 300, factor=MAX_FACTOR)  # what a carry leaves behind must not build up
            twins.square(x, 300)
            assert twins.agree(x)


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("number_type", [FP64, FP32_M31], ids=lambda each: each.name)
def test_both_sides_of_the_switch_of_carry_bits(bits, number_type):
    if bits == 64:  # other tests have such carries on small shapes
        skip_as_slow()
    plans = next(filter(None, (around_switch(shape, FUSED, "carry_bits") for shape in usual_shapes(number_type))))
    (plan,) = (plan for plan in plans if plan.carry_bits == bits)
    with opened(plan) as engine:
        assert_squares_a_fraction(engine)


def test_a_carry_that_outgrows_its_slot():
    """With all 2^16 words alike, a carry is about 2^32."""
    shape = Shape(128, 16, 16, FP32_M31)
    p = 18 * shape.words + 1
    with opened(LongCarries(p, shape, FUSED)) as engine:
        assert engine.plan.slot_sizes == [32, 64]
        twins = Twins(engine)
        x = twins.register(0x18000 * 2 * ((mpz(1) << p - 1) // 0x3FFFF))
        twins.square(x, 3)
        assert twins.agree(x)
        assert not engine.health().checksum_failed


@shares_builds
@pytest.mark.parametrize(
    ("operation", "most_deviation"),
    [
        (lambda engine, x, y: engine.square(x, 2), 0.035),
        (lambda engine, x, y: engine.multiply(x, x), 0.035),
        (lambda engine, x, y: engine.multiply(x, y), 0.05),
    ],
    ids=["square", "times itself", "times another"],
)
def test_at_the_limit_that_parity_allows_every_product_has_its_margin(operation, most_deviation):
    """The worst of 2048 normal errors is on average 3.63 standard deviations."""
    shape = usual_shapes(FP32_M31)[0]
    with opened(Plan(greatest(shape), shape, FUSED)) as engine:
        assert engine.plan.uses_parity
        twins, worst = Twins(engine), []
        x, y = (twins.register(noise(engine.exponent, seed)) for seed in (1, 2))
        for _ in range(200):
            operation(twins, x, y)
            worst.append(engine.health().roundoff)
        assert twins.agree(x)
    assert np.mean(worst) < 3.63 * most_deviation


def test_the_code_for_gcn_is_right_on_any_device(monkeypatch):
    usual, shape = sources.device_defines, usual_shapes(FP32_M31)[0]
    monkeypatch.setattr(sources, "device_defines", lambda *given, **named: usual(*given, **named) | {"ON_GCN": 1})
    with opened(Plan(greatest(shape), shape, FUSED)) as engine:
        assert_every_operation_is_right(engine, multiplies=builds_all())


def test_wide_slots_on_a_small_shape():
    with opened(WideSlots(greatest(SMALL), SMALL, FUSED)) as engine:
        assert_every_operation_is_right(engine)


def plain_values(p):
    modulus = oracle.modulus(p)
    return {
        "0": 0,
        "1": 1,
        "M - 1": modulus - 1,
        "M": modulus,
        "M + 1": modulus + 1,
        "the top bit": mpz(1) << p - 1,
        "all but the top bit": modulus >> 1,
        "half of the bits": modulus >> p // 2,
        **{f"{n} top bytes zero": noise(8 * ((p + 7) // 8 - n), n) for n in (1, 4, 8)},
    }


def extreme_values(p, words):
    halves = [mpz(1) << -(-(j + 1) * p // words) - 1 for j in range(words)]  # the top bit of each word
    ones = sum(mpz(1) << -(-j * p // words) for j in range(words))
    return {
        "all digits least": sum(halves),
        "all digits greatest": sum(halves) - ones,
        "least and greatest in turn": sum(halves[::2]) - sum(halves[1::2]),
        "a third of M - 1": oracle.modulus(p) // 3,
    }


@shares_builds
@pytest.mark.parametrize(
    "plan",
    [
        *(Plan(end(shape), shape, FUSED) for shape in (SMALL, SMALL_NTT) for end in (least, greatest)),
        *(Plan(greatest(shape), shape, FUSED) for shape in SMALLEST[2:]),
        Plan(greatest(SMALL), SMALL, PORTABLE),
        Plan(32 * SMALL_NTT.words - 1001, SMALL_NTT, FUSED),  # words of 31 and 32 bits
        Plan(32 * SMALL_NTT.words + 1001, SMALL_NTT, FUSED),  # and of 32 and 33
    ],
    ids=lambda plan: f"{plan.shape} {plan.exponent} {plan.variant}",
)
class TestWorstWords:
    def test_plain_values_come_out_right(self, plan):
        with opened(plan) as engine:
            twins = Twins(engine)
            x, one = twins.register(), twins.register(1)
            for name, value in plain_values(plan.exponent).items():
                for minus in None, 0, 1, plan.exponent - 1:  # from 0 and 1, the borrow runs the whole length
                    twins.write(x, value)
                    assert twins.agree(x), name
                    twins.multiply(x, one, minus_bit=minus)
                    assert twins.agree(x), name
                    twins.write(x, value)
                    twins.square(x, 3, minus_bit=minus)
                    assert twins.agree(x), name
            assert engine.health().is_good

    def test_extreme_digits_come_out_right_or_are_noticed(self, plan):
        with opened(plan) as engine:
            twins = Twins(engine)
            x, one = twins.register(), twins.register(1)
            for name, value in extreme_values(plan.exponent, plan.shape.words).items():
                for factor in 1, MAX_FACTOR:
                    twins.write(x, value)
                    assert twins.agree(x), name
                    twins.multiply(x, one, factor=factor)
                    assert twins.agree(x), name
                    twins.write(x, value)
                    engine.health()
                    twins.square(x, factor=factor)
                    assert twins.agree(x) or engine.health().roundoff >= ROUNDOFF_LIMIT, name


def bank_plan(shape, variant, terms, end):
    exponents = range(1, shape.max_exponent, 2)[:: 1 if end == "least" else -1]
    plan = Plan(next(p for p in exponents if shape.holds_sums(p, terms)), shape, variant, terms)
    return pytest.param(plan, id=f"{shape} {end}")


@pytest.mark.xdist_group("banks")
@pytest.mark.parametrize(
    "plan",
    [
        bank_plan(SMALL, PORTABLE, 41, "least"),
        bank_plan(SMALL, PORTABLE, 41, "greatest"),
        bank_plan(Shape(128, 3, 8, M31_M61), FUSED, 41, "greatest"),
        bank_plan(Shape(128, 1, 8, FP32_M31), FUSED, 41, "greatest"),
    ],
)
def test_worst_words_in_a_bank_come_out_right_or_are_noticed(plan):
    p, has_sums = plan.exponent, plan.terms > 1
    plain = plain_values(p) | {"noise": noise(p, 1)}
    with closing(GpuBank(device(), plan, 12, Filter(7, 16) if has_sums else None)) as bank:
        twins = Twins(bank, ExactBank(p, 12))
        for name, value in (plain | extreme_values(p, plan.shape.words)).items():
            for slot, each in enumerate([value, value, 1, value - 1]):
                twins.write(slot, each)
            assert twins.agree(0, 3), name
            twins.multiply(4, 0, [1, (0, 2)])
            twins.multiply(5, 0, [(0, 1)])  # by zero
            twins.multiply(6, 2, [(3, 0)])  # by -1
            results = [4, 5, 6]
            if has_sums:
                twins.multiply_polynomials(range(7, 12), range(3), range(1, 4))
                results += range(7, 12)
            is_right, is_noticed = twins.agree(*results), not bank.health().is_good
            assert (is_right and not is_noticed) if name in plain else (is_right or is_noticed), name


@shares_builds
@pytest.mark.parametrize(
    ("seed", "shape"),
    [(seed, shape) for shape in SMALLEST for seed in range(4 if shape.type.is_mixed else 12)],
    ids=str,
)
def test_random_operations(seed, shape):
    chance = random.Random(seed)
    variant, low = (FUSED, least(shape)) if seed % 3 or shape != SMALL else (PORTABLE, greatest(shape) // 2)
    p = chance.randrange(low, greatest(shape)) | 1
    values = [*plain_values(p).values(), *(noise(p, i) for i in range(20)), -5, noise(3 * p, seed)]
    with opened(Plan(p, shape, variant)) as engine:
        twins = Twins(engine)
        registers = [twins.register(value) for value in chance.sample(values, 3)]
        for step in range(100):
            r, other = chance.choices(registers, k=2)
            constants = {
                "factor": chance.randint(1, MAX_FACTOR),
                "minus_bit": chance.choice([None, None, 0, 1, chance.randrange(p)]),
            }
            match chance.randrange(7):
                case 0:
                    twins.write(r, chance.choice(values))
                case 1:
                    twins.copy(r, other)
                case 2 | 3:
                    twins.square(r, chance.randrange(6), **constants)
                case 4 | 5:
                    twins.multiply(r, other, **constants)
                case 6:
                    assert twins.agree(r), step
        assert twins.agree(*registers)
        assert engine.health().is_good


@shares_builds
@pytest.mark.parametrize(
    "constants", [{"factor": 0}, {"factor": MAX_FACTOR + 1}, {"minus_bit": -1}, {"minus_bit": 2**20}]
)
def test_constants_must_be_in_range(constants):
    with opened(Plan(greatest(SMALL), SMALL, PORTABLE)) as engine, pytest.raises(ValueError, match="out of range"):
        engine.square(engine.register(3), **constants)


@shares_builds
@pytest.mark.parametrize(
    ("shape", "variant"), [(SMALL, PORTABLE), *((shape, FUSED) for shape in SMALLEST[1:])], ids=str
)
def test_roundoff_is_the_worst_since_it_was_last_asked_for(shape, variant):
    with opened(Plan(greatest(shape), shape, variant)) as engine:
        engine.square(engine.register(noise(engine.exponent, 1)))
        engine.square(engine.register(3))
        assert 0.05 < engine.health().roundoff < ROUNDOFF_LIMIT
        assert engine.health().roundoff == 0


@shares_builds
@pytest.mark.parametrize("excess", [0.2, 0.3, 0.4, 0.5, 0.7, 1.5])
@pytest.mark.parametrize("shape", SMALLEST[1:], ids=str)
def test_past_its_limit_a_word_is_right_or_its_error_is_seen(shape, excess):
    p, seen = int((shape.most_bits() + excess) * shape.words) | 1, 0
    with opened(Plan(p, shape, FUSED)) as engine:
        twins = Twins(engine)
        x = twins.register()
        for seed in range(20):
            twins.write(x, noise(p, seed))
            twins.square(x)
            is_seen = engine.health().roundoff >= ROUNDOFF_LIMIT
            seen += is_seen
            assert is_seen or twins.agree(x)
    assert seen == 0 if excess < 0.3 else seen == 20 or excess < 1


def flip(engine, buffer, bits, where=slice(None)):
    """Flip these bits in 32-bit words of a buffer on the device."""
    words = np.empty(buffer.size // 4, np.uint32)
    cl.enqueue_copy(engine.passes.stream.queue, words, buffer)
    words[where] ^= bits
    cl.enqueue_copy(engine.passes.stream.queue, buffer, words)


def carries(engine):
    return engine.passes._carries[engine.plan.slot_bits]


FAULTS = {
    "low bit of x": lambda engine: flip(engine, engine._registers[0], 1, 1234),
    "high bit of x": lambda engine: flip(engine, engine._registers[0], 1 << 30, 0),
    "carry in x": lambda engine: flip(engine, engine._registers[0], 1, -2),
    "check": lambda engine: flip(engine, engine._registers[1], 4, 77),
    "slots": lambda engine: flip(engine, carries(engine), 1),
    "counter": lambda engine: flip(engine, engine.passes._counter, 1 << 20),
    "slots and counter": lambda engine: (flip(engine, carries(engine), 1), flip(engine, engine.passes._counter, 1)),
}
# A slot that is filled before it is read, or turns in another order, do no harm. Which happens is up to the device.
MAYBE_HARMLESS = {"slots", "counter", "slots and counter"}


@shares_builds
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_on_the_device_never_reaches_the_residue(fault, tmp_path):
    p, reported, engines = int(next_prime(least(MANY_STRIPS))), [], []

    def source(exponent, above=0):
        engines.append(GpuEngine(device(), Plan(exponent, MANY_STRIPS, FUSED, features=LL)))
        return engines[-1]

    def report(event):
        if isinstance(event, events.Progress) and event.done == 40 and "struck" not in reported:
            FAULTS[fault](engines[-1])
            reported.append("struck")
        reported.append(event)

    savefiles = Savefiles(tmp_path, p)
    outcome = run_prp(
        PrpAssignment(p), PrpOptions(iters=90, block=10, check_every=30), source, savefiles, report, Stop()
    )
    assert "struck" in reported
    assert outcome == IterationLimit(90, oracle.x(p, 90) % 2**64)
    assert [oracle.is_true_savefile(path, p) for path in savefiles.newest_first()] == [True] * 3
    failures = [(event.k, event.back_to) for event in reported if isinstance(event, events.CheckFailed)]
    assert failures == [(60, 30)] or (fault in MAYBE_HARMLESS and not failures)


@shares_builds
@pytest.mark.parametrize(
    "plan",
    [
        Plan(greatest(SMALL), SMALL, PORTABLE),
        Plan(least(MANY_STRIPS), MANY_STRIPS, FUSED),
        *(Plan(greatest(shape), shape, FUSED) for shape in SMALLEST[1:]),
    ],
    ids=lambda plan: str(plan.shape),
)
def test_squarings_with_triplings_among_them(plan):
    with opened(plan, LL | Feature.TRIPLING) as engine:
        twins = Twins(engine)
        x = twins.register(noise(plan.exponent, 1))
        for times, threes in (0, 0), (1, 1), (1, 0), (9, 0), (9, 511), (40, noise(40, 2)):
            twins.square_and_triple(x, times, threes)
            assert twins.agree(x)


@shares_builds
@pytest.mark.parametrize("shape", [SMALL, SMALL_NTT], ids=str)
def test_the_short_carry_of_ll_at_the_fewest_bits(shape):
    with opened(Plan(least(shape), shape, FUSED)) as engine:
        twins = Twins(engine)
        x = twins.register()
        for value in 4, noise(engine.exponent, 1), *plain_values(engine.exponent).values():
            twins.write(x, value)
            twins.square(x, 20, minus_bit=1)
            assert twins.agree(x)
        assert engine.health().is_good


@shares_builds
@pytest.mark.parametrize("shape", SMALLEST, ids=str)
def test_ll_on_a_shifted_residue(shape):
    p, shift, steps = greatest(shape), 12345, 100
    modulus, s = oracle.modulus(p), mpz(4)
    for _ in range(steps):
        s = (s * s - 2) % modulus
    with opened(Plan(p, shape, FUSED)) as engine:
        x = engine.register(4 << shift)
        engine.square(x, steps, minus_bit=(2 * shift + 1) % p)
        assert engine.read(x) == (s << shift * pow(2, steps, p) % p) % modulus


@pytest.mark.parametrize("number_type", [FP64, FP32_M31], ids=lambda each: each.name)
def test_a_tripled_carry_that_outgrows_32_bits(number_type):
    """With all 2^16 words alike, a carry is about 2^30 before it is tripled."""
    shape = Shape(128, 16, 16, number_type)
    p = 16 * shape.words + 1
    with opened(Plan(p, shape, FUSED), Feature.TRIPLING) as engine:
        assert engine.plan.carry_bits == 32
        twins = Twins(engine)
        x = twins.register(0x6800 * 2 * ((mpz(1) << p - 1) // 0xFFFF))
        twins.square_and_triple(x, 3, 0b110)
        assert twins.agree(x)


def test_a_carry_that_nearly_fills_64_bits():
    """With all 2^14 words alike, a tripled carry is about 2^62, as it is now and then in millions of random words."""
    shape = Shape(128, 8, 8, FP32_M31_M61)
    p, digit = 49 * shape.words + 1, 0x98765432_1001
    with opened(Plan(p, shape, PORTABLE)) as engine:
        twins = Twins(engine)
        x = twins.register(2 * digit * ((mpz(1) << p - 1) // (2**49 - 1)))
        twins.square(x, factor=MAX_FACTOR)
        assert twins.agree(x)
        assert engine.health().is_good


@pytest.mark.parametrize("ring", [2, 5, 63])
def test_carries_through_a_ring_of_slots(ring):
    """There are 64 strips. On a GPU all their groups run at once, and so have to wait for the ring."""
    with opened(Plan(greatest(MANY_STRIPS), MANY_STRIPS, replace(FUSED, carry_ring=ring))) as engine:
        assert engine.plan.carry_ring == ring
        twins = Twins(engine)
        x = twins.register(noise(engine.exponent, 1))
        twins.square(x, 100, minus_bit=1)
        assert twins.agree(x)
        assert engine.health().is_good


@pytest.mark.parametrize("variant", [FUSED, NVIDIA], ids=["turns drawn", "turns by number"])
def test_groups_that_warm_up_write_nothing(variant):
    """The plan has all that a group writes: segments' slots in a ring, wide slots, parities and a checksum."""
    skip_as_slow()
    shape = Shape(128, 9, 8, FP32_M31)
    with opened(LongCarries(greatest(shape), shape, replace(variant, warm_up=5, carry_ring=7))) as engine:
        assert engine.plan.width_launch == engine.plan.strips + 6
        twins = Twins(engine)
        x = twins.register(noise(engine.exponent, 1))
        twins.square(x, 100, minus_bit=engine.exponent - 1)
        assert twins.agree(x)
        assert engine.health().is_good
        assert engine.passes.fused


@shares_builds
def test_groups_that_warm_up_the_height_pass_write_nothing():
    """The plan has two channels, and parities, whose state the height pass changes. M61 would take longer to build."""
    skip_as_slow()
    shape = usual_shapes(FP32_M31)[0]
    assert Plan(0, SMALL_NTT, replace(FUSED, warm_up=16)).height_warm_up == WarmedHeight.height_warm_up
    with opened(WarmedHeight(greatest(shape), shape, FUSED)) as engine:
        assert engine.plan.uses_parity
        assert_every_operation_is_right(engine, multiplies=builds_all())


def test_any_shift_of_the_warps_is_right():
    """Without NVIDIA's assembly a group takes the shift from its number, so all eight occur."""
    skip_as_slow()
    shape = Shape(128, 11, 128, FP32_M31)
    with opened(ShiftedWarps(greatest(shape), shape, Variant(pad=BOTH))) as engine:
        assert_every_operation_is_right(engine)


TURNS = """
kernel void turns(global uint2 *out) {
  out[get_global_id(0)] = (uint2)(channel_of(get_global_id(0)), group_of(get_global_id(0)));
}
"""


@pytest.mark.parametrize(
    ("number_type", "units"), [(FP32_M31, 132), (FP32_M31, 257), (FP32_M31, 300), (FP32_M31_M61, 28)]
)
def test_channels_that_alternate_take_each_group_once_and_in_order(number_type, units):
    """The kernels that use this order run only on NVIDIA, so this builds the order alone."""
    plan, channels = Plan(0, Shape(512, 12, 128, number_type), Variant()), len(number_type.channels)
    files = sources.height_files(number_type)
    text = program.source(*files[: files.index("height/lines") + 1]) + TURNS
    defines = plan.height_defines | sources.device_defines(device().is_gpu, False, units) | {"CHANNELS_APART": 2}
    built = _compile(device(), text, *_options(defines))
    queue, found = cl.CommandQueue(device().context), np.empty((channels * 257, 2), np.uint32)
    buffer = cl.Buffer(device().context, cl.mem_flags.READ_WRITE, found.nbytes)
    cl.Kernel(built, "turns")(queue, (len(found),), None, buffer)
    cl.enqueue_copy(queue, found, buffer)
    starts = range(0, 257, units)
    wanted = [[c, group] for start in starts for c in range(channels) for group in range(257)[start : start + units]]
    assert found.tolist() == wanted


@pytest.mark.parametrize(
    ("middle", "asked", "apart", "registers"), [(16, 0, 0, 80), (16, 1, 1, 64), (16, 2, 2, 80), (12, 0, 1, 64)]
)
def test_four_height_groups_share_a_multiprocessor_where_the_channels_come_one_by_one(middle, asked, apart, registers):
    variant = replace(NVIDIA, few_registers=True, channels_apart=asked)
    defines = Plan(0, Shape(1024, middle, 128, FP32_M31), variant).height_defines
    assert (defines["CHANNELS_APART"], defines["REGISTERS"]) == (apart, registers)
    assert Plan(0, Shape(1024, middle, 128), variant).channels_apart == 0


def test_warps_are_shifted_only_where_six_of_eight_have_work_in_m61():
    plans = (Plan(0, shape, NVIDIA) for each in NUMBER_TYPES for shape in usual_shapes(each))
    found = {(plan.shape.type, plan.shape.middle, plan.shape.height) for plan in plans if plan.shifts_warps}
    assert found == {(each, middle, 128) for each in (M31_M61, FP32_M61, FP32_M31_M61) for middle in (11, 12)}
    assert not Plan(0, Shape(1024, 12, 128, M31_M61), replace(NVIDIA, pad=PerPass(True, False))).shifts_warps


JOINED, JOINED_NVIDIA = replace(FUSED, join_passes=True), replace(NVIDIA, join_passes=True)


@pytest.mark.parametrize(
    ("shape", "variant"),
    [
        (Shape(128, 8, 16), JOINED),
        (Shape(128, 8, 16, FP32_M31), JOINED),  # with parities
        (Shape(128, 1, 8), JOINED_NVIDIA),
        (Shape(512, 12, 64), replace(JOINED_NVIDIA, carry_ring=100)),  # the width pass has fewer threads
        (Shape(2048, 9, 8), replace(JOINED_NVIDIA, layout_out=Layout(2, 4))),  # and here the height pass
        (Shape(512, 2, 64, FP32_M31), replace(JOINED_NVIDIA, four_columns=True)),
        (Shape(256, 14, 16, FP32_M61), replace(JOINED_NVIDIA, points_per_thread=EIGHT_POINTS)),
    ],
    ids=lambda each: str(each) if isinstance(each, Shape) else "",
)
def test_several_squarings_in_one_launch(shape, variant):
    if shape.type.is_modular:
        skip_as_slow()
    with opened(Plan(greatest(shape), shape, variant), LL | Feature.TRIPLING) as engine:
        assert engine.plan.joined
        twins, p = Twins(engine), engine.exponent
        x = twins.register(noise(p, 1))
        for times in 1, 2, MOST_SQUARINGS + 1, 2 * MOST_SQUARINGS + 5:
            twins.square(x, times)
            twins.square(x, times, minus_bit=p // 3)
            twins.square_and_triple(x, times, noise(times, 2))
            assert twins.agree(x), times
        stream = engine.passes.stream
        with patch.object(stream, "launch", wraps=stream.launch) as launch:
            twins.square(x, 2 * MOST_SQUARINGS + 1, minus_bit=p // 3)
        names = [call.args[0].kernel.function_name for call in launch.call_args_list]
        assert names == ["enter", "height_square", "squarings", "squarings", "leave", "sum_words"]
        twins.square(x, 3, factor=2)  # which takes the long carry
        assert twins.agree(x)
        assert engine.health().is_good
        assert engine.passes.fused


@dataclass(frozen=True)
class LoneGroup(Plan):
    width_launch = 1


@shares_builds
@pytest.mark.parametrize("shape", [SMALL, SMALL_NTT], ids=str)
def test_a_stalled_short_carry_gives_way_to_the_long_one(caplog, shape):
    caplog.set_level(logging.INFO)
    with opened(LoneGroup(greatest(shape), shape, FUSED), Feature.NONE) as engine:
        x = engine.register(3)
        flip(engine, engine.passes._counter, 1)  # so the group waits for one that never runs
        engine.square(x, 2)
        assert engine.health().roundoff == 0.5
        assert not engine.passes.fused
        assert "going on with the long carry" in caplog.text
        assert_squares_a_fraction(engine)


def test_stalled_joined_passes_give_way_to_the_long_carry(caplog, monkeypatch):
    """Each group believes itself the last of its launch, and so clears the count that the later ones wait for."""
    caplog.set_level(logging.INFO)
    shape = Shape(128, 8, 16)
    files = Macro("get_num_groups(n)", 1), *sources.joined_files(shape.type)
    monkeypatch.setattr(sources, "joined_files", lambda number_type: files)
    variant = JOINED_NVIDIA if device().is_gpu else JOINED
    with opened(Plan(greatest(shape), shape, variant), Feature.NONE) as engine:
        assert engine.plan.joined
        engine.square(engine.register(3), MOST_SQUARINGS + 1)
        assert engine.health().roundoff == 0.5
        assert "going on with the long carry" in caplog.text
        assert_squares_a_fraction(engine)


def test_a_first_test_takes_under_a_gigabyte():
    p = 148777061
    with opened(Plan(p, choose_shape(p, FftChoice()), replace(FUSED, layout_out=Layout(4, 1)))) as engine:
        for _ in range(3):
            engine.register()
        assert 3 * p // 8 < engine.allocated < 10**9
