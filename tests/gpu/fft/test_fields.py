"""The fields' arithmetic at the ends of its ranges, which random residues never reach, against Python's integers."""

import itertools
import random

import numpy as np
import pyopencl as cl
import pytest

from owl.gpu.fft import channels, sources
from owl.gpu.fft.number_types import M31_M61
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl import program
from owl.gpu.opencl.build import _compile, _options, has_ptx
from tests.gpu.kit import NTT_MIDDLES, NTT_SHAPES, device

M61, M31 = channels.M61.tables, channels.M31.tables

pytestmark = [pytest.mark.xdist_group("fields"), pytest.mark.parametrize("field", [M61, M31], ids=["M61", "M31"])]

LENGTHS = *NTT_MIDDLES, 21, 24
HELD = max(LENGTHS)
CASES = {
    **{f"fft{n}": f"fft{n}_#(u)" for n in LENGTHS},
    "twiddle": "FOR(i, 2) u[i] = twiddle_#(u[2], as_root_#(u[3]), i)",
    "products": "u[3] = square_minus_#(u[0], u[2]); u[4] = mul_minus_#(u[0], u[1], u[2])",
    "pair_root": "FOR(d, 8) u[d + 1] = as_point_#(pair_root_#(as_root_#(u[0]), d))",
}
KERNEL = """
kernel void run_#(global T2_# *points, const int which) {
  T2_# u[MAX_HELD];
  FOR(n, MAX_HELD) u[n] = points[get_global_id(0) * MAX_HELD + n];
  %s
  FOR(n, MAX_HELD) points[get_global_id(0) * MAX_HELD + n] = u[n];
}""" % "\n".join(f"if (which == {number}) {{ {code}; }}" for number, code in enumerate(CASES.values()))  # noqa: UP031


def run(field, case, rows):
    """Run a case on rows of up to HELD points, and return rows of HELD. Each level of IMAD_SUMS must give the same."""
    ptx = has_ptx(device())
    levels = range(3 if ptx and field is M31 else 1)
    first, *others = (run_variant(Variant(ptx=ptx, imad_sums=level), field, case, rows) for level in levels)
    assert all(other == first for other in others)
    return first


def run_variant(variant, field, case, rows):
    plan = Plan(10007, NTT_SHAPES[0], variant)
    defines = plan.height_defines | sources.device_defines(device().is_gpu, sm_70=False)
    text = program.source(*sources.height_files(M31_M61)[:-1]) + KERNEL.replace("#", "m61") + KERNEL.replace("#", "m31")
    built = _compile(device(), text, *_options(defines))
    wrap = 2**64 if field is M61 else 2**32
    padded = [[(x % wrap, y % wrap) for x, y in row] + [(0, 0)] * (HELD - len(row)) for row in rows]
    points = np.array(padded, np.uint64 if field is M61 else np.uint32)
    queue, flags = cl.CommandQueue(device().context), cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(device().context, flags, hostbuf=points)
    cl.Kernel(built, f"run_m{field.bits}")(queue, (len(rows),), (1,), buffer, np.int32(list(CASES).index(case)))
    cl.enqueue_copy(queue, points, buffer)
    return (points if field is M61 else points.view(np.int32)).tolist()


def edges(field, top):
    """Return parts that fill or empty each limb, up to `top`. For M31, a `top` above 2 M means loose."""
    if field is M31:
        tight = [0, 1, 2**30 - 1, 2**30, 2**31 - 2, 2**31 - 1]
        return tight + [-value for value in tight if top > 2 * field.modulus]
    near = [2**30, 2**31, 2**60 - 2**30, 2**60, 2**61 - 2**31, 2**61, 7 * 2**61 + 2**30, top]
    return [0, *(value + step for value in near for step in (-1, 0) if value + step <= top)]


def times(a, b, field, shift=0):
    return [(part << shift) % field.modulus for part in (a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0])]


def is_same(found, wanted, field):
    return all((a - b) % field.modulus == 0 for a, b in zip(found, wanted, strict=True))


def is_folded(point, field):
    return min(point) >= 0 and max(point) <= field.modulus + (7 if field is M61 else 0)


def sample(count, *parts):
    """Return rows of points, whose parts are drawn from the lists."""
    chance = random.Random(1)
    return [[(chance.choice(some), chance.choice(some)) for some in parts] for _ in range(count)]


def test_a_twiddle_takes_any_loose_point(field):
    rows = sample(20_000, [0], [0], edges(field, 8 * field.modulus), edges(field, field.modulus + 7))
    for (*_, a, (x, y)), found in zip(rows, run(field, "twiddle", rows), strict=True):
        for point, root in zip(found, [(x, y), (x, -y)], strict=False):
            assert is_same(point, times(a, root, field), field)
            assert is_folded(point, field)


def test_pointwise_products(field):
    rows = sample(20_000, *[edges(field, field.modulus + 7)] * 3)
    for (a, b, t), found in zip(rows, run(field, "products", rows), strict=True):
        for point, other in zip(found[3:], [a, b], strict=False):
            assert is_same([point[0] + t[0], point[1] + t[1]], times(a, other, field, field.product_shift), field)
            assert is_folded(point, field)


def test_the_root_of_a_pair(field):
    rows = [[root] for root in itertools.product(edges(field, field.modulus), repeat=2)]
    for (s,), found in zip(rows, run(field, "pair_root", rows), strict=True):
        for x, y in found[1:9]:
            assert is_same([4 * x - 1, 4 * y], s, field)
            s = times(s, field.root(8), field)


@pytest.mark.parametrize("n", LENGTHS)
def test_a_butterfly_is_the_dft_and_keeps_to_its_range(field, n):
    modulus, slack = field.modulus, 2**56 if field is M61 else 0
    ends = [-slack, modulus + slack]
    rows = sample(150, *[ends] * n) + sample(30, *[ends + edges(field, modulus)] * n)
    rows += [[(x, y)] * n for x in ends for y in ends]
    powers = list(itertools.accumulate([field.root(n)] * (n - 1), lambda a, b: times(a, b, field), initial=(1, 0)))
    for row, found in zip(rows, run(field, f"fft{n}", rows), strict=True):
        for k, point in enumerate(found[:n]):
            terms = [times(value, powers[j * k % n], field) for j, value in enumerate(row)]
            assert is_same(point, map(sum, zip(*terms, strict=True)), field)
            assert max(map(abs, point)) <= (7 * modulus + 8 * slack if field is M61 else modulus)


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
