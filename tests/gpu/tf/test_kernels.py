import random
from contextlib import closing
from dataclasses import replace

import gmpy2
import numpy as np
import pyopencl as cl
import pytest

from owl.arithmetic.searcher import CLASSES, FACTOR_MARKS, classes, level
from owl.arithmetic.searcher.audit import audit
from owl.gpu.opencl import build
from owl.gpu.tf import searcher as searcher_module
from owl.gpu.tf.searcher import GpuSearcher
from tests.gpu.kit import device
from tests.gpu.tf.kit import each_width, shares_builds, variant_for
from tests.tasks.tf.kit import survivors

pytestmark = shares_builds

EVERY = 10**9  # samples, so that each survivor is a hit
SQUARES = """
kernel void squares(global uint *data) {
  global uint *mine = data + 9 * get_global_id(0);
  Number q, x;
  FOR(i, LIMBS) q.limb[i] = mine[i], x.limb[i] = mine[3 + i];
  x = square(x, modulus(q), mine[6]);
  FOR(i, LIMBS) mine[3 + i] = x.limb[i];
}"""


def opened(p, bits, **changes):
    return closing(GpuSearcher(device(), replace(variant_for(bits), **changes), p, bits))


def assert_exact(searcher, strips):
    """Assert that exactly a plain sieve's survivors are tested, including all primes, each with the right power."""
    p, findings = searcher.exponent, searcher.search(strips, EVERY)
    tested = sorted(k for k, _ in findings.hits)
    assert tested == sorted(k for strip in strips for k in survivors(p, strip, findings.depth))
    assert {k for strip in strips for k in strip[:3000] if gmpy2.is_prime(2 * k * p + 1)} <= set(tested)
    for k, power in findings.hits:
        q = 2 * k * p + 1
        assert (power - gmpy2.powmod(2, 1 - p, q)) * gmpy2.invert(q, 2**32) % 2**32 < FACTOR_MARKS
    assert (findings.sieved, findings.tested) == (sum(map(len, strips)), len(tested))


def edge_case(rng, below):
    """Return a number just under `below`, or with extreme limbs, or a random one."""
    limbs = (rng.choice([0, 1, 2**31 - 1, 2**31, 2**32 - 1, rng.getrandbits(32)]) for _ in range(2))
    top = below - 1 - rng.getrandbits(rng.randrange(below.bit_length() - 1))
    return rng.choice([top, min(top, top >> 64 << 64 | next(limbs) << 32 | next(limbs)), rng.randrange(below)])


@each_width
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_squares_are_right_up_to_their_bounds(bits):
    """A shifted number is a square moved up by the doublings of a whole window."""
    variant, rng = variant_for(bits), random.Random(bits)
    width, cases = variant.width, []
    for _ in range(40_000):
        q = edge_case(rng, 2 ** rng.choice([bits, bits, rng.randrange(8, bits)])) & ~7 | rng.choice([1, 7])
        settled, most = (q * 301 // 100, 8 * q if bits > 77 else q * 33 // 10) if width.folded else (2 * q, 2 * q)
        is_shifted = rng.getrandbits(1)
        if q > 1:
            cases.append((q, edge_case(rng, settled << 2**width.window - 1 if is_shifted else most), is_shifted))
    data = bytearray(b"".join(n.to_bytes(12, "little") for case in cases for n in case))
    text = build.source("tf/limbs", "tf/plain", "tf/folded") + SQUARES
    program = cl.Program(device().context, text).build([f"-D{name}={value}" for name, value in variant.defines.items()])
    queue, buffer = cl.CommandQueue(device().context), cl.Buffer(device().context, cl.mem_flags.READ_WRITE, len(data))
    cl.enqueue_copy(queue, buffer, data)
    program.squares(queue, (len(cases),), None, buffer)
    cl.enqueue_copy(queue, data, buffer)
    for i, (q, x, _) in enumerate(cases):
        y, r = int.from_bytes(data[36 * i + 12 : 36 * i + 24], "little"), 2 ** (32 * width.limbs)
        assert (y * r - x * x) % q == 0
        assert y <= x * x // r + (3 if width.folded else 1) * q < FACTOR_MARKS * q


@pytest.mark.parametrize("bits", [8, 9, 18, 32, 33, 60, 61, 64, 65, 77, 78, 81, 82, 83, 84, 92])
def test_both_ends_of_a_level_are_searched_exactly(bits):
    rng = random.Random(bits)
    least, most = max(100, 2 ** (bits - 65)), min(2 ** (bits - 1), 4294967290)
    for p in map(int, map(gmpy2.next_prime, [least, min(most, rng.randrange(least, 2 * most)), most])):
        if strips := [strip for strip in classes(p, level(p, bits)) if strip]:
            ends = {strips[0][:200], strips[-1][-200:], *(strip[-1:] for strip in strips[1:-1:50])}
            with opened(p, bits, depth=2**12) as searcher:
                assert_exact(searcher, list(ends))


def test_the_sieve_removes_no_prime_candidate():
    """Half of the levels are so low that, at the usual depth, a candidate could itself be a prime of the sieve."""
    rng, primes = random.Random(1), 0
    for _ in range(40):
        p = int(gmpy2.next_prime(rng.randrange(100, 2 ** rng.choice([8, 14, 32]) - 100)))
        bits = (2 * p).bit_length() + rng.choice([rng.randrange(1, 12), rng.randrange(12, 60)])
        strips = [strip for strip in classes(p, level(p, bits)) if strip]
        strips = [strip[rng.randrange(len(strip)) :][:500] for strip in rng.sample(strips, min(8, len(strips)))]
        if strips:
            with opened(p, bits) as searcher:
                tested = {k for k, _ in searcher.search(strips, EVERY).hits}
            wanted = {k for strip in strips for k in strip if gmpy2.is_prime(2 * k * p + 1)}
            assert wanted <= tested, (p, bits)
            primes += len(wanted)
    assert primes > 5000


@each_width
def test_exponents_of_every_length_and_first_power(bits):
    rng = random.Random(bits)
    exponents = [*range(100, 700, 9), *(rng.getrandbits(n) | 1 << n for n in range(9, 31))]
    for p in map(int, map(gmpy2.next_prime, exponents)):
        top = min(bits, 63 + p.bit_length())
        with closing(GpuSearcher(device(), replace(variant_for(bits), depth=64), p, top)) as searcher:
            assert_exact(searcher, [classes(p, level(p, top))[rng.randrange(960)][-40:]])


def test_strips_are_cut_at_the_edges_of_words_tiles_and_launches():
    p, tile = 148777061, variant_for(77).tile
    lengths = [1, 31, 32, 33, tile - 1, tile, 2 * tile + 1]
    strips = [strip[:length] for strip, length in zip(classes(p, level(p, 77)), lengths, strict=False)]
    with opened(p, 77, depth=2**19) as searcher:
        searcher._launch_tiles = 2
        assert_exact(searcher, strips)


def test_the_far_end_of_the_longest_strip_has_the_right_roots():
    """No CPU could search that far, so the roots are read from the device and checked."""
    p, strip = 4294967291, range(2**59, 2**60, CLASSES)
    with opened(p, 92, depth=2**16) as searcher:
        searcher.search([strip[:1]])
        roots, primes = np.zeros(searcher._count, np.uint32), np.zeros((searcher._count, 2), np.uint32)
        searcher._stream.download(roots, searcher._roots)
        searcher._stream.download(primes, searcher._primes)
    for root, prime in zip(roots.tolist(), (-primes[:, 0]).tolist(), strict=True):
        assert root >= searcher_module.MAX_STRIP
        assert (2 * strip[root] * p + 1) % prime == 0


@pytest.mark.parametrize("table", ["_primes", "_step_inverses"])
def test_a_bit_flipped_in_a_table_is_noticed_and_repaired(table):
    p, rng = 148777061, random.Random(table)
    strips = [classes(p, level(p, 77))[0][:500]]
    with opened(p, 77, depth=2**12) as searcher:
        for _ in range(20):
            assert audit(p, strips, searcher.search(strips)) == []
            buffer = getattr(searcher, table)
            words = np.zeros(buffer.size // 4, np.uint32)
            searcher._stream.download(words, buffer)
            words[rng.randrange(len(words))] ^= 1 << rng.randrange(32)
            searcher._stream.upload(buffer, words)
            assert searcher.search(strips) is None
