import json
import sys
import threading

import pytest

from owl.gpu.opencl import build, builders, cache
from owl.gpu.opencl.build import Source, build_ahead, build_files
from owl.gpu.opencl.devices import Device
from tests.conftest import wait_until
from tests.gpu.kit import device

# It notes each request, and answers when the file "go" exists. It crashes on program 9.
STAND_IN = """
import os, sys, time
print("a driver's chatter\\nready", flush=True)
for request in sys.stdin:
    with open("requests", "a") as file: file.write(request)
    while not os.path.exists("go"): time.sleep(0.005)
    if "-DNUMBER=9" in request: os._exit(1)
    print("ready", flush=True)
"""


def program(number):
    """Return a small program that no other test has built."""
    return Source(("common/probe",), {"LOCAL_BYTES": 8, "NUMBER": number})


def pool():
    return builders._pools[device()]


@pytest.fixture(autouse=True)
def _one_builder(monkeypatch, folder):
    """The device passes for a card with one builder and an empty cache."""
    monkeypatch.setattr(Device, "is_card", True)
    monkeypatch.setattr(builders, "MAX_BUILDERS", 1)
    monkeypatch.setattr(builders, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr(builders, "_pools", {})
    monkeypatch.setattr(cache, "FOLDER", folder / "cache")
    monkeypatch.setattr(build, "_compile", build._compile.__wrapped__)
    yield
    (folder / "go").touch()
    wait_until(lambda: not any(each.builders for each in builders._pools.values()))


@pytest.fixture
def asked(monkeypatch, folder):
    """Builders are stand-ins. This returns the numbers of the programs that they have been asked for."""
    popen = builders.subprocess.Popen

    def stand_in(command, **options):
        return popen([sys.executable, "-IS", "-c", STAND_IN] if builders.__name__ in command else command, **options)

    def numbers():
        lines = (folder / "requests").read_text("utf-8").split("\n")[:-1]
        return [int(json.loads(line)[1][-1].removeprefix("-DNUMBER=")) for line in lines]

    monkeypatch.setattr(builders.subprocess, "Popen", stand_in)
    (folder / "requests").touch()
    return numbers


def test_a_builder_fills_the_driver_s_cache_past_a_broken_program_wherever_owl_works(monkeypatch, folder):
    if "PoCL" not in device().handle.platform.version:
        pytest.skip("it looks into PoCL's cache")
    (folder / "json.py").write_text("raise SystemExit", "utf-8")
    monkeypatch.setenv("POCL_CACHE_DIR", str(folder / "driver"))
    builders.start(device(), "#error no good", [])
    build_ahead(device(), [program(0)])
    wait_until(lambda: not pool().builders)
    assert list((folder / "driver").rglob("program.bc"))


def test_a_program_is_asked_for_once_and_not_at_all_if_it_has_been_built(asked, folder):
    (folder / "go").touch()
    build_files(device(), *program(1))
    build_ahead(device(), [program(1), program(2), program(2), program(3)])
    assert len(pool().builders) == 1
    wait_until(lambda: not pool().builders)
    assert asked() == [2, 3]


def test_a_program_that_is_needed_waits_only_for_its_own_builder(asked, folder):
    build_files(device(), *program(1))
    for path in (cache.FOLDER / "kernels").iterdir():  # only the driver has it now, so building it takes no time
        path.unlink()
    build_ahead(device(), [program(1), program(2)])
    wait_until(asked)
    assert build_files(device(), *program(2)).kernel_names
    needs_it = threading.Thread(target=build_files, args=(device(), *program(1)))
    needs_it.start()
    needs_it.join(0.2)
    assert needs_it.is_alive()
    (folder / "go").touch()
    needs_it.join()
    wait_until(lambda: not pool().builders)
    assert asked() == [1]


def test_a_timing_waits_for_a_builder_to_start_but_not_for_its_build(asked):
    build_ahead(device(), [program(1)])
    builders.wait_until_started()
    assert [each.is_set() for each in pool().builders] == [True]
    assert not any(each.done() for each in pool().builds.values())


def test_a_builder_that_crashes_costs_nothing(asked, folder):
    (folder / "go").touch()
    build_ahead(device(), [program(9), program(2)])
    wait_until(lambda: not pool().builders)
    assert all(build_files(device(), *program(number)).kernel_names for number in (9, 2))
    assert asked() == [9]


def test_a_builder_that_cannot_start_costs_nothing(monkeypatch, folder):
    monkeypatch.setattr(sys, "executable", str(folder / "missing"))
    build_ahead(device(), [program(1)])
    builders.wait_until_started()
    assert build_files(device(), *program(1)).kernel_names


def test_a_cpu_has_no_builders(monkeypatch):
    monkeypatch.setattr(Device, "is_card", False)
    build_ahead(device(), [program(1)])
    assert builders._pools == {}
