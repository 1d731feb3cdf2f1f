"""Tests faults that last until the engine is replaced, like a flipped bit in a table.

Such a fault can change both sides of a check in the same way. Each one is started at many different steps of a task."""

import hashlib
from pathlib import Path

import pytest
from gmpy2 import mpz

from owl.gimps.assignments import CertAssignment, PrpAssignment
from owl.gimps.savefiles import Savefiles
from owl.stop import Stop
from owl.storage.series import Series
from owl.tasks.cert.run import run_cert
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import open_engine
from owl.tasks.pm1.powering import Powering
from owl.tasks.pm1.stage1 import Stage1
from owl.tasks.pm1.state import State, savefiles
from owl.tasks.proof.verifier import verify_proof
from owl.tasks.prp import run as prp
from tests import oracle
from tests.faults import FaultyDevice
from tests.tasks.pm1.kit import stage_1
from tests.tasks.proof.kit import true_proof

P = 101
M = 2**P - 1
START = pow(7, 1000, M) | 1 << 9
STARTS = 40  # for each fault and task, at most

FAULTS = {
    "all products alike": {"square": lambda value: 12345, "multiply": lambda value: 12345},
    "squares alike, and products": {"square": lambda value: 12345, "multiply": lambda value: 54321},
    **{
        f"{name} in {' and '.join(operations)}": dict.fromkeys(operations, damage)
        for name, damage in {
            "sign": lambda value: -value,
            "scale": lambda value: 2 * value,
            "stuck bit": lambda value: value & ~(1 << 9),
        }.items()
        for operations in (["read"], ["write"], ["copy"], ["square"], ["multiply"], ["square", "multiply"])
    },
}


@pytest.fixture(autouse=True)
def saved(folder, monkeypatch):
    """Collect the states that tasks save, without writing them, and turn off the confirmation by gmpy2."""
    states = []
    monkeypatch.setattr(prp, "CONFIRM_LIMIT", 0)
    monkeypatch.setattr(schedule, "measure_iteration_time", lambda *arguments: 1e-6)
    monkeypatch.setattr(Checkpointer, "save", lambda checkpointer, state, k: states.append(state))
    monkeypatch.setattr(Series, "newest_first", lambda series: [])
    return states


def ignore(event):
    pass


def assert_true_chain(states, base):
    for state in states:
        assert state.check == pow(base, sum(2**k for k in range(0, state.k, state.block)), M)
        assert state.res64 == pow(base, 2**state.k, M) % 2**64


def a_test(device, saved):
    result = prp.run_prp(PrpAssignment(P), prp.PrpOptions(None, 10, 30), device, Savefiles(Path(), P), ignore, Stop())
    assert result.res2048 == oracle.fermat(P)
    assert_true_chain(saved, 3)


def a_cert(device, saved):
    (start := Path("start")).write_bytes(START.to_bytes(13, "little"))
    result = run_cert(CertAssignment(P, None, 30), start, schedule.Options(None, 10), device, Path(), ignore, Stop())
    assert result.sha3 == hashlib.sha3_256(pow(START, 2**30, M).to_bytes(13, "little")).digest()[::-1].hex()
    assert_true_chain(saved, START)


def a_verification(device, saved):
    (path := Path("proof")).write_bytes(true_proof(P, 1))
    events = []
    verify_proof(path, device, events.append, Stop())
    assert f"res64 {oracle.hex64(oracle.fermat(P))}," in events[-1].text


def a_stage_1(device, saved, start=None):
    checkpointer, recovery = (
        Checkpointer(savefiles(Path(), 1277), ignore, Stop()),
        open_engine(1277, device, Powering, ignore),
    )
    assert Stage1(recovery, checkpointer, 1e-6, None).run(start, 25).x == stage_1(1277, 25)


def an_extension(device, saved):
    a_stage_1(device, saved, State(10, 0, mpz(stage_1(1277, 10))))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("task", [a_test, a_cert, a_verification, a_stage_1, an_extension])
def test_nothing_wrong_is_saved_or_reported(saved, task, fault):
    def from_step(first):
        def spoil(device, operation, value):
            damage = FAULTS[fault].get(operation)
            return damage(value) if damage and device.steps >= first and len(device.engines) == 1 else None

        return FaultyDevice(spoil)

    task(healthy := FaultyDevice(), saved)
    for first in range(1, healthy.steps + 1, 1 + healthy.steps // STARTS):
        saved.clear()
        task(from_step(first), saved)
