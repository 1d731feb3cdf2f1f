import os
import threading

import pytest

from owl.gpu.opencl import build, builders, cache
from owl.gpu.opencl.build import Source, build_ahead, build_files
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import source
from tests.gpu.kit import device

FILES = ("common/probe",)


def program(number):
    """Return a small program that no other test, and no earlier run, has built."""
    return Source(FILES, {"LOCAL_BYTES": 8, "NUMBER": number, "RUN": os.getpid()})


@pytest.fixture
def one_builder(monkeypatch, tmp_path):
    """The device passes for a card with one builder and an empty cache."""
    monkeypatch.setattr(Device, "is_card", True)
    monkeypatch.setattr(builders, "MAX_BUILDERS", 1)
    monkeypatch.setattr(builders, "_builds", {})
    monkeypatch.setattr(builders, "_jobs_of", builders.cache(builders._jobs_of.__wrapped__))
    monkeypatch.setattr(cache, "FOLDER", tmp_path / "owl")
    build._compile.cache_clear()


@pytest.fixture
def requests(one_builder, monkeypatch):
    """The builders only note what they are asked for, and each waits until `may_end` is set."""

    class Requests(list):
        has_begun, may_end = threading.Event(), threading.Event()

    def run_builder(request):
        asked.append(request)
        asked.has_begun.set()
        asked.may_end.wait()

    asked = Requests()
    monkeypatch.setattr(builders, "_run_builder", run_builder)
    yield asked
    asked.may_end.set()


def wait_for_builders():
    for future in builders._builds.values():
        future.result()


def test_a_builder_fills_the_driver_s_cache_wherever_owl_works(one_builder, monkeypatch, folder):
    (folder / "json.py").write_text("raise SystemExit")
    monkeypatch.setenv("POCL_CACHE_DIR", str(folder / "driver"))
    build_ahead(device(), [program(0)])
    wait_for_builders()
    assert list((folder / "driver").rglob("program.bc"))


def test_a_program_is_asked_for_once_and_not_at_all_if_it_has_been_built(requests):
    requests.may_end.set()
    build_files(device(), *program(1))
    build_ahead(device(), [program(1), program(2), program(2)])
    wait_for_builders()
    assert ["-DNUMBER=2" in request for request in requests] == [True]


def test_a_program_that_is_needed_waits_only_for_its_own_builder(requests):
    build_ahead(device(), [program(3), program(4)])
    requests.has_begun.wait()
    assert build_files(device(), *program(4)).kernel_names
    needs_it = threading.Thread(target=build_files, args=(device(), *program(3)))
    needs_it.start()
    needs_it.join(0.05)
    assert not cache.path_of(device(), source(*FILES), ["-cl-std=CL1.2", *build._options(program(3).defines)]).exists()
    requests.may_end.set()
    needs_it.join()
    assert len(requests) == 1


def test_a_builder_that_cannot_start_costs_nothing(one_builder, monkeypatch, tmp_path):
    monkeypatch.setattr(builders.sys, "executable", str(tmp_path / "missing"))
    build_ahead(device(), [program(5)])
    wait_for_builders()
    assert build_files(device(), *program(5)).kernel_names


def test_a_cpu_has_no_builders(requests, monkeypatch):
    monkeypatch.setattr(Device, "is_card", False)
    build_ahead(device(), [program(6)])
    assert builders._builds == {}
