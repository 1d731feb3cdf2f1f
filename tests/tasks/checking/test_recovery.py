"""Whatever the device does, nothing wrong is saved or reported."""

import random
import time
from functools import partial
from pathlib import Path

import pytest

from owl.gimps.assignments import PrpAssignment
from owl.gimps.savefiles import Savefiles
from owl.stop import Stop
from owl.tasks.prp import run as prp
from tests import oracle
from tests.conftest import assert_refused, results
from tests.faults import FIRST_SIZE, FaultyDevice, flip, once
from tests.tasks.kit import DAMAGES

P = 1277
RES64 = oracle.hex64(oracle.fermat(P))


class InMemorySavefiles(Savefiles):
    """Saves to memory."""

    def __init__(self, folder, exponent):
        super().__init__(folder, exponent)
        self.states = []

    def save(self, state):
        self.states.append(state)


@pytest.fixture(autouse=True)
def no_confirmation_by_gmpy2(monkeypatch):
    monkeypatch.setattr(prp, "CONFIRM_LIMIT", 0)


def run_in_memory(folder, p, device, iters=None):
    savefiles = InMemorySavefiles(folder / str(p), p)
    options = prp.PrpOptions(iters, 10, 30)
    outcome = prp.run_prp(PrpAssignment(p), options, device, savefiles, lambda event: None, Stop())
    for state in savefiles.states:
        assert state.check == oracle.check(p, state.k, 10)
        assert state.res64 == oracle.x(p, state.k) % 2**64
    return outcome


def every_step(folder, p, iters=None):
    healthy = FaultyDevice()
    run_in_memory(folder, p, healthy, iters)
    return range(1, healthy.steps + 1)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("p", [61, 101], ids=["prime", "composite"])
def test_a_fault_at_any_step_of_a_test_changes_no_result(folder, p, damage):
    """The steps include the last squarings, each read-back, and the checks themselves."""
    errors = 0
    for step in every_step(folder, p):
        result = run_in_memory(folder, p, FaultyDevice(once(step, DAMAGES[damage])))
        assert (result.res2048, result.is_prime) == (oracle.fermat(p), p == 61), step
        errors += result.errors
    assert errors > 0


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("iters", [21, 25, 30])
def test_a_fault_at_any_step_of_a_resumed_run_with_iters_changes_no_residue(folder, iters, damage):
    oracle.write_savefile(folder, 101, 40, 10)
    for step in every_step(folder, 101, iters):
        paused = run_in_memory(folder, 101, FaultyDevice(once(step, DAMAGES[damage])), iters)
        assert (paused.k, paused.res64) == (40 + iters, oracle.x(101, 40 + iters) % 2**64), step


def test_a_second_fault_during_the_rollback_changes_no_result(folder):
    first = once(15, flip, "square")
    for step in range(20, 120):
        second = once(step, flip)
        device = FaultyDevice(lambda *args, second=second: first(*args) or second(*args))
        assert run_in_memory(folder, 101, device).res2048 == oracle.fermat(101), step


def test_an_error_is_logged_counted_and_remembered_over_a_restart(owl):
    device = FaultyDevice(once(500, flip, "square"))
    run = owl("-prp", P, "-block", 50, "-iters", 1000, device=device)
    assert f"{P} EE" in run.out
    assert device.size == 1
    owl("-prp", P)
    assert (results()[0]["res64"], results()[0]["errors"]) == (RES64, {"gerbicz": 1})


def test_a_rollback_needs_no_disk(owl):
    Path(str(P)).write_text("a file where the folder should be")
    run = owl("-prp", P, "-block", 50, "-log", 100, device=FaultyDevice(once(500, flip, "square")))
    assert "could not save" in run.out
    assert "going back to 300" in run.out
    assert results()[0]["res64"] == RES64


@pytest.mark.parametrize(("operation", "k"), [("square", 777), ("read", P)])
def test_an_error_that_repeats_moves_up_a_size(owl, monkeypatch, operation, k):
    """The clock runs so fast that a check passes between the two errors at 777."""
    troublesome = (1, operation, oracle.x(P, k))
    device = FaultyDevice(
        lambda device, done, value: flip(value) if (device.size, done, value) == troublesome else None
    )
    monkeypatch.setattr(time, "perf_counter", lambda: device.counts["square"] * 0.2)
    assert "the error came again" in owl("-prp", P, "-block", 10, "-shift", 0, device=device).out
    (result,) = results()
    assert (result["res64"], result["fft-length"], result["errors"]) == (RES64, 2 * FIRST_SIZE, {"gerbicz": 2})


def test_high_roundoff_moves_up_before_there_is_an_error(owl):
    device = FaultyDevice(roundoff=lambda device: 0.43 if device.size == 1 else 0.41)
    assert "round-off reached 0.430" in owl("-prp", P, device=device).out
    (result,) = results()
    assert (result["res64"], result["fft-length"], result["errors"]) == (RES64, 2 * FIRST_SIZE, {"gerbicz": 0})


def test_a_good_savefile_is_not_rejected_because_the_fft_is_too_small(owl, folder):
    oracle.write_savefile(folder, P, 600, 100)
    device = FaultyDevice(
        lambda device, operation, value: flip(value) if device.size < 3 and operation == "square" else None,
        roundoff=lambda device: 0.5 if device.size < 3 else 0.3,
    )
    assert "600 loaded" in owl("-prp", P, device=device).out
    assert results()[0]["res64"] == RES64


def test_a_good_savefile_is_not_rejected_because_of_a_lasting_fault(owl, folder):
    oracle.write_savefile(folder, P, 600, 100)
    device = FaultyDevice(lambda device, done, value: -value if done == "read" and len(device.engines) == 1 else None)
    assert "600 loaded" in owl("-prp", P, device=device).out
    assert results()[0]["res64"] == RES64


def test_rare_random_errors_are_survived(owl):
    chance = random.Random(1)
    device = FaultyDevice(lambda device, _, value: flip(value) if chance.random() < 0.002 else None)
    assert owl("-prp", P, "-block", 10, "-log", 30, device=device).status == 0
    assert results()[0]["res64"] == RES64
    assert results()[0]["errors"]["gerbicz"] > 1


def broken_devices():
    chance = random.Random(2)
    return {
        "random": lambda device, _, value: flip(value) if chance.random() < 0.2 else None,
        "always": lambda device, operation, value: flip(value) if operation == "square" else None,
        "zero": lambda device, _, value: 0,
        "stuck": lambda device, operation, value: 9 if operation == "read" else None,
    }


@pytest.mark.parametrize("kind", broken_devices())
@pytest.mark.parametrize("resumed", [False, True])
def test_a_broken_device_ends_the_run_and_harms_no_file(owl, folder, kind, resumed):
    Path("worktodo.txt").write_text(f"{P}\n")
    saved = [oracle.write_savefile(folder, P, k, 100) for k in (500, 600) if resumed]
    assert_refused(owl("-cleanup", device=FaultyDevice(broken_devices()[kind])), "in a row", "faulty")
    assert sorted(folder.glob(f"{P}/*")) == saved
    assert all(oracle.is_true_savefile(path, P) for path in saved)
    assert Path("worktodo.txt").read_text() == f"{P}\n"
    assert results() == []


@pytest.mark.parametrize("times", [0, 2], ids=["lost", "repeated"])
def test_a_whole_block_that_the_driver_loses_or_repeats_is_caught(folder, times):
    """Gerbicz's equation alone holds after any number of blocks."""
    device = FaultyDevice()

    def miscounting(exponent, above=0):
        engine, held = device(exponent, above), []
        multiply, square = engine.multiply, engine.square

        def hold_back(*registers, **constants):
            held.append(partial(multiply, *registers, **constants))
            engine.multiply = multiply

        def squaring(r, count=1):
            if not held:
                square(r, count)
                if len(device.engines) == 1:  # the first block is done
                    engine.multiply = hold_back
                return
            begin_block, engine.square = held.pop(), square
            for _ in range(times):
                begin_block()
                square(r, count)

        engine.square = squaring
        return engine

    result = run_in_memory(folder, P, miscounting)
    assert (result.res2048, result.errors) == (oracle.fermat(P), 1)
