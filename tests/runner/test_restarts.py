"""A single worker survives a reset of its driver. `-device 0` has it open a device, though its tasks are tiny."""

import re
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from owl.gpu.backend.engines import Engines
from owl.gpu.backend.known_device import KnownDevice
from owl.runner import restarts
from owl.runner.restarts import DELAYS, FORGIVEN_SECONDS, UNPROVEN_RESTARTS, Restarts
from owl.settings import Settings
from owl.stop import Stop
from tests import cards, oracle
from tests.conftest import assert_refused, finish, read_until, results, wait_until
from tests.runner.kit import WORK
from tests.runner.workers.kit import install_fault, is_gone

# The runner alone runs this: it restarts at once, and takes a file `stalled` for an hour without progress.
IMPATIENT = """
from owl.runner import dispatcher, restarts
from owl.runner.workers import manager
from owl.display.board import Board
manager.needs_process = lambda settings: True
restarts.DELAYS, dispatcher.WAIT_SECONDS = (0.01,) * 4, 0.05
Board.is_stalled = lambda board, job: os.path.exists("stalled") and not os.remove("stalled")
"""
# The first four processes each meet another fault, after some saves of their own.
FAULTS = """engine.calls = getattr(engine, "calls", 0) + 1
    if engine.calls == 30 and worker < 4:
        if worker == 0: raise DeviceError("the OpenCL driver reports: OUT_OF_RESOURCES")
        if worker == 1: raise DeviceHangError("it has not answered")
        if worker == 2: os._exit(9)
        open("stalled", "w").close(); time.sleep(999)"""


@pytest.fixture
def faulty(spawn, tmp_path_factory, monkeypatch):
    def start(fault, *words, before=""):
        install_fault(fault, tmp_path_factory.mktemp("site"), monkeypatch)
        WORK.write_text("1277\n")
        return spawn("-device", 0, "-block", 20, "-log", 20, *words, before=IMPATIENT + before)

    return start


def test_an_error_a_hang_a_crash_and_a_blocked_call_each_resume_from_the_last_check(faulty):
    ran = finish(faulty(FAULTS))
    assert (ran.status, ran.err, [r["res64"] for r in results()]) == (0, "", [oracle.hex64(oracle.fermat(1277))])
    causes = ["OUT_OF_RESOURCES", "not answered", "ended with status 9", "no progress for an hour"]
    lives = re.split(r".*has failed.*\n", ran.out)
    for number, (cause, before, after) in enumerate(zip(causes, lives, lives[1:], strict=False), 1):
        assert re.search(rf"{cause}; it resumes in a new process .* \(try {number} of 4\)", ran.out)
        assert re.search(r"OK +(\d+) loaded", after)[1] == re.findall(r"OK +(\d+) .*%", before)[-1]


def test_a_device_that_never_works_is_given_up(faulty):
    ran = finish(faulty("raise DeviceError('it errs')", "-wait"))
    assert_refused(ran, "it errs")
    assert (ran.out.count("resumes in a new process"), WORK.read_text()) == (UNPROVEN_RESTARTS, "1277\n")


def test_iters_is_not_resumed_as_it_would_count_anew(faulty):
    ran = finish(faulty(FAULTS, "-iters", 1000))
    assert_refused(ran, "OUT_OF_RESOURCES")
    assert "resumes" not in ran.out


def test_a_single_worker_dies_with_its_owl_and_leaves_the_folder_free(faulty, owl):
    process = faulty("time.sleep(999)")
    read_until(process, "1277 is too small")
    children = psutil.Process(process.pid).children()
    if sys.platform == "linux":  # it is forked, for a quick start
        assert [child.cmdline() for child in children] == [process.args]
    process.kill()
    process.wait()
    assert owl("-prp", 101).status == 0
    assert children
    wait_until(lambda: all(map(is_gone, children)))


def test_a_wrong_device_is_refused_before_any_task_is_begun(spawn):
    WORK.write_text("1277\n")
    assert_refused(finish(spawn("-device", 99)), "no device 99")
    assert not Path("owl-records").exists()


def test_the_waits_grow_and_end(monkeypatch):
    clock, worker = SimpleNamespace(monotonic=time.monotonic), Restarts()
    monkeypatch.setattr(restarts, "time", clock)
    assert [worker.schedule(60) for _ in range(len(DELAYS) + 1)] == [*DELAYS, None]
    assert worker.is_waiting
    clock.monotonic = lambda: time.monotonic() + DELAYS[-1]
    assert not worker.is_waiting


def test_a_device_that_seems_to_lack_a_feature_is_tried_again_only_if_it_has_worked():
    assert Restarts().schedule(0, is_unsuited=True) is None
    worker = Restarts()
    assert [worker.schedule(60), worker.schedule(0, is_unsuited=True)] == [*DELAYS[:2]]


def test_failures_do_not_add_up_over_months_of_good_work():
    worker = Restarts()
    for _ in range(100):
        assert [worker.schedule(FORGIVEN_SECONDS), worker.schedule(0), worker.schedule(0)] == [*DELAYS[:3]]


def test_a_worker_that_waits_for_the_disk_is_not_taken_for_hung(faulty):
    waits_once = """if not os.path.exists("waited"):
        from owl.throttle import THROTTLE
        open("waited", "w").close(); THROTTLE.stop.within.sleep(0.3)  # the job's flag
        open("stalled", "w").close(); THROTTLE.stop.within.sleep(0.3)"""
    ran = finish(faulty(waits_once))
    assert (ran.status, "has failed" in ran.out, len(results())) == (0, False, 1)


def test_a_lost_device_that_says_it_is_full_gets_a_new_process(faulty):
    is_lost = """if worker == 0:
        import pyopencl as cl
        def refuse(*arguments): raise cl.RuntimeError("clCreateBuffer failed: OUT_OF_RESOURCES")
        cl.Buffer = refuse
        raise OutOfMemoryError("full")"""
    ran = finish(faulty(is_lost))
    assert (ran.status, "no memory at all" in ran.out, len(results())) == (0, True, 1)


def test_a_new_process_remembers_a_stall_of_the_short_carry(card, monkeypatch):
    monkeypatch.setattr(KnownDevice, "present_number", lambda known: 0)
    learnt = []
    first = Engines(Settings(), Stop(), None, learnt.append)
    engine = first(cards.P)
    assert engine.plan.variant.fused_carry
    engine.passes.on_stall()
    first.report_stall()
    assert not Engines(Settings(), Stop(), learnt[-1])(cards.P).plan.variant.fused_carry
