import errno
import re
import shutil
import threading

import gmpy2
import pytest

from owl.arithmetic.exact import ExactBankFactory
from owl.errors import OutOfMemoryError
from owl.stop import Stopped
from owl.storage import durable
from owl.tasks import events
from owl.tasks.pm1 import factors, run, savefiles
from tests.faults import FaultyDevice
from tests.oracle import DATA, modulus
from tests.tasks.pm1.kit import METHODS, ROWS, FaultyBankFactory, row, stage_1

ROW = row(1409)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "row", [row for row in ROWS if row.b2 > row.b1 and row.p < 1_100_000], ids=lambda row: row.factor
)
def test_stage_2_finds_the_factor_at_its_least_bounds(bench, row, method):
    result = bench.run(row.p, row.b1, row.b2, method=method, banks=ExactBankFactory(2**24))
    assert row.factor in result.factors
    assert (result.b1, result.b2, result.errors) == (row.b1, row.b2, 0)
    assert all(map(gmpy2.is_prime, result.factors))


def test_two_factors_in_the_last_gcd_are_separated(bench):
    """They need the primes 104009 and 350179. To be quick, two runs take just those into the saved product."""
    for b2 in (104009, 350179):
        result = bench.run(1000099, 107, b2, line={"b2_start": b2 - 100})
    assert result.factors == (1872347344039, 82815026005984871)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("p", [2, 3, 5, 7, 11, 13, 23, 29, 31, 37, 43, 61, 67, 127])
def test_tiny_exponents_give_their_known_factor_and_no_false_one(bench, p, method):
    known = {11: 23, 23: 47, 29: 233, 37: 223, 43: 431, 67: 193707721}
    result = bench.run(p, 27, 3000, method=method)
    assert result.errors == 0
    assert all(gmpy2.is_prime(f) and f < modulus(p) and modulus(p) % f == 0 for f in result.factors)
    assert known[p] in result.factors if p in known else result.factors == ()


def test_known_factors_do_not_end_the_run_and_are_not_reported_again(bench):
    assert bench.run(14461, 5, 137).factors == (578441,)
    result = bench.run(14461, 5, 137, line={"factors": (578441,)})
    assert (result.factors, result.known_factors, result.b2) == ((15849257,), (578441,), 137)


@pytest.mark.parametrize("method", METHODS)
def test_stage_2_is_extended_and_never_shortened(bench, method):
    assert bench.run(ROW.p, ROW.b1, 5000, method=method).factors == ()
    assert bench.run(ROW.p, ROW.b1, ROW.b2, method=method, factory=None).factors == (ROW.factor,)
    assert bench.plans()[0].low == 5000
    for b1, b2 in ((ROW.b1, 5000), (10, 0)):
        result = bench.run(ROW.p, b1, b2, factory=None, banks=ExactBankFactory(0))
        assert (result.b1, result.b2, result.factors) == (ROW.b1, ROW.b2, (ROW.factor,))


def test_a_higher_b1_does_stage_2_again(bench):
    assert bench.run(ROW.p, ROW.b1 - 1, ROW.b2).factors == ()
    assert bench.run(ROW.p, ROW.b1, ROW.b2).factors == (ROW.factor,)
    assert bench.seen(events.Stage1Began)[0].base_b1 == ROW.b1 - 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("first", "then"), [(ROW.b1 - 1, ROW.b1), (ROW.b1, ROW.b1 - 1)], ids=["raised", "lowered"])
def test_changing_b1_after_a_stop_in_stage_2_loses_no_factor(bench, check_always, method, first, then):
    """The stop comes past the factor's prime, which a higher B1 must therefore meet again."""

    def watch(event):
        bench.stop.requested |= isinstance(event, events.Stage2Checked) and event.covered >= ROW.b2

    small = {"method": method, "banks": ExactBankFactory(10_000)}
    with pytest.raises(Stopped):
        bench.run(ROW.p, first, 13_000, watch=watch, **small)
    assert ROW.b2 <= bench.saved(ROW.p).high < 13_000
    result = bench.run(ROW.p, then, 13_000, **small)
    assert (result.b1, result.b2, result.factors) == (ROW.b1, 13_000, (ROW.factor,))


def test_b2_start_skips_only_the_primes_below_it(bench):
    assert bench.run(ROW.p, ROW.b1, ROW.b2, line={"b2_start": ROW.b2}).factors == (ROW.factor,)
    assert bench.plans()[0].low == ROW.b2 - 1


def test_primes_skipped_once_are_not_taken_as_covered(bench):
    assert bench.run(ROW.p, ROW.b1, 60000, line={"b2_start": 50000}).factors == ()
    assert bench.run(ROW.p, ROW.b1, 0).b2 is None
    assert bench.run(ROW.p, ROW.b1, 60000).factors == (ROW.factor,)


def test_the_plan_comes_before_stage_1_and_the_engine_is_closed_before_the_bank(bench):
    device = FaultyDevice()
    banks = FaultyBankFactory(lambda *_: None if device.engines[0].closed else pytest.fail("the engine is open"))
    bench.run(ROW.p, factory=device, banks=banks)
    estimate, plan, stage_1_began = bench.log.splitlines()[:3]
    shape = r"P-1 with B1=(\d+), B2=(\d+) \(owl chose B1 and B2\): ([\d.]+)% chance .*; about (\d+) s"
    b1, b2, percent, seconds = map(float, re.fullmatch(shape, estimate).groups())
    assert plan.startswith("P-1 stage 2 from")
    assert stage_1_began.startswith("P1 B1=")
    assert b2 > b1
    assert 0 < percent < 100
    assert seconds > 0
    assert banks.opened[0].slots == bench.plans()[0].slots


def test_too_little_memory_is_refused_before_any_work(bench):
    with pytest.raises(OutOfMemoryError, match="needs at least"):
        bench.run(ROW.p, ROW.b1, ROW.b2, factory=None, banks=ExactBankFactory(800))
    assert bench.run(ROW.p, ROW.b1, ROW.b1, banks=ExactBankFactory(0)).b2 is None


def test_an_optional_run_that_does_not_pay_says_so(bench):
    assert bench.start(ROW.p, factory=None, line={"tf_bits": 99}, optional=True) is None
    assert "more than it saves" in bench.log.splitlines()[0]


@pytest.fixture
def slow_gcd(monkeypatch):
    """Stage 1's GCD ends only once this event is set."""
    may_end, find = threading.Event(), factors.find
    monkeypatch.setattr(run, "QUICK_GCD_EXPONENT", 0)
    monkeypatch.setattr(factors, "find", lambda *words: (words[-1] or may_end.wait()) and find(*words))
    yield may_end
    may_end.set()


def test_stage_2_is_cancelled_when_the_gcd_of_stage_1_finds_a_factor(bench, slow_gcd):
    def watch(event):
        if isinstance(event, events.Stage2Checked):
            slow_gcd.set()

    result = bench.run(1579, 587, 10**14, watch=watch)
    assert (result.b2, result.factors) == (None, (32840964137,))
    assert bench.seen(events.Stage2Checked)


def test_the_device_is_free_before_the_gcds_end_and_their_order_changes_nothing(bench, slow_gcd):
    future = bench.start(1579, 587, 1000)
    assert not future.done()
    slow_gcd.set()
    assert (future.result().b2, future.result().factors) == (None, (32840964137,))


@pytest.mark.parametrize(("gcd_seconds", "stages", "b2"), [(0.0, ["1"], None), (1e6, ["2"], 1000)])
def test_stage_1_has_its_own_gcd_only_if_that_ends_long_before_stage_2(bench, monkeypatch, gcd_seconds, stages, b2):
    monkeypatch.setattr(run, "_FREE_GCD_EXPONENT", 0)
    monkeypatch.setattr(factors, "gcd_seconds", lambda exponent: gcd_seconds)
    result = bench.run(1579, 587, 1000)
    assert (re.findall(r"P(\d) GCD", bench.log), result.b2, result.factors) == (stages, b2, (32840964137,))
    assert ("and then 277.8 h for a GCD on the CPU" in bench.log) == bool(gcd_seconds)


def test_a_stage_2_that_cannot_be_allocated_leaves_stage_1_its_gcd(bench, monkeypatch):
    monkeypatch.setattr(run, "_first_gcd_pays", lambda exponent, seconds: False)
    result = bench.run(1579, 587, 1000, banks=FaultyBankFactory(really_fit=0), optional=True)
    assert (result.b2, result.factors) == (None, (32840964137,))


def test_a_stop_in_stage_2_saves_how_far_it_came(bench, slow_gcd):
    with pytest.raises(Stopped):
        bench.run(ROW.p, ROW.b1, 10**14, watch=bench.stop_at(events.Progress, 12))
    assert bench.saved(ROW.p).high == bench.seen(events.Stage2Checked)[-1].covered > ROW.b2
    slow_gcd.set()
    assert ROW.factor in bench.run(ROW.p, ROW.b1, ROW.b2).factors


def test_damaged_savefiles_are_passed_over(bench, check_always):
    bench.run(ROW.p, ROW.b1, ROW.b2, method="pairing")
    *_, second, newest = sorted(bench.folder.iterdir())
    newest.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-1] + b"\xff")
    assert bench.run(ROW.p, ROW.b1, ROW.b2).factors == (ROW.factor,)
    assert re.findall("passes over (.*?): it", bench.log) == [str(newest), str(second)]


def test_a_full_disk_does_not_change_the_result(bench, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(durable, "replace", full)
    assert bench.run(ROW.p, ROW.b1, ROW.b2).factors == (ROW.factor,)
    assert "could not save" in bench.log


@pytest.mark.parametrize("stage", ["stage-1", "extension", "stage-2"])
def test_savefiles_of_format_1_resume(bench, stage):
    shutil.copytree(DATA / "pm1" / stage, bench.folder)
    assert bench.run(ROW.p, ROW.b1, ROW.b2).factors == (ROW.factor,)
    assert "P-1 goes on from" in bench.log
    assert bench.saved(ROW.p).x == stage_1(ROW.p, ROW.b1)


def test_a_savefile_with_two_ranges_resumes_in_the_gap_between_them(bench):
    shutil.copytree(DATA / "pm1" / "two-ranges", bench.folder)
    result = bench.run(ROW.p, ROW.b1, 20000, factory=None)
    assert (result.b2, result.b2_start, result.factors) == (30000, None, (ROW.factor,))
    assert bench.plans()[0].low == 5000


def test_a_savefile_of_0_1_0_that_has_forgotten_a_range_gives_both_factors_and_no_b2(bench):
    """Its product covers two ranges, each with a factor, but it records only the second."""
    shutil.copytree(DATA / "pm1" / "gap-forgotten", bench.folder)
    result = bench.run(4421, 100, 101818590000, factory=None, line={"b2_start": 101818589000})
    assert (result.b2, result.factors) == (None, (13504199546207911, 14187764247178337))


def test_removing_the_savefiles_leaves_those_of_a_prp_test(bench):
    bench.run(ROW.p, 10, 100)
    (other := bench.folder / "1409-000000100.prp").touch()
    savefiles(bench.folder, ROW.p).remove()
    assert list(bench.folder.iterdir()) == [other]


def test_autoprimenet_can_read_the_log(bench):
    bench.run(100523, 1000, 3001, line={"factors": (1229001636703,)})
    log = "\n".join(f"100523 {line}" for line in bench.log.splitlines())
    assert re.search(r"^100523 P1 B1=1000, B2=3001; 1456 bits.*^100523 P1 +1456 .*; +\d+ us/it", log, re.M | re.S)
    assert "\n100523 P2 3001/3001:" in log


def test_the_bank_s_kernels_are_asked_for_before_stage_1_runs(bench):
    banks, asked = FaultyBankFactory(), []
    banks.prepare = lambda exponent, filter: asked.append((exponent, filter, bench.seen(events.Stage1Began)))
    bench.run(ROW.p, ROW.b1, ROW.b2, banks=banks, method="polynomial")
    assert asked == [(ROW.p, banks.opened[0]._filter, [])]
