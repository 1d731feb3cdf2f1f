"""The kernels of trial factoring run on the first OpenCL device, in the usual variant of each width."""

import pytest

from owl.gpu.tf.variants import WIDTHS, default_variants
from tests.gpu.kit import device

shares_builds = pytest.mark.xdist_group("trial factoring")
each_width = pytest.mark.parametrize("bits", [width.bits for width in WIDTHS])


def variant_for(bits):
    return default_variants(device(), bits)[0]
