"""Several workers, each a process."""

import os
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from tests import oracle, signals
from tests.conftest import assert_refused, finish, read_until, results, wait_until
from tests.runner.kit import WORK, assert_each_once, mixed_tasks
from tests.runner.workers.kit import install_fault, is_gone

SLOW = "time.sleep(0.01)"
SIGNAL_AT_THE_START = """
import os, sys
if "--multiprocessing-fork" in sys.orig_argv:
    from tests import signals
    signals.send(os.getpid(), "{name}")
"""


@pytest.fixture
def two_workers(spawn, tmp_path_factory, monkeypatch):
    def start(fault, *words, **options):
        install_fault(fault, tmp_path_factory.mktemp("site"), monkeypatch)
        return spawn("-workers", 2, *words, **options)

    return start


def test_four_workers_and_100_mixed_tasks(spawn):
    lines, expected = mixed_tasks(100)
    WORK.write_text(f"ECM2=1,2,1277,-1\n{lines}")
    ran = finish(spawn("-workers", 4))
    assert (ran.status, ran.err) == (0, "")
    assert_each_once(results(), expected)
    assert {*re.findall(r" \[(\d)\] ", ran.out)} == {*"0123"}
    assert (ran.out.count("Skipping"), ran.out.count("not written twice")) == (1, 0)
    assert (WORK.read_text(), Path("gpuowl.log").read_text()) == ("ECM2=1,2,1277,-1\n", ran.out)


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("raise DeviceError('it errs')", "it errs"),
        ("raise DeviceHangError('it hangs')", "it hangs"),
        ("os.kill(os.getpid(), 9)", "ended with status 9" if signals.IS_WINDOWS else "ended by signal 9"),
    ],
    ids=["errs", "hangs", "crashes"],
)
def test_the_task_of_a_failing_worker_goes_to_another(two_workers, fault, phrase):
    WORK.write_text("101\n103\n109\n")
    assert_refused(finish(two_workers(f"if worker == 0: {fault}")), "worker 0 has failed", phrase)
    found = {result["exponent"]: result["res64"] for result in results()}
    assert found == {p: oracle.hex64(oracle.fermat(p)) for p in (101, 103, 109)}


def test_a_worker_that_stands_still_is_given_up(two_workers):
    stalls = """
from owl.display.board import Board
Board.is_stalled = lambda board, job: job == 0 and os.path.exists("results.txt")
"""
    WORK.write_text("101\n103\n")
    assert_refused(finish(two_workers("if worker == 0: time.sleep(999)", before=stalls)), "worker 0", "no progress")
    assert [result["exponent"] for result in results()] == [103, 101]


def test_a_task_too_large_for_one_worker_is_no_failure(two_workers):
    WORK.write_text("101\n103\n")
    ran = finish(two_workers("if (worker, engine.exponent) == (0, 101): raise OutOfMemoryError('too large')"))
    assert (ran.status, len(results())) == (0, 2)


def test_a_file_that_a_task_may_not_use_costs_no_worker(two_workers):
    WORK.write_text("101\n103\n109\n")
    ran = finish(two_workers("if engine.exponent == 101: raise PermissionError(13, 'Permission denied', '101')"))
    assert_refused(ran, "PRP 101 is left in the queue: cannot use 101: Permission denied")
    assert (len(results()), WORK.read_text()) == (2, "101\n")


@pytest.mark.parametrize("send", [signals.send, signals.send_to_all], ids=["to owl", "to all its processes"])
def test_each_worker_has_its_own_files_and_saves_on_a_signal(two_workers, send):
    exponents = 9973, 9967
    for worker, p in enumerate(exponents):
        Path(f"worktodo-{worker}.txt").write_text(f"{p}\n")
    process = two_workers(SLOW, "-block", 10)
    wait_until(lambda: all(list(Path().glob(f"{p}/*.prp")) for p in exponents))
    send(process.pid, "SIGINT" if send is signals.send_to_all else "SIGTERM")
    ran = finish(process)
    assert (ran.status, ran.err) == (0, "")
    for worker, p in enumerate(exponents):
        assert f"[{worker}] {p} stops after a check and a save" in Path(f"gpuowl-{worker}.log").read_text()
        assert oracle.is_true_savefile(max(Path(str(p)).iterdir()), p)


@pytest.mark.parametrize(("name", "finished"), [("SIGINT", 2), ("SIGTERM", 0), ("SIGHUP", 0)])
def test_a_signal_that_finds_a_worker_still_starting_is_no_failure(
    spawn, tmp_path_factory, monkeypatch, name, finished
):
    WORK.write_text("101\n103\n")
    ((site := tmp_path_factory.mktemp("site")) / "sitecustomize.py").write_text(SIGNAL_AT_THE_START.format(name=name))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(Path(signals.__file__).parents[1])]), os.pathsep)
    ran = finish(spawn("-workers", 2, before=signals.HEEDS_HANGUP))
    assert (ran.status, ran.err, len(results())) == (0, "", finished)


def test_a_worker_that_dies_while_it_starts_is_missed(spawn):
    WORK.write_text("101\n103\n")
    stillborn = """
from multiprocessing.context import SpawnProcess
start = SpawnProcess.start
SpawnProcess.start = lambda process: start(process) or process.name.endswith("1") and os.kill(process.pid, 9)
"""
    assert_refused(finish(spawn("-workers", 2, before=stillborn)), "worker 0 has failed", "its process ended")
    assert len(results()) == 2


@pytest.mark.parametrize("status", [signals.ENDED_BY_CTRL_C, signals.KILLED], ids=["Ctrl-C twice", "killed"])
def test_workers_die_with_an_owl_that_quits_at_once(two_workers, status):
    WORK.write_text("9973\n")
    process = two_workers("time.sleep(999)", stderr=subprocess.DEVNULL)
    read_until(process, "9973 is too small")
    children = psutil.Process(process.pid).children()
    end = process.kill if status == signals.KILLED else lambda: signals.send(process.pid, "SIGINT")
    wait_until(lambda: process.poll() is not None or end())
    assert process.returncode == status
    assert len(children) >= 2
    wait_until(lambda: all(map(is_gone, children)))


def test_a_worker_for_each_device(spawn):
    from owl.gpu.opencl.devices import list_devices

    if any(device.is_gpu or "Portable" not in device.driver for device in list_devices()):
        pytest.skip("PoCL alone can be made to show two devices")
    WORK.write_text("101\n103\n")
    two = os.environ | {"POCL_DEVICES": "pthread pthread"}
    ran = finish(spawn("-device", "1,0", env=two))
    assert (ran.status, len(results())) == (0, 2)
    assert {*re.findall(r"\[(\d)\] Device (\d)", ran.out)} == {("0", "1"), ("1", "0")}
    assert_refused(finish(spawn("-device", "0,2", env=two)), "no device 2")
