import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from owl.storage import signatures
from tests.conftest import read_until, wait_until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture
def other_owl():
    """Yields a running Python process and its signature."""
    code = "from owl.storage.signatures import signature; print(signature(), end='', flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process, process.stdout.readline().decode()
        process.kill()


def step_the_clock(monkeypatch, seconds):
    """Linux then reports a later boot time, from which psutil derives every start time."""
    create_time = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + seconds)


def signature_of_version_0_1(pid):
    return f"owl host={socket.gethostname()} pid={pid} started={psutil.Process(pid).create_time():.0f}\n"


@on_linux
@pytest.mark.parametrize("seconds", [0, 3, -3600, 10**9])
def test_an_owl_is_alive_until_it_is_killed_whatever_the_clock_does(other_owl, monkeypatch, seconds):
    process, signed = other_owl
    step_the_clock(monkeypatch, seconds)
    assert signatures.is_alive(signed) is True
    assert signatures.is_alive(signatures.signature()) is True
    process.kill()
    process.wait()
    assert signatures.is_alive(signed) is False


@on_linux
@pytest.mark.parametrize(
    ("pattern", "other", "expected"),
    [
        (r"started=\d+", "started=1", False),
        (r"boot=[^/]+", "boot=0-0", False),
        (r"/\d+", "/1", None),
        (r"host=\S+", "host=elsewhere", None),
    ],
    ids=["the ID was reused", "an earlier boot", "another container", "another host"],
)
def test_a_process_with_the_same_id_is_not_taken_for_the_owner(other_owl, pattern, other, expected):
    assert signatures.is_alive(re.sub(pattern, other, other_owl[1])) is expected


@on_linux
def test_a_signature_of_version_0_1_is_understood(other_owl, monkeypatch):
    process, _ = other_owl
    signed = signature_of_version_0_1(process.pid)
    assert signatures.is_alive(signed) is True
    step_the_clock(monkeypatch, 3600)
    assert signatures.is_alive(signed) is None
    process.kill()
    process.wait()
    assert signatures.is_alive(signed) is False


@on_linux
def test_a_signature_of_version_0_1_is_dead_if_another_program_has_its_id():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert signatures.is_alive(f"owl host={socket.gethostname()} pid={process.pid} started=1\n") is False


@on_linux
def test_status_sees_a_running_owl_after_a_step_of_the_clock(owl, spawn, monkeypatch):
    Path("worktodo.txt").write_text("101\n")
    read_until(spawn("-wait"), "Waiting for work")
    wait_until(Path("owl-status.json").exists)
    step_the_clock(monkeypatch, 3600)
    assert "An owl is working" in owl("-status").out
