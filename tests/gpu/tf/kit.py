"""The kernels of trial factoring run on the first OpenCL device, in the usual variant of each width."""

from dataclasses import replace

import pytest

from owl.gpu.tf.variants import FP64_WIDTHS, WIDTHS, default_variants
from tests.gpu.kit import device

shares_builds = pytest.mark.xdist_group("trial factoring")
each_width = pytest.mark.parametrize(
    "width", [*WIDTHS, *FP64_WIDTHS], ids=lambda width: f"{width.bits}{'-fp64' * width.fp64}"
)


def variant_for(bits):
    return default_variants(device(), bits)[0]


def variant_of(width):
    if width.fp64 and not device().has_fp64:
        pytest.skip("the device has no FP64")
    return replace(variant_for(width.bits), width=width)
