import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import bs4.dammit  # noqa: F401 (owl imports it on first use, which each forked run would repeat)
import pytest

from owl.arithmetic.exact import ExactBankFactory
from owl.cli import main as cli
from owl.gpu.backend.engines import Engines
from owl.gpu.opencl.memory import Memory
from owl.runner.workers import manager
from owl.storage import sharedfile
from owl.tasks.tf import short
from tests.cards import Card

pytest.register_assert_rewrite("tests.campaign.kinds")

PATIENCE_SECONDS = 300
MEMORY_DISK = Path("/dev/shm")
ON_A_REAL_DISK = "test_campaign", "test_locks", "test_sharedfile"  # which reuses inodes, and takes time
IN_ONE_PROCESS = "from owl.runner.workers import manager\nmanager.needs_process = lambda settings: False\n"


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str


def pytest_configure():
    """Keep the work folders in memory, where a tiny task takes a tenth of the time that it takes on a disk."""
    has_room = sys.platform == "linux" and MEMORY_DISK.is_dir() and shutil.disk_usage(MEMORY_DISK).free > 2**32
    if has_room and not os.statvfs(MEMORY_DISK).f_flag & os.ST_NOEXEC:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY_DISK))


@pytest.fixture
def tmp_path(tmp_path, request):
    if request.path.stem in ON_A_REAL_DISK:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            yield Path(name).resolve()
    else:
        yield tmp_path


@pytest.fixture(autouse=True, scope="session")
def _quick_processes(tmp_path_factory):
    """The tests start hundreds of processes. None compiles owl again, or starts numpy's threads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        if sys.dont_write_bytecode:
            patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_real_tuning(tmp_path_factory):
    """Not even a fixture that outlives a test meets what the user's own owl has tuned."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OWL_TUNING_DIR", str(tmp_path_factory.mktemp("tuning")))
        yield


@pytest.fixture(autouse=True)
def _seeded_shifts():
    random.seed(1)


@pytest.fixture(autouse=True)
def _no_lasting_max_alloc():
    """The device outlives a command that runs in this process."""
    limited, limit = set(), Memory.limit
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Memory, "limit", lambda memory, *cap: limited.add(memory) or limit(memory, *cap))
        yield
    for memory in limited:
        memory.limit(None)


@pytest.fixture(autouse=True)
def _no_waiting_for_writers(monkeypatch):
    """In this process no program is in the middle of writing a work file, unless a test says so."""
    monkeypatch.setattr(sharedfile, "GRACE_SECONDS", 0)
    monkeypatch.setattr(sharedfile, "QUIET_SECONDS", 0)


@pytest.fixture(autouse=True)
def _single_worker_in_this_process(monkeypatch):
    """In a process of its own, it would not meet the test's stand-ins."""
    monkeypatch.setattr(manager, "needs_process", lambda settings: False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty work folder, made current."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def no_short_levels(monkeypatch):
    """Trial factoring searches each level by itself, and with checkpoints, as it does a long one."""
    monkeypatch.setattr(short, "SHORT_SECONDS", 0)


@pytest.fixture
def card(monkeypatch, tmp_path, caplog):
    caplog.set_level("INFO")
    return Card().plug_in(monkeypatch, tmp_path)


@pytest.fixture
def owl(folder, capsys, monkeypatch):
    """Runs the command in this process, on its own engines or on `device` and `pools`."""

    def run(*words, device=None, banks=None):
        with monkeypatch.context() as patch:
            if device:
                patch.setattr(Engines, "__call__", lambda engines, *arguments, **named: device(*arguments, **named))
            if device or banks:
                patch.setattr(Engines, "banks", lambda engines, exponent: banks or ExactBankFactory())
            status = cli.main([str(word) for word in words])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def spawn(folder):
    """Starts the command as a process, which first runs the Python code `before`. That keeps a single worker in it."""
    processes = []

    def start(*words, before="", **options):
        before = before and IN_ONE_PROCESS + before
        code = f"import os, sys\nfrom owl.cli import main as cli\n{before}\nsys.exit(cli.main())"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([sys.executable, "-c", code, *map(str, words)], **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def finish(process):
    out, err = process.communicate(timeout=PATIENCE_SECONDS)
    return Run(process.returncode, out, err)


def read_until(process, text):
    for line in process.stdout:
        if text in line:
            return line
    pytest.fail(f"owl ended without saying {text!r}: {process.stderr.read()}")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def results(path="results.txt"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()] if Path(path).exists() else []


def assert_refused(run, *phrases):
    assert run.status != 0
    assert len(run.err.splitlines()) == 1
    assert all(phrase in run.err for phrase in phrases), run.err
