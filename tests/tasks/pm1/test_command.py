"""P-1 through the command, on gmpy2 and on the first OpenCL device. OWL_ALL_PM1_ROWS=1 runs every row, not a sample."""

import os
import re
from pathlib import Path

import pyopencl as cl
import pytest

from owl.arithmetic.exact import ExactBankFactory
from owl.errors import DeviceError
from owl.gpu.backend import engines
from tests.conftest import assert_refused, finish, results
from tests.gpu.kit import device
from tests.tasks.pm1.kit import METHODS, ROWS, FaultyBankFactory, row

SAMPLE = (100523, 116257)  # they share their builds
GPU_ROWS = (4422989, 37306457, 86245963, 136044607)

on_device = pytest.mark.xdist_group("P-1's builds")


def bounds_and_factors():
    return [(result["b1"], result.get("b2"), [int(f) for f in result.get("factors", [])]) for result in results()]


def find(owl, row, *flags):
    run = owl("-pm1", row.p, "-B1", row.b1, "-B2", row.b2, *flags)
    assert run.status == 0, run.err
    b1, b2, factors = bounds_and_factors()[-1]
    assert (b1, b2) == (row.b1, row.b2 if row.b2 > row.b1 else None)
    assert row.factor in factors
    assert " EE " not in run.out
    return run.out


@on_device
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "row",
    [row for row in ROWS if row.p < 510_000 and (row.p in SAMPLE or "OWL_ALL_PM1_ROWS" in os.environ)],
    ids=lambda row: row.factor,
)
def test_factors_are_found_at_their_least_bounds(owl, row, method):
    assert (f"by {method}" in find(owl, row, "-stage2", method)) == (row.b2 > row.b1)


@on_device
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("p", GPU_ROWS)
def test_a_gpu_finds_factors_of_large_numbers(owl, p, method):
    if not device().is_gpu:
        pytest.skip("needs a GPU")
    find(owl, row(p), "-stage2", method)


@pytest.fixture
def peak_bytes(monkeypatch):
    """Return a function that gives the most memory that was allocated on the device at once."""
    live, peaks = {}, [0]

    class Counted(cl.Buffer):
        def __init__(self, *arguments, **named):
            super().__init__(*arguments, **named)
            live[id(self)] = self.size
            peaks.append(sum(live.values()))

        def release(self):
            del live[id(self)]
            super().release()

        def __del__(self):
            live.pop(id(self), None)

    monkeypatch.setattr(cl, "Buffer", Counted)
    return lambda: max(peaks)


@on_device
@pytest.mark.parametrize(("mib", "method"), [(1, "pairing"), (3, "polynomial"), (8, None)])
def test_max_alloc_caps_all_that_is_allocated(owl, peak_bytes, mib, method):
    b2 = 30000 if mib == 8 else 3001
    out = find(owl, row(100523)._replace(b2=b2), "-maxAlloc", mib, *(["-stage2", method] if method else []))
    size, unit = re.search(r"([\d.]+) (\w+) in all", out).groups()
    assert peak_bytes() <= mib * 2**20
    planned = float(size) * {"KiB": 2**10, "MiB": 2**20}[unit]
    spare = 2**18 if re.search(r"ring \d+, in ", out) else 0  # room for the longest ring's tables, in a denser type
    assert 0.95 * planned - spare <= peak_bytes() <= 1.05 * planned


@on_device
def test_an_extension_keeps_to_max_alloc(owl, peak_bytes):
    assert owl("-pm1", 100537, "-B1", 168, "-B2", 168).status == 0
    assert bounds_and_factors() == [(168, None, [])]
    assert "to extend B1=168" in find(owl, row(100537), "-maxAlloc", 8)
    assert peak_bytes() <= 8 * 2**20


@on_device
def test_stage_2_runs_in_8_mib_below_300000(owl, peak_bytes):
    assert owl("-pm1", 299993, "-B1", 5, "-B2", 300, "-maxAlloc", 8).status == 0
    assert bounds_and_factors()[0][:2] == (5, 300)
    assert 0 < peak_bytes() <= 8 * 2**20


def test_too_little_memory_is_refused_with_what_is_needed(owl, peak_bytes):
    assert_refused(owl("-pm1", 136279841, "-maxAlloc", 300), "needs at least", "MiB", "-maxAlloc")
    assert peak_bytes() < 2**20
    assert results() == []


@pytest.mark.parametrize("flags", [("-B1", 10**9), ("-B1", 100, "-B2", 10**15), ("-B1", 10**8, "-rB2", 10**7)])
def test_bounds_past_the_limits_are_refused(owl, flags):
    assert_refused(owl("-pm1", 1409, *flags), "must be")


def test_a_gcd_that_is_m_itself_gives_its_factors(owl, folder):
    (folder / "worktodo.txt").write_text("Pminus1=1,2,67,-1,10000,10000\n")
    assert owl().status == 0
    assert bounds_and_factors() == [(10000, None, [193707721, 761838257287])]


def run_lines(owl, *lines, flags=()):
    for line in lines:
        Path("worktodo.txt").write_text(f"Pminus1=1,2,{line}\n")
        run = owl(*flags)
        assert run.status == 0
    return run.out


def claims():
    return [tuple(result.get(name) for name in ("status", "b2", "b2-start", "b2-end")) for result in results()]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("order", [1, -1], ids=["rising", "falling"])
def test_two_factors_with_primes_far_above_10_to_the_9_are_reported_apart(owl, method, order):
    """They need the primes 1412489153 and 101818589657. The savefile brings both into one GCD."""
    lines = "4421,-1,100,1412490000,60,1412480000", "4421,-1,100,101818590000,60,101818580000"
    run_lines(owl, *lines[::order], "4421,-1,100,200", flags=("-stage2", method))
    first, second, third = (found for *_, found in bounds_and_factors())
    assert first == [14187764247178337 if order == 1 else 13504199546207911]
    assert second == third == [13504199546207911, 14187764247178337]


def test_a_stage_2_that_skips_primes_claims_no_b2(owl):
    """M1409 has a factor that needs the prime 10453. AutoPrimeNet sends only `b1` and `b2`."""
    run_lines(owl, "1409,-1,1000,30000,60,20000")
    assert claims() == [("NF", None, 20000, 30000)]


def test_b2_ends_at_the_first_gap_until_a_later_line_fills_it(owl):
    run_lines(owl, "1409,-1,1000,5000", "1409,-1,1000,30000,60,20000", "1409,-1,1000,9000,60,5001")
    out = run_lines(owl, "1409,-1,1000,25000")
    assert claims() == [
        ("NF", 5000, None, None),
        ("NF", 5000, 20000, 30000),
        ("NF", 9000, None, None),
        ("F", 30000, None, None),
    ]
    assert re.findall(r" P2 (\d+)/", out)[-1] == "19999"


def test_a_higher_b1_claims_nothing_of_the_stage_2_before_it(owl):
    """With B1 = 60, stage 2 passes the prime 10453 and does not find its factor."""
    run_lines(owl, "1409,-1,60,20000", "1409,-1,61,30000,60,20001", "1409,-1,61,30000")
    assert claims() == [("NF", 20000, None, None), ("NF", None, 20001, 30000), ("F", 30000, None, None)]


def test_bounds_can_be_raised_run_by_run(owl):
    for flags in (("-B1", 50, "-rB2", 10), ("-B1", 61, "-B2", 5000), ("-B1", 61, "-B2", 10453)):
        assert owl("-pm1", 1409, *flags).status == 0
    assert bounds_and_factors() == [(50, 500, []), (61, 5000, []), (61, 10453, [264136919719])]


def test_a_failed_allocation_is_logged_with_the_new_plan(owl):
    run = owl("-pm1", 1409, "-B1", 61, "-B2", 10453, banks=FaultyBankFactory(really_fit=20))
    assert re.search(r"again with less memory: another program.*\n.* by pairing", run.out)
    assert bounds_and_factors() == [(61, 10453, [264136919719])]


def test_pairing_takes_over_if_the_convolution_kernel_fails(owl):
    class NoFilter(ExactBankFactory):
        def bank(self, exponent, slots, filter=None, above=0):
            if filter:
                raise DeviceError("the kernels do not build")
            return super().bank(exponent, slots)

    words = "-pm1", 1409, "-B1", 61, "-B2", 50000
    assert_refused(owl(*words, "-stage2", "polynomial", banks=NoFilter()), "do not build")
    assert "again by pairing: the kernels do not build" in owl(*words, banks=NoFilter()).out
    assert bounds_and_factors() == [(61, 50000, [264136919719])]


@pytest.mark.parametrize(
    "end", ["signal.raise_signal(signal.SIGINT)", "os.kill(os.getpid(), 9)"], ids=["Ctrl-C", "kill"]
)
@pytest.mark.parametrize("stage", [1, 2])
def test_a_signal_in_either_gcd_loses_nothing(owl, spawn, folder, monkeypatch, stage, end):
    (folder / "worktodo.txt").write_text("Pminus1=1,2,250013,-1,241,31727\n")
    before = f"""
import signal, threading
from owl.gpu.backend import engines
from owl.tasks.pm1 import factors, run
engines.MIN_EXPONENT, run.QUICK_GCD_EXPONENT = 10**6, 0
def find(multiple, exponent, known, b1, ranges):
    if {stage} == (2 if ranges else 1):
        {end}
        threading.Event().wait()
    return ()
factors.find = find"""
    finish(spawn(before=before))
    assert results() == []

    monkeypatch.setattr(engines, "MIN_EXPONENT", 10**6)
    out = owl().out
    assert "P1 B1=" not in out
    assert ("P2 set up" in out) == (stage == 1)
    assert owl().status == 0
    assert bounds_and_factors() == [(241, 31727, [30586418411057])]
