import random
from dataclasses import fields
from pathlib import Path

import pytest

from owl.cli import flags
from owl.errors import UnsuitedDeviceError
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import convolution
from owl.gpu.fft.fft_flag import FftChoice, parse_fft
from owl.gpu.fft.number_types import FP32_M31, NUMBER_TYPES
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import Shape, usual_shapes
from owl.gpu.fft.variant import PerPass, Variant
from owl.gpu.tuning.space import _OFFERS, Space
from owl.gpu.tuning.use import OPTIONS, Need, spell_options, spell_plan
from tests.cards import Card, P
from tests.conftest import assert_refused, finish
from tests.gpu.kit import SHAPES, assert_every_operation_is_right, device, greatest, opened

SHAPE = Shape(128, 3, 16)
GPUOWL_LINE = "MERGED_MIDDLE,ORIG_X2,WORKINGIN5,WORKINGOUT2,T2_SHUFFLE"


def options(text):
    return flags.parse(["-use", text]).use.options()


def combinations(options, sample=4):
    """Return a few that give each option each of its values, and then a seeded sample."""
    rng, values = random.Random(3), {option.field: option.candidates(is_gpu=True) for option in options}
    shuffled = {field: rng.sample(some, len(some)) for field, some in values.items()}
    each = [{f: some[i % len(some)] for f, some in shuffled.items()} for i in range(max(map(len, values.values())))]
    return each + [{field: rng.choice(some) for field, some in values.items()} for _ in range(sample)]


def with_all_of_nvidia_s():
    """Return each of NVIDIA's own values beside inline assembly and the short carry, without which most do nothing."""
    start = {option.field: option.candidates(is_gpu=True)[0] for option in OPTIONS}
    own = {k.field: [value for value in k.candidates(is_gpu=True) if value != k.portable] for k in OPTIONS if k.needs}
    assert start["ptx"] and start["fused_carry"]
    return [start | {f: some[i % len(some)] for f, some in own.items()} for i in range(max(map(len, own.values())))]


def assert_right(given):
    space = Space(device(), greatest(SHAPE), SHAPE, given=given)
    with opened(space.plan({})) as engine:
        assert_every_operation_is_right(engine)


@pytest.mark.parametrize(
    "given", combinations([option for option in OPTIONS if not option.needs], sample=0), ids=spell_options
)
def test_each_value_equals_gmpy2(given):
    assert_right(given)


@pytest.mark.parametrize("wanted", combinations(OPTIONS) + with_all_of_nvidia_s(), ids=spell_options)
def test_each_value_equals_gmpy2_on_nvidia(wanted):
    if not device().has("cl_nv_compiler_options"):
        pytest.skip("needs an NVIDIA card")
    assert_right(vars(Space(device(), greatest(SHAPE), SHAPE).plan(wanted).variant))


def test_every_field_has_an_option_and_every_value_changes_the_build():
    assert sorted(option.field for option in OPTIONS) == sorted(field.name for field in fields(Variant))
    for option in OPTIONS:
        values = set(option.values.values())
        shape, start = parse_fft("fp32+m31:4M").shape, {"fused_carry": True, "registers": 128, "ptx": True}
        plans = [Plan(P, shape, Variant(**start | {option.field: value})) for value in values]
        builds = {str((plan.width_defines, plan.height_defines)) for plan in plans}
        assert len(builds) == (17 if option.name == "KEEP_POINTS" else len(values)), option.name  # 0 to 16 sixteenths
        assert len(values) > 10 or values == set(option.candidates(is_gpu=True)), "a value that no test builds"


@pytest.mark.parametrize(("family", "names"), [("WORKINGIN", "1 1A 2 3 4 5"), ("WORKINGOUT", "0 1 1A 2 3 4 5")])
def test_each_layout_family_has_gpuowl_s_names_and_at_least_four_variants(family, names):
    chosen = [options(family + name) for name in ["", *names.split()]]
    assert len({layout for some in chosen for layout in some.values()}) >= 4
    assert len({field for some in chosen for field in some}) == 1


@pytest.mark.parametrize(
    ("text", "alias"),
    [
        *(("WORKINGIN1", "WORKINGIN1A"), ("WORKINGOUT1", "WORKINGOUT0"), ("WORKINGIN5", "WORKINGIN=5")),
        *(("WORKINGIN5", "WORKINGIN5=1"), ("NO_ASM", "NO_ASM=1"), ("MERGED_MIDDLE=0", "NO_MERGED_MIDDLE")),
    ],
)
def test_aliases(text, alias):
    assert options(text) == options(alias) != {}


@pytest.mark.parametrize("given", combinations(OPTIONS), ids=spell_options)
def test_the_line_to_share_gives_the_same_build(given):
    settings = flags.parse(spell_plan(Plan(P, SHAPE, Variant(**given))).split())
    assert (settings.use.options(settings.carry), parse_fft(settings.fft).shape) == (given, SHAPE)


def first_plan(card, use, exponent=P):
    source = GpuEngineFactory(card, parse_fft("fp64"), use=flags.parse(["-use", use]).use)
    return source.plans(source.space(exponent))[0]


@pytest.mark.parametrize("number_type", NUMBER_TYPES, ids=lambda each: each.name)
def test_with_no_flags_every_size_fits_32_kb_and_256_work_items(number_type):
    factory = GpuEngineFactory(Card(2**15), FftChoice(types=(number_type,)))
    for shape in usual_shapes(number_type):
        plan = factory.plans(factory.space(shape.max_exponent))[0]
        assert plan.variant.fused_carry and plan.local_bytes <= 2**15 and plan.threads <= 256


@pytest.mark.parametrize(
    ("fft", "points", "joins"),
    [("128K", 8, True), ("fp32+m31:128K", 8, True), ("ntt:128K", 8, False), ("fp32+m31:256K", 16, False)],
)
def test_a_size_too_small_to_fill_the_card_starts_with_8_points_and_without_m61_joined(fft, points, joins):
    shape = parse_fft(fft).shape
    defaults = Space(Card(), shape.max_exponent, shape).defaults
    assert (defaults["points_per_thread"], defaults["join_passes"]) == ((points, points), joins)


def defaults_on(capability, fft, units=40):
    """Return what a card of NVIDIA's starts from, or with no capability another maker's."""
    card = Card()
    card.handle.max_compute_units = units
    if capability:
        card.has = lambda extension: extension == "cl_nv_compiler_options"
        card.handle.compute_capability_major_nv, card.handle.compute_capability_minor_nv = capability
    return Space(card, P, parse_fft(fft).shape).defaults


@pytest.mark.parametrize(
    ("capability", "imad_sums", "carry_ring", "keep_points"),
    [
        *((each, False, 0, 0) for each in (None, (6, 1), (7, 5), (8, 0), (9, 0))),
        ((8, 6), True, 160, 0),
        ((8, 9), True, 160, 12),
        ((12, 0), False, 160, 12),
    ],
)
def test_each_geforce_starts_with_the_options_for_its_series(capability, imad_sums, carry_ring, keep_points):
    wanted = {"imad_sums": imad_sums, "carry_ring": carry_ring, "keep_points": keep_points}
    assert (wanted | {"warm_up": 0}).items() <= defaults_on(capability, "fp32+m31:8M").items()
    assert (wanted | {"warm_up": 16 if keep_points else 0}).items() <= defaults_on(capability, "ntt:4M").items()
    assert (wanted | {"keep_points": 0, "warm_up": 0}).items() <= defaults_on(capability, "fp32+m31+m61:4M").items()


@pytest.mark.parametrize(("capability", "kb", "reserved"), [((7, 5), 64, 0), ((8, 6), 100, 1024), ((12, 0), 100, 1024)])
@pytest.mark.parametrize("size", ["2.25M", "3M", "4M", "5.5M", "7M", "8M"])
def test_a_geforce_s_multiprocessor_holds_two_width_groups_and_three_height_groups(capability, kb, reserved, size):
    """NVIDIA gives its local memory in steps of 256 bytes, after those that it reserves for each group."""
    plan = Plan(P, parse_fft(f"fp32+m31:{size}").shape, Variant(**defaults_on(capability, f"fp32+m31:{size}")))
    for groups, needed, defines in (
        (2, plan.width_local_bytes, plan.width_defines),
        (3, plan.height_local_bytes, plan.height_defines),
    ):
        assert groups * (needed + reserved + 256) <= kb * 2**10
        assert groups * defines["REGISTERS"] * 256 <= 2**16


@pytest.mark.parametrize(("fft", "columns"), [("512:18:128", 4), ("1024:18:128", 2), ("2048:18:128", 2)])
def test_a_geforce_takes_the_channels_of_a_middle_of_18_one_by_one_in_three_groups(fft, columns):
    plan = Plan(P, parse_fft(f"fp32+m31:{fft}").shape, Variant(**defaults_on((8, 6), f"fp32+m31:{fft}")))
    assert (plan.channels_apart, plan.columns) == (1, columns)
    assert 3 * (plan.height_local_bytes + 1024 + 256) <= 100 * 2**10
    assert 3 * plan.height_defines["REGISTERS"] * plan.height_layers.threads <= 2**16


@pytest.mark.parametrize("fft", ["1M", "3M", "ntt:1024:16:64", "ntt:1024:9:128", "fp64+m31:2048:9:128"])
def test_the_64_kb_of_a_gtx_16_or_rtx_20_hold_two_groups_where_halved_exchanges_allow_it(fft):
    plan = Plan(P, parse_fft(fft).shape, Variant(**defaults_on((7, 5), fft)))
    assert 2 * (plan.local_bytes + 256) <= 64 * 2**10


def start_on_a_radeon(shape, local_bytes):
    card = Card(local_bytes)
    card.handle.vendor_id = 0x1002
    space = Space(card, shape.max_exponent, shape)
    return space.plan(space.defaults)


@pytest.mark.parametrize("local_bytes", [2**15, 2**16], ids=["an older driver", "a newer one"])
def test_a_radeon_s_compute_unit_has_local_memory_for_two_waves_on_each_simd(local_bytes):
    """A unit of GCN has four SIMDs, waves of 64 and 64 KB, which it gives out in steps of 512 bytes."""
    for shape in (shape for each in NUMBER_TYPES for shape in usual_shapes(each)):
        plan = start_on_a_radeon(shape, local_bytes)
        for needed, layers in (
            (plan.width_local_bytes, plan.width_layers),
            (plan.height_local_bytes, plan.height_layers),
        ):
            groups = 2**16 // (needed + -needed % 512)
            assert needed <= 2**15 and groups * -(-layers.threads // 64) >= 8, shape


@pytest.mark.parametrize(
    ("fft", "pad"), [("fp32+m31:8M", (True, True)), ("ntt:4M", (True, False)), ("4.5M", (False, True))]
)
def test_a_radeon_starts_with_padding_where_it_costs_no_second_wave(fft, pad):
    assert start_on_a_radeon(parse_fft(fft).shape, 2**16).variant.pad == pad


def test_a_convolution_is_padded_even_if_the_passes_must_halve_their_exchanges():
    plan = Plan(P, parse_fft("ntt:2M").shape, Variant(**options("T2_SHUFFLE=0,LOCAL_PAD")))
    for variant, is_padded in (plan.variant, True), (Variant(), False):
        source = convolution.program(Card(), Plan(P, plan.shape, variant), plan.shape.type.channels[-1], 16)
        assert source.defines["PAD"] == is_padded


def test_a_geforce_joins_the_passes_of_every_size_that_cannot_fill_it():
    for shape in (each for each in usual_shapes(FP32_M31) if each.words <= 4096 * 170):
        assert Plan(P, shape, Variant(**defaults_on((12, 0), str(shape), units=170))).joined


@pytest.mark.parametrize("units", [20, 34, 128, 170])
def test_the_first_ring_holds_up_no_group_and_can_be_stored(units):
    """A multiprocessor has registers for 512 threads, or for 768 if each holds few points."""
    for shape in (shape for each in NUMBER_TYPES for shape in usual_shapes(each)):
        plan = Plan(P, shape, Variant(**defaults_on((8, 9), str(shape), units)))
        assert not plan.carry_ring or plan.carry_ring * plan.width_layers.threads >= 768 * units
        assert options(f"CARRY_RING={plan.variant.carry_ring}")


@pytest.mark.parametrize(
    ("fft", "use", "sixteenths"),
    [
        ("fp32+m31:8M", "KEEP_POINTS=0", 0),
        ("fp32+m31:8M", "KEEP_POINTS", 3),  # 12 MB of 64
        ("ntt:4M", "KEEP_POINTS=24", 8),  # of 48
        ("ntt:4M", "KEEP_POINTS=24,WORKINGOUT4", 4),  # in each of two buffers
        ("1M", "KEEP_POINTS=24", 16),
        ("16M", "KEEP_POINTS=1", 1),
    ],
)
def test_both_passes_keep_the_share_of_the_points_that_fills_so_many_mb(fft, use, sixteenths):
    plan = Plan(P, parse_fft(fft).shape, Variant(**options(use)))
    assert plan.width_defines["KEPT_SIXTEENTHS"] == plan.height_defines["KEPT_SIXTEENTHS"] == sixteenths


@pytest.mark.parametrize("is_after_gtx_10", [False, True])
def test_a_newer_geforce_starts_with_the_end_around_carry_and_can_fall_back_from_it(is_after_gtx_10, card, monkeypatch):
    monkeypatch.setitem(_OFFERS, Need.ASSEMBLY, lambda device: True)
    monkeypatch.setitem(_OFFERS, Need.SM_70, lambda device: is_after_gtx_10)
    factory = GpuEngineFactory(card, parse_fft("fp32+m31"))
    first, plainer, *_ = factory.plans(factory.space(P))
    assert (first.end_around, plainer.end_around) == (is_after_gtx_10, False)


@pytest.mark.parametrize("end_around", [False, True])
def test_the_width_pass_takes_imad_sums_only_with_the_end_around_carry(end_around):
    plan = Plan(P, parse_fft("fp32+m31:8M").shape, Variant(ptx=True, end_around=end_around, imad_sums=True))
    assert (plan.width_defines["IMAD_SUMS"], plan.height_defines["IMAD_SUMS"]) == (end_around, True)


def test_a_type_without_m31_is_not_built_again_for_the_forms_of_its_sums():
    shape = parse_fft("fp32+m61:4M").shape
    plain, other = (Plan(P, shape, Variant(ptx=True, end_around=on, imad_sums=on)) for on in (False, True))
    assert (plain.width_defines, plain.height_defines) == (other.width_defines, other.height_defines)


def test_each_pass_is_padded_if_it_fits():
    factory = GpuEngineFactory(Card(2**15), parse_fft("ntt:1024:16:128"))
    assert factory.plans(factory.space(P))[0].variant.pad == PerPass(width=True, height=False)


def test_gpuowl_s_line_fits_64_kb_at_every_size():
    for shape in SHAPES:
        assert (
            options(GPUOWL_LINE).items()
            <= vars(first_plan(Card(2**16), GPUOWL_LINE, shape.max_exponent).variant).items()
        )


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        ("LOCAL_PAD", "with LOCAL_PAD=1 needs 39568 bytes of local memory, and Paper Card 9 has 32768"),
        ("REGISTERS=96", "REGISTERS=96 needs NVIDIA's compiler, which Paper Card 9 lacks"),
        ("PREFETCH_HEIGHT", "PREFETCH_HEIGHT=200 needs NVIDIA's control of the L2 cache"),
        ("KEEP_POINTS", "KEEP_POINTS=12 needs the assembly of NVIDIA's RTX 30 and later, which Paper Card 9 lacks"),
        ("NO_ASM=0", "needs NVIDIA's inline assembly"),
    ],
)
def test_what_the_device_cannot_hold_is_refused_with_the_reason(use, reason):
    with pytest.raises(UnsuitedDeviceError, match=reason):
        first_plan(Card(2**15), use)


def test_an_option_that_cannot_be_had_ends_the_command_at_once_and_leaves_the_work(spawn):
    Path("worktodo.txt").write_text("PRP=1,2,11213,-1\n")
    run = finish(spawn("-use", "NO_ASM,END_AROUND"))
    assert_refused(run, "END_AROUND=1 needs")
    assert "new process" not in run.out and "goes on in" not in run.out
    assert Path("worktodo.txt").read_text() == "PRP=1,2,11213,-1\n"


def test_gpuowl_s_line_works_in_32_kb_and_says_what_does_not_fit(caplog):
    caplog.set_level("INFO")
    assert first_plan(Card(2**15), GPUOWL_LINE).local_bytes <= 2**15
    assert "T2_SHUFFLE=1 needs 65536 bytes of local memory, and Paper Card 9 has 32768; going on" in caplog.text


def test_two_names_for_one_layout_do_not_clash():
    assert flags.parse(["-use", "WORKINGIN1,WORKINGIN1A"]).use.options() == options("WORKINGIN1")


def test_a_middle_that_cannot_be_merged_is_said(monkeypatch, tmp_path, caplog):
    caplog.set_level("DEBUG")
    GpuEngineFactory(Card().plug_in(monkeypatch, tmp_path), use=flags.parse(["-use", GPUOWL_LINE]).use)(1199999993)
    assert "MERGED_MIDDLE does not apply" in caplog.text
    assert "-DMERGED_MIDDLE=0" in caplog.text


@pytest.mark.parametrize(("shuffle", "is_said"), [("0", False), ("WIDTH", True)])
def test_passes_that_cannot_be_joined_are_said(card, monkeypatch, caplog, shuffle, is_said):
    caplog.set_level("INFO")
    monkeypatch.setitem(_OFFERS, Need.ASSEMBLY, lambda device: True)
    monkeypatch.setitem(_OFFERS, Need.SM_70, lambda device: True)
    use = flags.parse(["-use", f"JOIN_PASSES,T2_SHUFFLE={shuffle}"]).use
    GpuEngineFactory(card, parse_fft("fp32+m31:4M"), use=use)(79400003)
    assert ("JOIN_PASSES does not apply" in caplog.text) == is_said


def test_a_shape_with_too_many_work_items_is_refused_with_the_reason():
    source = GpuEngineFactory(Card(), parse_fft("4096:18:128"))
    with pytest.raises(UnsuitedDeviceError, match="needs 288 work-items, and Paper Card 9 allows 256"):
        source.plans(source.space(332200007))
