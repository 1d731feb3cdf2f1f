import json
import logging
import math
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import gmpy2
import pytest

from owl.arithmetic.binary import MIB
from owl.arithmetic.searcher import classes, level, strips_of
from owl.arithmetic.searcher.audit import audit
from owl.arithmetic.searcher.selftest import KNOWN
from owl.errors import DeviceError, OutOfMemoryError
from owl.gimps.assignments import TfAssignment
from owl.gpu.backend import searcher_factory
from owl.gpu.backend.searcher_factory import GpuSearcherFactory
from owl.gpu.opencl import program
from owl.gpu.tf import searcher as searcher_module
from owl.gpu.tf import sieve_plan
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tuning import tf
from owl.stop import Stop
from tests import oracle
from tests.cards import Card
from tests.gpu.kit import device
from tests.gpu.tf.kit import shares_builds, variant_for
from tests.tasks.tf.kit import VECTORS, brute_force, run

pytestmark = [shares_builds, pytest.mark.usefixtures("folder", "no_short_levels")]

P = 148777061
SAMPLED_BITS = (18, 32, 33, 45, 54, 60, 61, 64, 65, 77, 78, 81, 82, 83, 84, 91)
FEW = strips_of(P, classes(P, level(P, 77)[:1000]))


def whole(bits):
    return {P: classes(P, level(P, bits))}


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OWL_TUNING_DIR", str(tmp_path / "tuning"))
    return tmp_path / "tuning"


@pytest.fixture
def memory():
    return device().memory


@pytest.fixture
def timings(monkeypatch, tmp_path):
    """Tuning goes by these in place of timings: the best variant has 128 x 31 words and primes to 2^19."""
    timed = []

    def candidate_seconds(device, exponent, strip, stop, variant, run_seconds=None):
        timed.extend([] if run_seconds else [variant])  # a rough timing is no part of tuning
        if variant.rows == 63:
            raise DeviceError("a search failed its check")
        return 1e-9 * (10 + abs(variant.depth.bit_length() - 20) + ((variant.threads, variant.rows) != (128, 31)))

    monkeypatch.setattr(tf, "candidate_seconds", candidate_seconds)
    monkeypatch.setattr(searcher_factory, "MAX_FP64_COST", 0)
    monkeypatch.setattr(tf.shipped, "FOLDER", tmp_path)
    return timed


def test_known_factors_are_found():
    """All of them on a GPU. By whole levels where those are short."""
    for p, factor, low, high in (
        VECTORS if device().is_gpu else {r[3]: r for r in VECTORS if r[3] in SAMPLED_BITS}.values()
    ):
        k, is_short = factor // (2 * p), 2**low // (2 * p) < 10**7
        assignment = TfAssignment(p, None, low, high) if is_short else TfAssignment.of_span(p, k - 10**5, k + 10**5)
        told = []
        (result,) = run(assignment, GpuSearcherFactory(device()), events=told)
        assert factor in result.factors
        assert result.range_complete == is_short
        assert not any(getattr(event, "errors", 0) for event in told)


@pytest.mark.parametrize(("p", "divisor"), [known for known in KNOWN if known[1].bit_length() > 91])
def test_a_product_of_two_factors_is_found_up_to_95_bits(p, divisor):
    k = divisor // (2 * p)
    (result,) = run(TfAssignment.of_span(p, k - 10**5, k + 10**5), GpuSearcherFactory(device()))
    assert math.prod(result.factors) == divisor
    assert all(map(gmpy2.is_prime, result.factors))


@pytest.mark.parametrize("p", [101, 113, 131, 1013])
def test_low_levels_equal_brute_force(p):
    results = run(TfAssignment(p, None, 1, 26), GpuSearcherFactory(device()), after_factor="never")
    assert [factor for result in results for factor in result.factors] == brute_force(p, 1, 26)


def test_a_factor_below_the_depth_of_the_sieve_does_not_hide_its_multiples():
    divisor = 3391 * 1066818132868207
    k = divisor // 226
    strips = {113: [range(k, k + 1, 4620)]}
    with closing(GpuSearcher(device(), variant_for(62), strips)) as searcher:
        assert searcher.sieve.depth > 3391
        assert audit(strips, searcher.search(strips)) == [(113, divisor)]


def test_kernels_that_miss_a_known_factor_give_way_to_plainer_ones(monkeypatch, caplog):
    search, blind = GpuSearcher.search, {77, 81}

    def losing_factors(self, strips):
        findings = search(self, strips)
        others = [(p, k, power) for p, k, power in findings.hits if pow(2, p, 2 * k * p + 1) != 1]
        return replace(findings, hits=others) if self.variant.width.bits in blind else findings

    monkeypatch.setattr(GpuSearcher, "search", losing_factors)
    caplog.set_level(logging.INFO)
    with closing(GpuSearcherFactory(device()).searcher(FEW)) as searcher:
        assert searcher.variant.width.bits == 92
    assert "failed its self-test; trying plainer kernels" in caplog.text
    blind.add(92)
    with pytest.raises(DeviceError, match="failed its self-test; update its OpenCL driver"):
        GpuSearcherFactory(device()).searcher(FEW)


def test_known_factors_are_sought_for_each_kernel_after_a_while_and_after_an_error(monkeypatch):
    tested, now, factory = [], [0.0], GpuSearcherFactory(device(), may_tune=False)
    monkeypatch.setattr(searcher_factory, "finds_known_factors", lambda _, bits, *more: not tested.append(bits))
    monkeypatch.setattr(searcher_factory, "GpuSearcher", lambda device, variant, *more: Mock(sieve=variant))
    monkeypatch.setattr(searcher_factory, "clock", lambda: now[0])
    for bits in 74, 75, 90, 76:
        factory.searcher(whole(bits))
    assert tested == [74, 90]
    now[0] += searcher_factory.RETEST_SECONDS
    factory.searcher(whole(75))
    factory.searcher(whole(76))
    factory.searcher(whole(77), after_error=True)
    assert tested == [74, 90, 75, 77]


def test_a_kernel_that_has_failed_its_test_gets_no_new_chance_with_each_search(monkeypatch):
    """A kernel that fails only at times would soon pass, and one that does not build would be built each time."""
    outcomes, factory = iter([False, True, True]), GpuSearcherFactory(device(), may_tune=False)
    monkeypatch.setattr(searcher_factory, "finds_known_factors", lambda *more: next(outcomes))
    monkeypatch.setattr(searcher_factory, "GpuSearcher", lambda device, variant, *more: Mock(sieve=variant))
    first, second, after_error = (factory.searcher(whole(77), error).sieve for error in (False, False, True))
    assert first == second != after_error


def test_little_memory_makes_the_sieve_shallower(memory):
    before = memory.used
    memory.limit(before + MIB // 2)
    strips = {P: [strip[:100] for strip in whole(77)[P]]}
    with closing(GpuSearcherFactory(device(), may_tune=False).searcher(whole(77))) as searcher:
        assert 2**16 < searcher.sieve.depth < searcher.variant.depth
        assert audit(strips, searcher.search(strips)) == []
    assert memory.used == before
    memory.limit(before + 1000)
    with pytest.raises(OutOfMemoryError, match="-maxAlloc"):
        GpuSearcherFactory(device()).searcher(whole(77))
    assert memory.used == before


def test_the_bitmaps_of_a_deep_sieve_keep_within_the_limit(memory, monkeypatch):
    monkeypatch.setattr(sieve_plan, "MAX_PLAIN_DEPTH", 2**13)
    variant = replace(variant_for(77), threads=32, rows=3, depth=2**14)
    strips, before = {P: [strip[:400_000] for strip in whole(77)[P][:2]]}, memory.used
    memory.limit(before + searcher_module.SEARCH_BYTES + 70_000)
    with closing(GpuSearcher(device(), variant, strips, speed=1e12)) as searcher:
        assert (searcher._plan.has_bitmap, searcher._launch_tiles < 400_000 // variant.tile) == (True, True)
        assert audit(strips, searcher.search(strips)) == []
    assert memory.used == before


@pytest.mark.parametrize("cost", [0.3, 8.0])
def test_the_kernels_that_are_built_ahead_are_those_that_a_search_takes(cost, monkeypatch):
    """Until FP64 has been timed, that may be either kind."""
    built, timed, card = [], [], Card()
    monkeypatch.setattr(searcher_factory, "build_ahead", lambda device, sources: built.append([*sources]))
    monkeypatch.setattr(searcher_factory, "fp64_cost", lambda device: timed.append(device) or cost)
    monkeypatch.setattr(searcher_factory, "finds_known_factors", lambda *more: True)
    monkeypatch.setattr(searcher_factory, "GpuSearcher", lambda device, variant, *more: Mock(sieve=variant))
    factory = GpuSearcherFactory(card, may_tune=False)
    factory.prepare(77)
    assert not timed
    assert factory.searcher(whole(77)).sieve.source in built.pop()
    for bits in 78, 85, 90:
        factory.prepare(bits)
        assert built.pop() == [factory.searcher(whole(bits)).sieve.source]


def test_only_a_long_level_is_tuned_and_only_once(timings, store, monkeypatch):
    monkeypatch.setattr(searcher_factory, "finds_known_factors", lambda *arguments, **more: True)
    monkeypatch.setattr(
        searcher_factory, "GpuSearcher", lambda device, variant, strips, speed: Mock(variant=variant, sieve=variant)
    )  # nothing is built
    assert GpuSearcherFactory(device()).searcher(whole(65)).variant == replace(variant_for(65), depth=2**21)
    assert not store.exists()
    best = replace(variant_for(77), threads=128, rows=31, depth=2**19)
    assert GpuSearcherFactory(device()).searcher(whole(77)).variant == best
    timings.clear()
    assert GpuSearcherFactory(device()).searcher(whole(78)).variant == replace(best, width=variant_for(78).width)
    assert not timings

    (path,) = store.iterdir()
    entry = json.loads(path.read_text())
    assert (entry["format"], entry["threads"], entry["rows"], entry["depth"]) == (1, 128, 31, 2**19)
    for damage in {"rows": 32}, {"depth": 2**40}, {"threads": [128]}, {"format": 2}:
        path.write_text(json.dumps(entry | damage))
        assert tf.known_variant(device(), variant_for(77)) is None


def test_a_stored_choice_of_format_1_opens(store, monkeypatch):
    monkeypatch.setattr(program, "source", lambda *files: "kernel source")
    card, usual = Card(), replace(variant_for(77), ptx=False)
    tf._save(card, usual)
    (path,) = store.iterdir()
    path.write_bytes((oracle.DATA / "tuning" / "tf-1.json").read_bytes())
    assert tf.known_variant(card, usual) == replace(usual, threads=128, rows=63, depth=2**19)


def test_tune_does_it_at_once(owl, timings, monkeypatch):
    monkeypatch.setattr(searcher_factory, "finds_known_factors", lambda *arguments, **more: True)
    ran = owl("-tune", "-tf", P, "-bits", "76,77")
    assert (ran.status, "is rejected: a search failed its check" in ran.out) == (0, True)
    best = tf.known_variant(device(), variant_for(77))
    assert (best.threads, best.rows, best.depth) == (128, 31, 2**19)


def test_a_busy_moment_does_not_mislead_tuning():
    usual, busy = variant_for(77), iter([3.0])

    def timing(variant):
        return next(busy, 1.0 if variant == usual else 1.5)

    assert tf.tune(device(), P, whole(77)[P][0], usual, timing) == usual


@pytest.mark.parametrize(("exponent", "bits", "deepest"), [(P, 68, 2**22), (1000003, 77, 2**21)])
def test_tuning_stores_no_deeper_sieve_than_it_has_timed(timings, monkeypatch, exponent, bits, deepest):
    """Every greater depth would run as that one does, and could win by chance."""
    monkeypatch.setattr(searcher_factory, "finds_known_factors", lambda *arguments, **more: True)
    monkeypatch.setattr(tf, "candidate_seconds", lambda *arguments: 1 / arguments[-1].depth)
    GpuSearcherFactory(device()).tune(exponent, bits)
    assert tf.known_variant(device(), variant_for(bits)).depth == deepest


def test_a_card_with_shipped_settings_is_not_tuned(timings, tmp_path):
    (tmp_path / "all.toml").write_text('[[card]]\nnames = ["*"]\ntf = { threads = 256, rows = 31, depth = 65536 }')
    with closing(GpuSearcherFactory(device()).searcher(whole(77))) as searcher:
        assert searcher.sieve.depth == 2**16
    assert not timings


def test_a_timing_checks_what_it_times(monkeypatch):
    variant, strip = replace(variant_for(77), depth=2**12), classes(P, level(P, 77))[0][:1000]
    assert tf.candidate_seconds(device(), P, strip, Stop(), variant) > 0
    monkeypatch.setattr(GpuSearcher, "search", lambda self, strips: None)
    with pytest.raises(DeviceError, match="failed its check"):
        tf.candidate_seconds(device(), P, strip, Stop(), variant)
