import random
from contextlib import closing
from dataclasses import replace

import pytest

from owl.arithmetic.exact import ExactBank
from owl.arithmetic.spectrum_bank import Filter
from owl.errors import DeviceError, OutOfMemoryError
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import convolution
from owl.gpu.fft.number_types import FP32_M31, FP32_M31_M61, M31_M61, NUMBER_TYPES
from owl.gpu.fft.passes import fixed_bytes, register_bytes
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import LONG_MIDDLES, Shape, usual_shapes
from owl.gpu.fft.spectra import slot_bytes
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.fft.variant import BOTH, EIGHT_POINTS
from owl.gpu.opencl.build import has_ptx
from tests.gpu.fft.test_engine import flip
from tests.gpu.kit import FUSED, PORTABLE, SMALL, SMALL_NTT, SMALLEST, Twins, device, noise, skip_as_slow

pytestmark = pytest.mark.xdist_group("banks")
on_nvidia = pytest.mark.skipif("not has_ptx(device())", reason="needs NVIDIA's inline assembly")

LARGE_RINGS = (288, 768, 1280, 4096)  # one for each radix of the second layer


def plan_for(shape, degree, variant=PORTABLE):
    """Return the plan at the most bits a word that its sums allow."""
    terms = 2 * degree + 1
    exponents = range(shape.max_exponent | 1, 0, -2)
    lanes = 5 if degree and variant.merged_middle else 1
    return Plan(next(p for p in exponents if shape.holds_sums(p, terms)), shape, variant, terms, lanes=lanes)


def filled(bank, slots):
    twins = Twins(bank, ExactBank(bank.exponent, max(slots) + 1))
    for slot in slots:
        twins.write(slot, noise(bank.exponent, slot))
    return twins


@pytest.mark.parametrize(
    "plan",
    [
        plan_for(SMALL, 20),
        plan_for(Shape(256, 3, 16), 20, replace(FUSED, pad=BOTH, chain=True)),
        plan_for(Shape(4096, 2, 8), 20, replace(FUSED, merged_middle=False)),
        plan_for(Shape(128, 3, 8, M31_M61), 20, FUSED),
        plan_for(Shape(128, 1, 8, FP32_M31), 20, FUSED),
        *(
            pytest.param(plan_for(Shape(128, *row, FP32_M31), 20, replace(FUSED, ptx=True)), marks=on_nvidia)
            for row in LONG_MIDDLES
        ),
        plan_for(Shape(128, 3, 8, FP32_M31_M61), 20, replace(FUSED, points_per_thread=EIGHT_POINTS, end_around=True)),
    ],
    ids=lambda plan: str(plan.shape),
)
def test_any_operations_in_any_slots(plan):
    if plan.shape.width == 4096:
        skip_as_slow()
    rng, slots = random.Random(1), range(24)
    with closing(GpuBank(device(), plan, len(slots), Filter(7, 16))) as bank:
        twins = filled(bank, slots)
        for _ in range(6):
            factors = [rng.choice([rng.choice(slots), tuple(rng.sample(slots, 2))]) for _ in range(rng.randint(1, 4))]
            twins.multiply(rng.choice(slots), rng.choice(slots), factors)
            twins.copy(rng.choice(slots), rng.choice(slots))
            count = rng.randint(1, 9)
            into, firsts, factors = (slots[start : start + count] for start in rng.choices(range(16), k=3))
            twins.multiply_each(into, firsts, rng.choice([factors, [factors[0]] * count]))
            f, g, product = (rng.randrange(16) for _ in range(3))
            m, n = rng.randint(1, 4), rng.randint(1, 5)
            twins.multiply_polynomials(range(product, product + m + n - 1), range(f, f + m), range(g, g + n))
        assert twins.agree(*slots)
        assert bank.health().is_good


def test_products_in_lanes_take_effect_in_turn_and_are_compared_on_the_way(monkeypatch):
    monkeypatch.setattr("owl.gpu.fft.spectrum_bank.PRODUCTS_UNCOMPARED", 7)
    rng, slots = random.Random(5), range(10)

    def runs(count):
        start, step, cut = rng.choice(slots), rng.choice([1, 1, 1, 0, -1]), rng.choice([count, rng.randrange(count)])
        return [(start + step * i) % len(slots) for i in range(cut)] + (runs(count - cut) if cut < count else [])

    with closing(GpuBank(device(), plan_for(SMALL, 20), len(slots), None)) as bank:
        twins = filled(bank, slots)
        for count in rng.choices(range(1, 9), k=150):
            twins.multiply_each(runs(count), runs(count), runs(count))
            assert max(bank._uncompared.values()) < 7
        assert twins.agree(*slots)
        assert bank.health().is_good
        with pytest.raises(ValueError, match="slots"):
            bank.multiply_each([9, 10], [0, 1], [0, 0])


def test_products_of_spectra_in_the_integer_transform():
    rng, slots = random.Random(4), range(6)
    with closing(
        GpuBank(
            device(), plan_for(Shape(128, 3, 8, M31_M61), 0, replace(FUSED, ptx=has_ptx(device()))), len(slots), None
        )
    ) as bank:
        twins = filled(bank, slots)
        for _ in range(12):
            factors = [rng.choice([rng.choice(slots), tuple(rng.sample(slots, 2))]) for _ in range(rng.randint(1, 4))]
            twins.multiply(rng.choice(slots), rng.choice(slots), factors)
            slot, source = rng.sample(slots, 2)
            twins.copy(slot, source)
            twins.write(source, noise(bank.exponent, rng.randrange(2**30)))  # or a difference would be 0
            assert twins.agree(*slots)
        assert bank.health().is_good
        assert bank.passes.memory.size == fixed_bytes(bank.plan) + register_bytes(bank.plan) + 6 * slot_bytes(bank.plan)
        flip(bank, bank.passes.spectra.parts[0], 1, 5)
        bank.multiply(0, 0, [1])
        bank.read(0)
        assert bank.health().checksum_failed


@pytest.mark.parametrize(
    ("shape", "ring"),
    [*((SMALL, ring) for ring in (48, 240, *LARGE_RINGS)), (SMALL_NTT, 112), (SMALLEST[2], 288), (SMALLEST[-1], 176)],
    ids=str,
)
def test_a_filter_at_the_limit_of_its_transform(shape, ring, monkeypatch):
    if shape == SMALLEST[-1]:
        skip_as_slow()
    monkeypatch.setattr(convolution, "_LAUNCH_POINTS", 50_000)  # several launches, the last of them shorter
    if ring in LARGE_RINGS[2:] and not device().is_gpu:
        degree, count = 20, 5  # or gmpy2 takes too long
    else:
        degree, count = ring // 3, ring // 4
    h, window = range(degree + 1), range(degree + 1, degree + 1 + ring)
    with closing(GpuBank(device(), plan_for(shape, max(20, degree)), window.stop, Filter(degree, ring))) as bank:
        first = 3 * ring - 2
        used = [window[m % ring] for m in range(first - degree, first + count + degree)]
        twins = filled(bank, [*h, *used])
        twins.filter(window, h, first, count)
        assert twins.agree(*h, *used)
        assert bank.health().is_good


def test_a_bank_in_several_allocations(monkeypatch):
    monkeypatch.setattr(device().memory, "largest", 2**16)
    with closing(GpuBank(device(), replace(plan_for(SMALL, 20), lanes=4), 28, Filter(7, 16))) as bank:
        assert len(bank.passes.spectra.parts) == 8
        twins = filled(bank, range(20, 28))
        twins.multiply_polynomials(range(20, 27), range(20, 24), range(24, 28))
        assert twins.agree(*range(20, 28))


def test_a_bit_flipped_in_a_spectrum_shows_or_does_no_harm():
    rng, outcomes = random.Random(2), set()
    for _ in range(100):
        with closing(GpuBank(device(), plan_for(SMALL, 20), 2, None)) as bank:
            twins, (buffer,) = filled(bank, range(2)), bank.passes.spectra.parts
            flip(bank, buffer, 1 << rng.randrange(32), rng.randrange(buffer.size // 4))
            twins.multiply(0, 0, [1])
            is_right = twins.agree(0)
            outcomes.add((bank.health().checksum_failed, is_right))
    assert {(True, False), (False, True)} <= outcomes
    assert (False, False) not in outcomes


@pytest.mark.parametrize("degree", [0, 7])
def test_an_offer_is_all_that_fits(degree, monkeypatch):
    monkeypatch.setattr(device().memory, "cap", device().memory.used + 2**20)
    p, banks, filter = 30011, GpuEngineFactory(device()).banks, Filter(degree, 16) if degree else None
    offer = banks.offer(p, degree)
    with closing(banks.bank(p, offer.most_slots, filter)) as bank:
        assert bank.words == offer.words
        assert bank.passes.memory.size <= offer.fixed_bytes + offer.most_slots * offer.slot_bytes <= 2**20
    before = device().memory.used
    with pytest.raises(OutOfMemoryError, match="-maxAlloc"):
        banks.bank(p, offer.most_slots + 6, filter)
    assert device().memory.used == before


@pytest.mark.parametrize(("most_that_work", "kind"), [(10, OutOfMemoryError), (0, DeviceError)])
def test_a_bank_that_is_wrong_only_when_large_is_out_of_memory(most_that_work, kind, monkeypatch):
    monkeypatch.setattr(
        "owl.gpu.backend.bank_factory.bank_gives_known_answer", lambda bank, _: len(bank._slots) <= most_that_work
    )
    banks, before = GpuEngineFactory(device()).banks, device().memory.used
    with pytest.raises(DeviceError, match="failed their self-test") as failure:
        replace(banks, plans=lambda p, shape: [Plan(p, shape, PORTABLE)]).bank(30011, 20)
    assert (failure.type, device().memory.used) == (kind, before)


@pytest.mark.parametrize("number_type", NUMBER_TYPES, ids=lambda each: each.name)
def test_every_exponent_has_a_transform_for_the_longest_sums(number_type):
    rng = random.Random(3)
    for p in (round(10 ** rng.uniform(4.0001, 9.079)) for _ in range(500)):
        for terms in 1, convolution.lengths(number_type)[-1] - 1:
            assert any(shape.holds_sums(p, terms) for shape in usual_shapes(number_type)), p
