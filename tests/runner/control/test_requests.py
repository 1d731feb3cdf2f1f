"""-pause, -resume, -stop and -finish. The working owl is a process, and the commands run in this one."""

import errno
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from owl.cli import requests
from owl.hours import Hours
from owl.runner.control import files
from owl.runner.control.requests import Requests
from owl.settings import REQUESTS, Settings
from owl.stop import Stop
from owl.storage import durable
from tests import oracle
from tests.conftest import assert_refused, finish, read_until, results, wait_until
from tests.runner.kit import WORK
from tests.runner.workers.kit import install_fault, is_gone

SAMPLE = Path(__file__).parents[2] / "data/control/format-1.json"
# Each worker starts a helper, as it does to build kernels ahead, and notes both processes.
SLOW = """if not (os.path.exists("go") or os.path.exists(f"{os.getpid()}.pid")):
        import subprocess, sys
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        helper = subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(99)"], **quiet)
        for pid in os.getpid(), helper.pid: open(f"{pid}.pid", "w").close()
    os.path.exists("go") or time.sleep(0.02)"""


@pytest.fixture
def working(spawn, tmp_path_factory, monkeypatch):
    """Starts an owl whose tests are slow until there is a file `go`, and returns it with its workers' processes."""

    def start(workers, *words):
        install_fault(SLOW, tmp_path_factory.mktemp("site"), monkeypatch)
        WORK.write_text("9973\n9967\n9949\n")
        process = spawn("-workers", workers, "-block", 10, "-wait", *words)
        wait_until(lambda: len({path.parent for path in Path().glob("99*/*.prp")}) == workers)
        return process, [psutil.Process(int(path.stem)) for path in Path().glob("*.pid")]

    return start


@pytest.mark.parametrize("workers", [1, 2])
def test_a_pause_ends_the_workers_and_finish_completes_their_tasks(working, owl, workers):
    process, computing = working(workers)
    assert "owl is paused until owl -resume" in owl("-pause").out
    assert ([*map(is_gone, computing)], process.poll()) == ([True] * 2 * workers, None)
    assert "paused" in owl("-pause").out
    assert "exits after the tasks under way" in owl("-finish").out
    assert "until owl -resume, and exits after the tasks under way" in owl("-status").out
    Path("go").touch()
    assert owl("-resume").status == 0
    ran, exponents = finish(process), [9973, 9967][:workers]
    assert (ran.status, ran.err, ran.out.count("loaded"), ran.out.count("Ctrl-C")) == (0, "", workers, 0)
    assert {r["exponent"]: r["res64"] for r in results()} == {p: oracle.hex64(oracle.fermat(p)) for p in exponents}
    assert len(WORK.read_text().split()) == 3 - workers
    assert [*Path().glob("owl-control*"), *Path().glob("*.request*")] == []


def test_stop_returns_once_owl_has_saved_and_exited(working, owl, folder):
    process, computing = working(1)
    Path("config.txt").write_text("-nonsense")
    os.chdir("..")
    assert "owl has stopped" in owl("-stop", "-dir", folder).out
    assert process.poll() == 0
    wait_until(lambda: all(map(is_gone, computing)))
    assert oracle.is_true_savefile(max(Path("9973").glob("*.prp")), 9973)


def test_what_a_killed_owl_leaves_deceives_nobody(spawn, owl):
    process = spawn("-wait")
    read_until(process, "Waiting for work")
    owner = files.load().owner
    process.kill()
    process.wait()
    for request in REQUESTS:
        assert_refused(owl(f"-{request}"), "no owl is working in")
        assert not files.request_file(request).exists()
        files.request_file(request).write_bytes(owner.encode())

    later = Requests(Settings(), stop := Stop())
    later.poll()
    assert (stop.requested, later.reason_to_pause(), later.is_finishing()) == (False, None, False)
    assert [*Path().glob("*.request")] == []


def test_a_folder_without_an_owl_stays_empty(owl):
    assert_refused(owl("-pause"), "no owl is working in", "-dir")
    assert [*Path().iterdir()] == []


def test_a_request_that_is_not_answered_is_withdrawn(owl, monkeypatch):
    monkeypatch.setattr(requests, "ANSWER_SECONDS", 0.01)
    shutil.copy(SAMPLE, files.STATE_FILE)
    assert_refused(owl("-stop"), "has not answered")
    assert [*Path().iterdir()] == [files.STATE_FILE]


def test_a_request_that_finds_no_room_names_the_folder(owl, folder, monkeypatch):
    shutil.copy(SAMPLE, files.STATE_FILE)
    monkeypatch.setattr(durable, "write", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    assert_refused(owl("-stop"), f"-stop needs to write a small file in {folder}: No space left")
    assert [*Path().iterdir()] == [files.STATE_FILE]


def test_a_run_of_iters_does_not_pause(owl):
    Requests(Settings(iters=100), Stop()).poll()
    assert_refused(owl("-pause"), "-iters")


@pytest.mark.parametrize("words", [("-pause", "-stop"), ("-resume", "-throttle", 50), ("-finish", "-prp", 101)])
def test_a_request_takes_no_other_flag(owl, words):
    assert_refused(owl(*words), "no flag but -dir")


def test_format_1_opens_and_a_damaged_file_is_no_owl(folder):
    shutil.copy(SAMPLE, files.STATE_FILE)
    owner = "owl host=elsewhere pid=12 started=34\n"
    assert files.load() == files.State(Hours(22 * 60, 31 * 60), 60, True, True, "until owl -resume", False, owner)
    for damaged in "", "[]", "null", SAMPLE.read_text()[:50], SAMPLE.read_text().replace("60", "1e999"):
        files.STATE_FILE.write_text(damaged)
        assert files.load() is None
