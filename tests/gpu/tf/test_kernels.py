import random
import struct
from contextlib import closing
from dataclasses import replace

import gmpy2
import numpy as np
import pyopencl as cl
import pytest

from owl.arithmetic.binary import MIB
from owl.arithmetic.searcher import (
    CLASSES,
    FACTOR_MARKS,
    FEWER_CLASSES,
    FEWEST_CLASSES,
    bits_of,
    classes,
    level,
    size_of,
)
from owl.arithmetic.searcher.audit import audit
from owl.gpu.opencl import build
from owl.gpu.opencl.stream import Stream
from owl.gpu.tf import searcher as searcher_module
from owl.gpu.tf import sieve_plan
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tf.variants import FP64_WIDTHS, WIDTHS
from tests.gpu.kit import device
from tests.gpu.tf.kit import each_width, shares_builds, variant_for, variant_of
from tests.tasks.tf.kit import survivors

pytestmark = shares_builds

MODULI = CLASSES, FEWER_CLASSES, FEWEST_CLASSES
EVERY = 10**9  # samples, so that each survivor is a hit
SQUARES = """
kernel void squares(global uint *data) {
  global uint *mine = data + 9 * get_global_id(0);
  Number q, x;
  FOR(i, LIMBS) q.limb[i] = mine[i], x.limb[i] = mine[3 + i];
  x = square(x, modulus(q), mine[6]);
  FOR(i, LIMBS) mine[3 + i] = x.limb[i];
}"""


FP64_SQUARES = """
kernel void squares(global uint *data) {
  global uint *mine = data + 9 * get_global_id(0);
  const Modulus n = modulus((Number){{mine[0], mine[1], mine[2]}});
  const long high = upsample(mine[4], mine[3]), low = upsample(mine[6], mine[5]);
  Residue x = {high * S, low, low};
#if IS_NARROW
  x.middle = high;
#endif
  x = square(x, mine[7], n);
  vstore4(as_uint4((long2)(x.high / S, x.low)), 0, mine + 3);
}"""


def opened(strips, variant=None, **changes):
    return closing(GpuSearcher(device(), replace(variant or variant_for(bits_of(strips)), **changes), strips))


def assert_exact(searcher, strips):
    """Assert that exactly a plain sieve's survivors are tested, including all primes, each with the right power."""
    findings, each = searcher.search(strips, EVERY), [(p, strip) for p, own in strips.items() for strip in own]
    tested = sorted((p, k) for p, k, _ in findings.hits)
    assert tested == sorted((p, k) for p, strip in each for k in survivors(p, strip, findings.depth))
    assert {(p, k) for p, strip in each for k in strip[:3000] if gmpy2.is_prime(2 * k * p + 1)} <= set(tested)
    for p, k, power in findings.hits:
        q = 2 * k * p + 1
        assert (power - gmpy2.powmod(2, 1 + findings.sign * p, q)) * gmpy2.invert(q, 2**32) % 2**32 < FACTOR_MARKS
    assert (findings.sieved, findings.tested) == (size_of(strips), len(tested))


def squared(variant, text, data):
    """Run a test's kernel on the cases in `data`, of 36 bytes each."""
    text = build.source("tf/limbs", "tf/plain", "tf/folded", "tf/fp64") + text
    program = cl.Program(device().context, text).build([f"-D{name}={value}" for name, value in variant.defines.items()])
    queue, buffer = cl.CommandQueue(device().context), cl.Buffer(device().context, cl.mem_flags.READ_WRITE, len(data))
    cl.enqueue_copy(queue, buffer, data)
    program.squares(queue, (len(data) // 36,), None, buffer)
    cl.enqueue_copy(queue, data := bytearray(data), buffer)
    return data


def edge_case(rng, below):
    """Return a number just under `below`, or with extreme limbs, or a random one."""
    limbs = (rng.choice([0, 1, 2**31 - 1, 2**31, 2**32 - 1, rng.getrandbits(32)]) for _ in range(2))
    top = below - 1 - rng.getrandbits(rng.randrange(below.bit_length() - 1))
    return rng.choice([top, min(top, top >> 64 << 64 | next(limbs) << 32 | next(limbs)), rng.randrange(below)])


@pytest.mark.parametrize("bits", [width.bits for width in WIDTHS])
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_squares_are_right_up_to_their_bounds(bits):
    """A shifted number is a square moved up by the doublings of a whole window."""
    variant, rng = variant_for(bits), random.Random(bits)
    width, cases = variant.width, []
    for _ in range(40_000):
        q = edge_case(rng, 2 ** rng.choice([bits, bits, rng.randrange(8, bits)])) & ~7 | rng.choice([1, 7])
        settled, most = (q * 301 // 100, 8 * q if bits > 77 else q * 33 // 10) if width.folded else (2 * q, 2 * q)
        settled, is_shifted = {85: q * 34 // 10, 89: q * 34 // 10, 95: q}.get(bits, settled), rng.getrandbits(1)
        if q > 1:
            cases.append((q, edge_case(rng, settled << 2**width.window - 1 if is_shifted else most), is_shifted))
    data = squared(variant, SQUARES, b"".join(n.to_bytes(12, "little") for case in cases for n in case))
    for i, (q, x, _) in enumerate(cases):
        y, r = int.from_bytes(data[36 * i + 12 : 36 * i + 24], "little"), 2 ** (32 * width.limbs)
        assert (y * r - x * x) % q == 0
        assert y <= x * x // r + (3 if width.folded else 1) * q < FACTOR_MARKS * q


@pytest.mark.parametrize("width", FP64_WIDTHS, ids=lambda width: width.bits)
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_squares_in_fp64_are_right_up_to_their_bounds(width):
    rng, (split, radix), cases = random.Random(width.bits), (2**32, 2**32) if width.bits == 81 else (2**48, 1), []
    for _ in range(40_000):
        q = edge_case(rng, 2 ** rng.choice([width.bits] * 3 + [rng.randrange(8, width.bits)])) & ~7 | rng.choice([1, 7])
        x = rng.choice([-1, 1]) * edge_case(rng, q * 7 // 10 + 4)
        if q > 100:
            cases.append((q, *divmod(x + split // 2, split), rng.getrandbits(1)))
    rows = (q.to_bytes(12, "little") + struct.pack("<qqq", high, low - split // 2, bit) for q, high, low, bit in cases)
    data = squared(variant_of(width), FP64_SQUARES, b"".join(rows))
    for (q, high, low, bit), (upper, lower) in zip(cases, struct.iter_unpack("<12xqq8x", data), strict=True):
        x, y = high * split + low - split // 2, upper * split + lower
        assert (y * radix - (x * x << bit)) % q == 0
        assert abs(y) <= q * 7 // 10


@pytest.mark.parametrize("fp64", [False, True], ids=["integers", "fp64"])
@pytest.mark.parametrize("bits", [8, 9, 18, 32, 33, 60, 61, 64, 65, 77, 78, 81, 82, 83, 84, 85, 86, 89, 90, 92, 93, 95])
def test_both_ends_of_a_level_are_searched_exactly(bits, fp64):
    rng, variant = random.Random(bits), variant_of(FP64_WIDTHS[bits > 81]) if fp64 else None
    least, most = max(100, 2 ** (bits - 65)), min(2 ** (bits - 1), 4294967290)
    for p in map(int, map(gmpy2.next_prime, [least, min(most, rng.randrange(least, 2 * most)), most])):
        if strips := [strip for strip in classes(p, level(p, bits), rng.choice(MODULI)) if strip]:
            ends = {p: [*{strips[0][:200], strips[-1][-200:], *(strip[-1:] for strip in strips[1:-1:50])}]}
            with opened(ends, variant, depth=2**12) as searcher:
                assert_exact(searcher, ends)


@pytest.mark.parametrize("width", [WIDTHS[0], WIDTHS[1], FP64_WIDTHS[0]], ids=["60", "77", "81-fp64"])
def test_one_search_takes_many_exponents_and_levels(width):
    exponents = [int(gmpy2.next_prime(n)) for n in (100, 5000, 10**6, 3 * 10**9, 2**32 - 6)]
    strips = {p: classes(p, range(1, 1 + 2**45 // p)[:20_000], FEWEST_CLASSES) for p in exponents}
    with opened(strips, variant_of(width)) as searcher:
        assert_exact(searcher, strips)


def test_the_sieve_removes_no_prime_candidate():
    """Half of the levels are so low that, at the usual depth, a candidate could itself be a prime of the sieve."""
    rng, primes = random.Random(1), 0
    for _ in range(40):
        p = int(gmpy2.next_prime(rng.randrange(100, 2 ** rng.choice([8, 14, 32]) - 100)))
        bits = (2 * p).bit_length() + rng.choice([rng.randrange(1, 12), rng.randrange(12, 60)])
        strips = [strip for strip in classes(p, level(p, bits)) if strip]
        strips = [strip[rng.randrange(len(strip)) :][:500] for strip in rng.sample(strips, min(8, len(strips)))]
        if strips:
            with opened({p: strips}) as searcher:
                tested = {k for _, k, _ in searcher.search({p: strips}, EVERY).hits}
            wanted = {k for strip in strips for k in strip if gmpy2.is_prime(2 * k * p + 1)}
            assert wanted <= tested, (p, bits)
            primes += len(wanted)
    assert primes > 5000


@each_width
def test_exponents_of_every_length_and_first_power(width):
    rng, strips = random.Random(width.bits), {}
    exponents = [*range(100, 700, 9), *(rng.getrandbits(n) | 1 << n for n in range(9, 31))]
    for p in map(int, map(gmpy2.next_prime, exponents)):
        strips[p] = [classes(p, level(p, min(width.bits, 63 + p.bit_length())))[rng.randrange(960)][-40:]]
    with opened(strips, variant_of(width)) as searcher:
        assert_exact(searcher, strips)


def test_strips_are_cut_at_the_edges_of_words_tiles_and_launches():
    p, tile = 148777061, variant_for(77).tile
    lengths = [1, 31, 32, 33, tile - 1, tile, 2 * tile + 1]
    strips = [strip[:length] for strip, length in zip(classes(p, level(p, 77)), lengths, strict=False)]
    with opened({p: strips}, depth=2**19) as searcher:
        searcher._launch_tiles = 2
        assert_exact(searcher, {p: strips})


@pytest.mark.parametrize("launch_tiles", [1, 7, 13, 75, 1000])
def test_a_sieve_with_a_bitmap_is_exact(launch_tiles, monkeypatch):
    """A window has about five tiles. A launch has a part of a strip, or several strips, and the last has fewer."""
    p, variant = 148777061, replace(variant_for(77), threads=32, rows=3)
    tile = variant.tile
    monkeypatch.setattr(sieve_plan, "MAX_PLAIN_DEPTH", 2**13)
    lengths = [1, 33, tile - 1, tile, 2 * tile + 1, 23 * tile + 5, 17 * tile]
    strips = [strip[:length] for strip, length in zip(classes(p, level(p, 77)), lengths, strict=False)]
    with opened({p: strips}, variant, depth=2**14) as searcher:
        assert searcher._plan.has_bitmap
        searcher._launch_tiles = launch_tiles
        assert_exact(searcher, {p: strips})


def test_the_bitmap_gives_way_when_memory_is_short():
    p, variant = 148777061, replace(variant_for(77), depth=2**23)
    strips = {p: classes(p, level(p, 77))}
    plans = [sieve_plan.plan_sieve(variant, strips, room * MIB) for room in (100, 20, 10, 1)]
    assert [(plan.sieve.depth, plan.has_bitmap) for plan in plans] == [
        (2**23, True),
        (2**22, True),
        (2**21, False),
        (2**20, False),
    ]


def test_the_far_end_of_the_longest_strip_has_the_right_roots():
    """No CPU could search that far, so the roots are read from the device and checked."""
    p, strip = 4294967291, range(2**59, 2**60, CLASSES)
    with opened({p: [strip[:1]]}, depth=2**16) as searcher:
        searcher.search({p: [strip[:1]]})
        roots, primes = np.zeros(searcher._plan.count, np.uint32), np.zeros((searcher._plan.count, 2), np.uint32)
        searcher._stream.download(roots, searcher._buffers[0][1])
        searcher._stream.download(primes, searcher._primes)
    for root, prime in zip(roots[2:].tolist(), (-primes[2:, 0]).tolist(), strict=True):  # 7 and 11 have none
        assert root >= searcher_module.MAX_STRIP
        assert (2 * strip[root] * p + 1) % prime == 0


def flip_a_bit(searcher, buffer, rng):
    words = np.zeros(buffer.size // 4, np.uint32)
    searcher._stream.download(words, buffer)
    words[rng.randrange(len(words))] ^= 1 << rng.randrange(32)
    searcher._stream.upload(buffer, words)


def test_a_bit_flipped_in_the_table_of_primes_is_noticed_and_repaired():
    p, rng = 148777061, random.Random(1)
    strips = {p: [classes(p, level(p, 77))[0][:500]]}
    with opened(strips, depth=2**12) as searcher:
        for _ in range(20):
            assert audit(strips, searcher.search(strips)) == []
            flip_a_bit(searcher, searcher._primes, rng)
            assert searcher.search(strips) is None


def test_a_bit_flipped_in_a_root_just_before_its_use_is_noticed(monkeypatch):
    p, rng, launch = 148777061, random.Random(1), Stream.launch
    strips = {p: [classes(p, level(p, 77), FEWEST_CLASSES)[0][:500]]}

    def flipping(stream, work):
        if work.kernel.function_name == "search":
            flip_a_bit(searcher, searcher._buffers[0][1], rng)
        launch(stream, work)

    monkeypatch.setattr(Stream, "launch", flipping)
    with opened(strips, depth=2**12) as searcher:
        assert [searcher.search(strips) for _ in range(10)] == [None] * 10


def test_a_bit_flipped_in_one_strip_of_many_is_noticed(monkeypatch):
    rng, upload = random.Random(1), GpuSearcher._upload
    strips = {p: classes(p, range(1, 3000), FEWEST_CLASSES) for p in (1000003, 1000033, 1000037)}

    def flipping(searcher, array):
        buffer = upload(searcher, array)
        if array.dtype.names:
            flip_a_bit(searcher, buffer, rng)
        return buffer

    monkeypatch.setattr(GpuSearcher, "_upload", flipping)
    with opened(strips) as searcher:
        assert [searcher.search(strips) for _ in range(10)] == [None] * 10
