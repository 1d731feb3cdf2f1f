"""The fields' arithmetic at the ends of its ranges, which random residues never reach, against Python's integers."""

import itertools
import random
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyopencl as cl
import pytest

from owl.gpu.fft import channels, sources
from owl.gpu.fft.fields import MersenneField
from owl.gpu.fft.number_types import M31_M61
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl import program
from owl.gpu.opencl.build import _compile, _options, has_ptx
from tests.gpu.kit import NTT_MIDDLES, NTT_SHAPES, device

M61, M31 = channels.M61.tables, channels.M31.tables

pytestmark = pytest.mark.xdist_group("fields")

LENGTHS = *NTT_MIDDLES, 21, 24
HELD = max(LENGTHS)
CASES = {
    **{f"fft{n}": f"fft{n}_#(u)" for n in LENGTHS},
    "twiddle": "FOR(i, 2) u[i] = twiddle_#(u[2], as_root_#(u[3]), i)",
    "products": "u[3] = square_minus_#(u[0], u[2]); u[4] = mul_minus_#(u[0], u[1], u[2])",
    "pair_root": "FOR(d, 8) u[d + 1] = tight_#(as_point_#(pair_root_#(as_root_#(u[0]), d)))",
    "weights": "const uint n = weight_of_#(u[1].x, 0, 0, 0); "
    "u[1] = (T2_#)(weighted_#((int)u[0].x, n), unweighted_#(u[0].y, n))",
}
KERNEL = """
kernel void run(global T2_# *points, const int which) {
  T2_# u[MAX_HELD];
  FOR(n, MAX_HELD) u[n] = points[get_global_id(0) * MAX_HELD + n];
  %s
  FOR(n, MAX_HELD) points[get_global_id(0) * MAX_HELD + n] = u[n];
}""" % "\n".join(f"if (which == {number}) {{ {code}; }}" for number, code in enumerate(CASES.values()))  # noqa: UP031


@dataclass(frozen=True)
class Form:
    """A field, with the ranges in which its kernels hold a part."""

    field: MersenneField
    tight: int  # the most that a twiddle or a product gives
    loose: tuple[int, int]  # what a twiddle takes
    end_around: bool = False

    def edges(self, low, high):
        """Return parts in that range that fill or empty each limb."""
        near = [2**30, 2**31, 2**60 - 2**30, 2**60, 2**61 - 2**31, 2**61, 7 * 2**61 + 2**30]
        if self.field is M31:
            near = [2, 2**30, 2**31 - 1, 2**31, 2**31 + 1, 3 * 2**30 - 1, 3 * 2**30]
        values = {sign * (value + step) for value in [*near, high] for step in (-1, 0) for sign in (1, -1)}
        return sorted(value for value in values | {0} if low <= value <= high)

    def is_tight(self, point):
        return min(point) >= 0 and max(point) <= self.tight


FORMS = {
    "M61": Form(M61, M61.modulus + 7, (0, 8 * M61.modulus)),
    "M31": Form(M31, M31.modulus, (-M31.modulus, M31.modulus)),
    "M31 end-around": Form(M31, 2 * M31.modulus, (0, 2 * M31.modulus), end_around=True),
}


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


def run(form, case, rows):
    """Run a case on rows of up to HELD points, and return rows of HELD. IMAD_SUMS must make no difference."""
    ptx = has_ptx(device())
    found = run_kernel(kernel_of(form, ptx, False), form, case, rows)
    if ptx and form.field is M31:
        assert run_kernel(kernel_of(form, ptx, True), form, case, rows) == found
    return found


@cache
def kernel_of(form, ptx, imad_sums):
    plan = Plan(10007, NTT_SHAPES[0], Variant(ptx=ptx, end_around=form.end_around, imad_sums=imad_sums))
    defines = plan.height_defines | sources.device_defines(device().is_gpu, sm_70=False) | {"DIGIT_BITS": 32}
    text = program.source(*sources.height_files(M31_M61)[:-1]) + KERNEL.replace("#", f"m{form.field.bits}")
    return cl.Kernel(_compile(device(), text, *_options(defines)), "run")


def run_kernel(kernel, form, case, rows):
    wrap = 2**64 if form.field is M61 else 2**32
    padded = [[(x % wrap, y % wrap) for x, y in row] + [(0, 0)] * (HELD - len(row)) for row in rows]
    points = np.array(padded, np.uint64 if form.field is M61 else np.uint32)
    queue, flags = cl.CommandQueue(device().context), cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(device().context, flags, hostbuf=points)
    kernel(queue, (len(rows),), (1,), buffer, np.int32(list(CASES).index(case)))
    cl.enqueue_copy(queue, points, buffer)
    return (points.view(np.int32) if form.loose[0] < 0 else points).tolist()


def times(a, b, field, shift=0):
    return [(part << shift) % field.modulus for part in (a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0])]


def is_same(found, wanted, field):
    return all((a - b) % field.modulus == 0 for a, b in zip(found, wanted, strict=True))


def sample(count, *parts):
    """Return rows of points, whose parts are drawn from the lists."""
    chance = random.Random(1)
    return [[(chance.choice(some), chance.choice(some)) for some in parts] for _ in range(count)]


def test_a_twiddle_takes_any_loose_point(form):
    rows = sample(20_000, [0], [0], form.edges(*form.loose), form.edges(0, form.tight))
    for (*_, a, (x, y)), found in zip(rows, run(form, "twiddle", rows), strict=True):
        for point, root in zip(found, [(x, y), (x, -y)], strict=False):
            assert is_same(point, times(a, root, form.field), form.field)
            assert form.is_tight(point)


def test_pointwise_products(form):
    field, rows = form.field, sample(20_000, *[form.edges(0, form.tight)] * 3)
    for (a, b, t), found in zip(rows, run(form, "products", rows), strict=True):
        for point, other in zip(found[3:], [a, b], strict=False):
            assert is_same([point[0] + t[0], point[1] + t[1]], times(a, other, field, field.product_shift), field)
            assert form.is_tight(point)


def test_the_root_of_a_pair(form):
    field, rows = form.field, [[root] for root in itertools.product(form.edges(0, form.tight), repeat=2)]
    for (s,), found in zip(rows, run(form, "pair_root", rows), strict=True):
        for x, y in found[1:9]:
            assert is_same([4 * x - 1, 4 * y], s, field)
            s = times(s, field.root(8), field)


def test_a_weight_is_a_power_of_two_for_every_sum_of_two_rotations(form):
    field, digits = form.field, [-(2**30), -2, -1, 0, 1, 2**30 - 1]
    parts = itertools.product(digits, form.edges(*form.loose), range(2 * field.bits - 1))
    rows = [[(digit, part), (n, 0)] for digit, part, n in parts]
    for ((digit, part), (n, _)), found in zip(rows, run(form, "weights", rows), strict=True):
        weighted, unweighted = found[1]
        weighted -= 2**64 * (weighted >> 63 > 0)  # in M61, a tight part may be a little below 0
        assert is_same([weighted, unweighted << n], [digit << n, part], field)
        assert 0 <= unweighted <= field.modulus + 7 * (field is M61)


@pytest.mark.parametrize("n", LENGTHS)
def test_a_butterfly_is_the_dft_and_keeps_to_its_range(form, n):
    field = form.field
    ends, (least, most) = [0, form.tight], form.loose
    if field is M61:
        ends, most = [-(2**56), field.modulus + 2**56], 7 * field.modulus + 2**59
    rows = sample(150, *[ends] * n) + sample(30, *[ends + form.edges(0, form.tight)] * n)
    rows += [[(x, y)] * n for x in ends for y in ends]
    rows += sample(5000 if n <= 4 else 0, *[form.edges(0, form.tight)] * n)  # so that sums too meet each edge
    powers = list(itertools.accumulate([field.root(n)] * (n - 1), lambda a, b: times(a, b, field), initial=(1, 0)))
    for row, found in zip(rows, run(form, f"fft{n}", rows), strict=True):
        for k, point in enumerate(found[:n]):
            terms = [times(value, powers[j * k % n], field) for j, value in enumerate(row)]
            assert is_same(point, map(sum, zip(*terms, strict=True)), field)
            assert least <= min(point) and max(point) <= most


@pytest.mark.parametrize("field", [M61, M31], ids=["M61", "M31"])
def test_tables_hold_the_powers_of_a_root_of_exactly_that_order(field):
    order, exponents = 7 * 9 * 11 * 2**20, [0, 1, 2, 3, -1, 7 * 9 * 11 * 2**19, 9 * 11 * 2**20, 123456789]
    table = field.roots(exponents, order, divisor=3)
    if field is M61:
        stored = [(a + (b << 31), c + (d << 31)) for a, b, c, d in table.view(np.int32).reshape(-1, 4).tolist()]
    else:
        stored = (table.view(np.int32).reshape(-1, 2) // 2).tolist()
    one, root, second, third, inverse, half, seventh, _ = (times(point, (3, 0), field) for point in stored)
    assert (one, second, third) == ([1, 0], times(root, root, field), times(second, root, field))
    assert (times(root, inverse, field), half) == ([1, 0], [field.modulus - 1, 0])
    assert (seventh[0] != 1, pow(seventh[0], 7, field.modulus), seventh[1]) == (True, 1, 0)
