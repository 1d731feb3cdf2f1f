import math
import os
import random
import shutil
from pathlib import Path

import gmpy2
import pytest

from owl.errors import DeviceError, OwlError
from owl.gimps.assignments import LlAssignment
from owl.gimps.savefiles import LlSavefiles, LlState
from owl.stop import Stopped
from owl.tasks.checking import jacobi
from owl.tasks.checking.schedule import IterationLimit, Options
from owl.tasks.events import Checked
from owl.tasks.ll import history
from owl.tasks.ll import run as ll
from owl.tasks.shifts import Shift
from tests import oracle
from tests.faults import FIRST_SIZE, FaultyDevice, flip
from tests.oracle import lucas_lehmer
from tests.tasks.kit import DAMAGES, Told, fail_writes, faulty_at_each_step, progress_of, skip_syncs

P = 1277
DATA = oracle.DATA / "savefiles"
PRIMES = {2, 3, 5, 7, 13, 17, 19, 31, 61, 89, 107, 127}


@pytest.fixture(autouse=True)
def _quick_and_with_no_confirmation_by_gmpy2(folder, monkeypatch):
    skip_syncs(monkeypatch)
    monkeypatch.setattr(ll, "CONFIRM_LIMIT", 0)
    monkeypatch.setattr(ll, "_POLL_SECONDS", 0.001)


def files(p=P):
    return LlSavefiles(Path(f"ll-{p}"), p)


def saved(p=P):
    return {state.k: state.residue for state in map(files(p).load, files(p).newest_first())}


def run(p=P, device=None, told=None, **options):
    told, options = told or Told(p), Options(**{"block": 10, "check_every": 100, "shift": 0} | options)
    return ll.run_ll(LlAssignment(p), options, device or FaultyDevice(), files(p), told, told.stop)


def assert_right(result, errors=0, jacobi_errors=0):
    p = result.exponent
    assert (result.res64, result.is_prime) == (lucas_lehmer(p)[-1] % 2**64, lucas_lehmer(p)[-1] == 0)
    assert all(residue == lucas_lehmer(p)[k] for k, residue in saved(p).items())
    assert (result.errors, result.jacobi_errors) == (errors, jacobi_errors)


def wrong_value(k, symbol, p=P):
    """Return s[k] with one bit flipped, chosen to have this Jacobi symbol. The check catches +1 and misses -1."""
    values = (lucas_lehmer(p)[k] ^ 1 << bit for bit in range(p))
    return next(s for s in values if gmpy2.jacobi(s * s - 4, oracle.modulus(p)) == symbol)


def erring_once_at(k, wrong, p=P):
    left = [wrong]
    return FaultyDevice(lambda _, __, value: left.pop() if left and value == lucas_lehmer(p)[k] else None)


def save_as_if_unchecked(k, wrong, later, p=P):
    """Save the states at `later` of a test in which s[k] went wrong, as a program without the checksum would."""
    for at in range(k + 1, max(later) + 1):
        wrong = (wrong * wrong - 2) % oracle.modulus(p)
        if at in later:
            files(p).save(LlState(p, at, wrong))


def make_checks_slow(monkeypatch, polls):
    """Make each Jacobi check finish only after it has been polled so many times."""

    class Slow(jacobi.JacobiCheck):
        asked = 0

        @property
        def done(self):
            self.asked += 1
            return self.asked > polls

    monkeypatch.setattr(history, "JacobiCheck", Slow)


def test_every_exponent_up_to_300_gives_the_right_result():
    results = [run(p, block=None) for p in range(300) if gmpy2.is_prime(p)]
    assert {result.exponent for result in results if result.is_prime} == PRIMES
    for result in results[1:]:
        assert_right(result)


def test_m10007_gives_the_published_residue():
    assert run(10007, block=100, check_every=None).res64 == 0x2CC5456D685892E3


def test_a_prime_is_found_with_the_jacobi_check_in_a_child_process(monkeypatch):
    monkeypatch.setattr(jacobi, "INLINE_LIMIT", 0)
    told = Told(44497)
    result = run(44497, told=told, block=None, check_every=None)
    assert (result.is_prime, result.res64, result.errors) == (True, 0, 0)
    assert "Jacobi check passed at iteration 44494" in told.text


@pytest.mark.parametrize("iters", [0, 1, 99, 100, 555, 1274])
def test_iters_stops_at_the_exact_iteration(iters):
    assert run(iters=iters) == IterationLimit(iters, lucas_lehmer(P)[iters] % 2**64)
    assert max(saved(), default=None) == (iters or None)
    assert_right(run())


@pytest.mark.parametrize(
    ("version", "name"),
    [("hash", "1277/1277.ll.owl"), ("1", "ll-1277/1277-000000800.ll"), ("13", "ll-1277/1277-000000800.ll")],
)
def test_another_programs_savefile_is_checked_and_resumed(version, name):
    Path(name).parent.mkdir()
    shutil.copy(DATA / f"ll-{version}.bin", name)
    assert files().read_header().k == 800
    told = Told(P)
    assert_right(run(told=told))
    assert "LL       800 loaded" in told.text
    assert "Jacobi check passed at iteration 800" in told.text

    Path(name).write_bytes((DATA / f"ll-{version}.bin").read_bytes()[:-9] + b"corrupt\0\0")
    with pytest.raises(OwlError, match="is wrong"):
        files().load(Path(name))


def test_writes_version_13_byte_for_byte():
    files().save(LlState(P, 800, lucas_lehmer(P)[800], 1.5))
    assert Path("ll-1277/1277-000000800.ll").read_bytes() == (DATA / "ll-13.bin").read_bytes()


@pytest.mark.skipif("OWL_PRPLL_FILES" not in os.environ, reason="OWL_PRPLL_FILES names no folder of PRPLL's files")
def test_a_file_that_prpll_wrote_is_written_back_the_same_and_resumed():
    original = Path(os.environ["OWL_PRPLL_FILES"]) / "3021377-000010000.ll"
    files(3021377).save(files(3021377).load(original))
    assert Path("ll-3021377", original.name).read_bytes() == original.read_bytes()
    assert run(3021377, iters=0) == IterationLimit(10000, 0x6387A70A85D46BAF)


@pytest.mark.parametrize("zero_bytes", [1, 4, 8])
def test_residues_with_leading_zeros_survive(zero_bytes):
    files().save(state := LlState(P, 5, gmpy2.mpz(random.Random(1).getrandbits(P - 8 * zero_bytes)), 2.25))
    assert files().newest() == state


@pytest.mark.parametrize("symbol", [1, -1])
@pytest.mark.parametrize("k", [1, 400, 555, 1274])
def test_an_error_goes_back_one_interval(k, symbol):
    told = Told(P)
    assert_right(run(device=erring_once_at(k, wrong_value(k, symbol)), told=told), errors=1)
    assert f"going back to {(k - 1) // 100 * 100};" in told.text
    assert told.text.count("Jacobi check passed") == 1


def test_the_device_does_not_wait_for_the_check_of_a_savefile_and_the_older_ones_are_kept(monkeypatch):
    run(iters=200)
    make_checks_slow(monkeypatch, 10**9)
    with pytest.raises(Stopped):
        run(told=Told(P, progress_of("LL", 1050)))
    assert sorted(saved()) == [100, 200, 900, 1000, 1050]


@pytest.mark.parametrize("polls", [0, 25, 500])
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_an_error_that_was_saved_unchecked_is_found_after_a_restart(monkeypatch, polls, is_interrupted):
    run(iters=200)
    save_as_if_unchecked(250, wrong_value(250, 1), [300])
    if is_interrupted:
        with monkeypatch.context() as patch, pytest.raises(Stopped):
            make_checks_slow(patch, 10**9)
            run(told=Told(P, progress_of("LL", 500)))
    make_checks_slow(monkeypatch, polls)
    told = Told(P)
    assert_right(run(told=told), jacobi_errors=3 if is_interrupted else 1)
    assert "000000300.ll: it fails the Jacobi check" in told.text
    assert Path("ll-1277/1277-000000300.ll.bad").exists()


def test_iters_reports_no_residue_from_a_savefile_that_fails_its_check(monkeypatch):
    save_as_if_unchecked(250, wrong_value(250, 1), [300])
    make_checks_slow(monkeypatch, 100)
    assert run(iters=50) == IterationLimit(350, lucas_lehmer(P)[350] % 2**64)


@pytest.mark.parametrize("k", [1, 2, 4, 7])
def test_a_saved_error_that_brings_a_prime_to_zero_too_soon_is_found_at_the_end(k):
    """Jacobi's check passes every state on the way."""
    p = 607

    def ends_too_soon(s):
        for _ in range(p - 3 - k):
            s = (s * s - 2) % oracle.modulus(p)
        return s == 0

    wrong = next(filter(ends_too_soon, (lucas_lehmer(p)[k] ^ 1 << bit for bit in range(p))))
    assert gmpy2.jacobi(wrong * wrong - 4, oracle.modulus(p)) == -1
    save_as_if_unchecked(k, wrong, [100], p)
    assert run(p).is_prime


@pytest.mark.parametrize("times", [1, math.inf])
def test_a_last_state_that_is_damaged_in_the_host_fails_its_check(monkeypatch, times):
    undo, damaged = Shift.undo, []

    def damaging(shift, shifted, k):
        if k == P - 3 and len(damaged) < times:
            damaged.append(k)
            return wrong_value(k, 1)
        return undo(shift, shifted, k)

    monkeypatch.setattr(Shift, "undo", damaging)
    if times == 1:
        assert_right(run(), jacobi_errors=1)
    else:
        with pytest.raises(OwlError, match="this computer is faulty"):
            run()


def test_a_count_of_errors_of_version_1_is_read():
    files().folder.mkdir()
    shutil.copy(DATA.parent / "checkpoints" / "errors-1.bin", files().folder / f"{P}-000000001.errors")
    assert_right(run(), jacobi_errors=3)


def test_a_count_with_repaired_errors_is_read():
    files().folder.mkdir()
    shutil.copy(DATA.parent / "checkpoints" / "errors-repaired-1.bin", files().folder / f"{P}-000000001.errors")
    assert_right(run(), errors=2, jacobi_errors=1)


def test_errors_and_time_add_up_over_runs():
    run(device=erring_once_at(50, 0), iters=300)
    seconds = files().read_header().seconds
    assert_right(run(), errors=1)
    assert files().read_header().seconds > seconds


@pytest.mark.parametrize("p", [61, 101], ids=["prime", "composite"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_fault_at_any_step_changes_no_result(p, damage):
    def attempt(device):
        shutil.rmtree(f"ll-{p}", ignore_errors=True)
        return run(p, device, check_every=30, shift=17)

    assert {attempt(device).res64 for device in faulty_at_each_step(attempt, damage)} == {lucas_lehmer(p)[-1] % 2**64}


def test_gmpy2_corrects_a_small_test(monkeypatch):
    monkeypatch.setattr(ll, "CONFIRM_LIMIT", P)
    told = Told(P)
    save_as_if_unchecked(500, wrong_value(500, -1), [600])
    result = run(told=told)
    assert (result.res64, result.errors) == (lucas_lehmer(P)[-1] % 2**64, 1)
    assert "corrected" in told.text


@pytest.mark.parametrize("residue", [2, oracle.modulus(P) - 2], ids=["2", "-2"])
def test_a_savefile_that_is_stuck_or_damaged_is_passed_over(residue):
    run(iters=300)
    files().path(300).write_bytes(b"")
    files().save(LlState(P, 1274, gmpy2.mpz(residue)))
    told = Told(P)
    assert run(told=told).res64 == lucas_lehmer(P)[-1] % 2**64
    assert all(phrase in told.text for phrase in ("2 or -2", "it is empty", "200 loaded"))


def test_high_roundoff_moves_up_a_size_and_loses_no_work():
    assert_right(result := run(device=FaultyDevice(roundoff=lambda device: 0.45 if device.size == 1 else 0.3)))
    assert result.words == 2 * FIRST_SIZE


def test_high_roundoff_repeats_the_interval_with_a_larger_fft():
    device = erring_once_at(50, wrong_value(50, -1))
    device.roundoff = lambda device: 0.45 if device.size == 1 else 0.3
    assert_right(result := run(device=device), errors=1)
    assert result.words == 2 * FIRST_SIZE


@pytest.mark.parametrize(("is_lasting", "errors", "size"), [(False, 1, 1), (True, 2, 2)], ids=["a flip", "a bad size"])
def test_an_error_moves_up_a_size_only_if_it_repeats(is_lasting, errors, size):
    def fault(device, operation, value):
        is_troubled = device.size == 1 if is_lasting else len(device.engines) == 1
        return flip(value) if is_troubled and value == lucas_lehmer(P)[50] else None

    assert_right(result := run(device=(device := FaultyDevice(fault))), errors=errors)
    assert len(device.engines) == 1 + errors  # each with new tables
    assert result.words == size * FIRST_SIZE


def broken_devices():
    chance = random.Random(2)
    return {
        "random": lambda _, __, value: flip(value) if chance.random() < 0.2 else None,
        "always": lambda _, operation, value: flip(value) if operation == "square" else None,
        "zero": lambda *step: 0,
        "stuck": lambda _, operation, value: 9 if operation == "read" else None,
    }


@pytest.mark.parametrize("kind", broken_devices())
@pytest.mark.parametrize("sound_steps", [0, 1000])
def test_a_broken_device_ends_the_run_and_saves_nothing_wrong(kind, sound_steps):
    fault = broken_devices()[kind]
    with pytest.raises(DeviceError, match=r"in a row.*faulty"):
        run(device=FaultyDevice(lambda device, *step: fault(device, *step) if device.steps > sound_steps else None))
    assert bool(saved()) == bool(sound_steps)
    assert all(residue == lucas_lehmer(P)[k] for k, residue in saved().items())


def test_a_full_disk_stops_neither_the_test_nor_a_rollback(monkeypatch):
    fail_writes(monkeypatch, lambda path: True)
    assert_right(run(device=erring_once_at(555, wrong_value(555, 1))), errors=1)
    with pytest.raises(OwlError, match="unsaved"):
        run(told=Told(P, lambda event: isinstance(event, Checked)))


def test_a_jacobi_process_that_keeps_dying_is_reported(monkeypatch):
    monkeypatch.setattr(jacobi, "INLINE_LIMIT", 0)
    monkeypatch.setattr(jacobi, "__file__", "missing.py")
    with pytest.raises(OwlError, match="Jacobi check keeps dying"):
        run()
