import itertools
import math
import random

import pytest

from owl.arithmetic.engine import MAX_EXPONENT
from owl.errors import OwlError
from owl.gpu.fft.channels import MIDDLES
from owl.gpu.fft.fft_flag import FftChoice, choose_shape, parse_fft
from owl.gpu.fft.number_types import M31_M61, NUMBER_TYPES
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.shapes import HEIGHTS, MIN_EXPONENT, WIDTHS, Shape, usual_shapes
from owl.gpu.fft.variant import Variant
from tests.gpu.kit import NTT_MIDDLES, NTT_SHAPES, SHAPES

K, M = 2**10, 2**20
P = 89796247
ALL_SHAPES = [shape for number_type in NUMBER_TYPES for shape in usual_shapes(number_type)]


def chosen(exponent, text=None):
    return choose_shape(exponent, parse_fft(text) if text else FftChoice())


@pytest.mark.parametrize("number_type", NUMBER_TYPES, ids=lambda each: each.name)
def test_every_exponent_has_a_shape(number_type):
    covered = MIN_EXPONENT
    for shape in usual_shapes(number_type):
        assert shape.min_exponent <= covered + 1 <= shape.max_exponent
        covered = shape.max_exponent
    assert covered >= MAX_EXPONENT


def test_the_least_shape_that_fits_is_taken():
    assert chosen(MIN_EXPONENT + 1) == SHAPES[0]
    for smaller, larger in itertools.pairwise(SHAPES):
        assert (chosen(smaller.max_exponent), chosen(smaller.max_exponent + 1)) == (smaller, larger)


def test_large_neighbours_are_at_most_an_eighth_apart():
    for smaller, larger in itertools.pairwise(shape.words for shape in SHAPES):
        assert smaller < larger
        assert larger <= M or 8 * larger <= 9 * smaller


@pytest.mark.parametrize(("exponent", "size"), [(P, "5M"), (136279841, "7.5M"), (148777061, "8M")])
def test_the_sizes_of_well_known_exponents(exponent, size):
    assert chosen(exponent).size == size


def test_the_integer_transform_s_sizes():
    for smaller, larger in itertools.pairwise(shape.words for shape in NTT_SHAPES):
        assert smaller < larger
        assert larger <= 16 * K or 4 * larger <= 5 * smaller
    assert [chosen(exponent, "ntt").size for exponent in (82500017, P, 148777061)] == ["2M", "2.25M", "4M"]
    assert all((2**bits - 1) ** 2 % middle == 1 % middle for bits in (31, 61) for middle in NTT_MIDDLES)
    assert chosen(P, "ntt:+1") == Shape(1024, 11, 128, M31_M61)


def test_the_portable_path_fits_any_device():
    for shape in *itertools.starmap(Shape, itertools.product(WIDTHS, MIDDLES, HEIGHTS)), *ALL_SHAPES:
        if (shape.middle, shape.height) == (18, 128):  # no size depends on it
            assert shape not in ALL_SHAPES
            continue
        plan = Plan(shape.max_exponent, shape, Variant())
        assert plan.local_bytes <= 32 * K, shape
        assert plan.threads <= 256, shape
    assert all(shape.width in WIDTHS and shape.middle in MIDDLES and shape.height in HEIGHTS for shape in SHAPES)


@pytest.mark.parametrize(
    ("text", "words"),
    [("7.5M", 7.5 * M), ("7.5m", 7.5 * M), ("7.1M", 7.5 * M), ("512K", 512 * K), ("8192", 8 * K), ("1", 2 * K)],
)
def test_a_size_is_rounded_up(text, words):
    assert parse_fft(text).shape.words == words


def test_shapes_and_steps():
    assert parse_fft("2048:15:128") == parse_fft("2K:15:128") == FftChoice(Shape(2048, 15, 128))
    assert parse_fft("+2") == FftChoice(steps=2)
    assert all(parse_fft(str(shape)).shape == shape for shape in ALL_SHAPES)


@pytest.mark.parametrize(
    "text",
    [
        *("", "0", "-1", "+", "+100", "huge", "7.5G", "1e6", "7,5M", "9999M", "9" * 5000, "٣M", "5M\n"),
        *("2048:15", "2048::128", "2048:15:128:101", "2000:15:128", "2048:17:128", "2048:1.5:128", "2048:15:4"),
        *("ntt:", "ntt:ntt", "fp32", "ntt:2048:15:128", "ntt:9999M", "4M:ntt"),
        *("nofp64:4M", "fp32+m31:2048:9:256", "m31+fp32", "fp32+m31:"),
        *("2048:24:128", "ntt:2048:24:128", "fp32+m31:2048:24:64", "fp32+m31:2048:22:128"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_fft_is_refused(text):
    with pytest.raises(OwlError, match=r"^-fft"):
        parse_fft(text)


def test_long_middles_are_taken_by_name_and_listed_in_a_refusal():
    assert parse_fft("fp32+m31:2048:21:128").shape.words == 10.5 * M
    assert parse_fft("fp32+m31:10.5M").shape.words == 11 * M
    with pytest.raises(OwlError, match="may also be 21:64, 21:128, 24:128, 28:128, 32:128, 36:128"):
        parse_fft("fp32+m31:2048:20:128")


def test_a_mangled_fft_is_refused_or_is_a_shape():
    chance = random.Random(1)
    for _ in range(2000):
        try:
            choice = parse_fft("".join(chance.choices(["128", "2", "8", "0", "K", "M", ":", ":", ".", "+"], k=5)))
        except OwlError:
            continue
        assert choice.shape is None or choice.shape.width in WIDTHS


def test_steps_go_up_and_end_at_the_largest_that_fits():
    assert [chosen(P, text).size for text in ("+0", "+1", "+2")] == ["5M", "5.5M", "6M"]
    assert chosen(10007, "+99").min_exponent <= 10007


def test_a_type_is_named_as_in_the_log_or_by_what_it_lacks():
    assert parse_fft("M31+M61") == parse_fft("ntt") == FftChoice(types=(M31_M61,))
    assert [each.label for each in parse_fft("nofp64").types] == ["M31+M61", "FP32+M31", "FP32+M61", "FP32+M31+M61"]


def test_tripled_carries_fit_64_bits_at_every_limit():
    """A carry's standard deviation is that of a word of the square, sqrt(2 N) 4^b / 12 * 3 / (2 ln 2), over 2^b."""
    for shape in ALL_SHAPES:
        deviation = math.sqrt(2 * shape.words) * 2 ** (shape.max_exponent / shape.words) / (8 * math.log(2))
        assert 3 * 8.5 * deviation <= 2**63


def test_a_forced_shape_is_taken_unless_it_is_hopeless():
    forced = Shape(1024, 5, 512)
    assert chosen(P, str(forced)) == chosen(forced.max_exponent + 1, str(forced)) == forced
    assert chosen(P, "4M").size == "5M"


def test_a_forced_shape_that_is_too_large_is_refused():
    with pytest.raises(OwlError, match=r"too large for exponent 10007, which needs 2K"):
        chosen(10007, "1M")
