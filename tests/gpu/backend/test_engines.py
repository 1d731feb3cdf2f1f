"""The command with the real kernels, on whatever OpenCL device there is."""

import hashlib
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from gmpy2 import mpz, powmod

from owl.errors import DeviceError
from owl.gpu.backend import engine_factory
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.opencl import devices, pci
from owl.tasks import pm1
from tests import oracle, signals
from tests.conftest import assert_refused, finish, read_until, results
from tests.faults import FaultyDevice
from tests.gpu.fft.test_engine import extreme_values
from tests.runner.kit import write_start
from tests.tasks.pm1.kit import stage_1
from tests.tasks.proof.kit import to_bytes

WORK = Path("worktodo.txt")


def test_a_queue_of_composites_and_a_prime(spawn):
    WORK.write_text("10007\n11213\n12007\n")
    run = finish(spawn())
    assert run.status == 0
    assert [(result["exponent"], result["status"]) for result in results()] == [
        (10007, "C"),
        (11213, "P"),
        (12007, "C"),
    ]
    assert results()[0]["res64"] == "81fda3e5f3d030ef"  # as Prime95 gives it
    assert all(result["fft-length"] > 0 and result["errors"] == {"gerbicz": 0} for result in results())
    assert run.out.count("gmpy2 computed the same") == 3
    assert ("Running on the CPU" in run.out) == (not devices.choose_device(None).is_gpu)


def test_a_known_prime_keeps_its_savefiles(spawn):
    assert finish(spawn("-prp", 11213, "-cleanup")).status == 0
    assert [result["status"] for result in results()] == ["P"]
    assert list(Path("11213").glob("11213-000011???.prp"))


@pytest.mark.parametrize("p", [45497, 47017], ids=["a little", "far"])
def test_an_fft_forced_too_small_moves_up(spawn, p):
    run = finish(spawn("-prp", p, "-fft", "2K", "-iters", 1234))
    assert re.search("mov(es|ing) up", run.out)
    assert f"iteration 1234, res64 {oracle.hex64(oracle.x(p, 1234))}" in run.out


def test_so_does_each_other_kind_of_work(owl):
    p = 45497
    sha3 = write_start(p)
    WORK.write_text(f"Cert=1,2,{p},-1,50\nPminus1=1,2,{p},-1,30,30\n")
    assert len(re.findall("mov(es|ing) up", owl("-fft", "2K").out)) == 2
    assert results()[0]["sha3-hash"] == sha3
    assert pm1.savefiles(Path(str(p)), p).newest().x == stage_1(p, 30)

    s = mpz(4)
    for _ in range(200):
        s = (s * s - 2) % oracle.modulus(p)
    run = owl("-ll", p, "-fft", "2K", "-iters", 200)
    assert re.search(f"mov(es|ing) up.*iteration 200, res64 {oracle.hex64(s)}", run.out, re.DOTALL)

    banks = engine_factory.GpuEngineFactory(devices.choose_device(None), parse_fft("2K")).banks
    assert all(banks.offer(p, degree).words > 2048 for degree in (0, 7))


def test_worst_case_words_are_redone_on_a_larger_transform(owl):
    """A Cert is the one task that starts from words of another's choosing."""
    p = 43997
    start = extreme_values(p, 2048)["all digits least"]
    Path(f"M{p}.cert").write_bytes(to_bytes(p, start))
    WORK.write_text(f"Cert=1,2,{p},-1,50\n")
    assert re.search("FFT: 2K.*round-off reached.*FFT: [34]K", owl("-fft", "fp64").out, re.DOTALL)
    final = to_bytes(p, powmod(start, 2**50, oracle.modulus(p)))
    assert results()[0]["sha3-hash"] == hashlib.sha3_256(final).digest()[::-1].hex()


def test_ctrl_c_saves_with_the_driver_loaded(spawn):
    process = spawn("-prp", 23209)
    read_until(process, "23209 OK")
    signals.send(process.pid, "SIGINT")
    run = finish(process)
    assert (run.status, run.err) == (0, "")
    assert "Stopped" in run.out
    assert oracle.is_true_savefile(max(Path("23209").iterdir()), 23209)


def test_help_lists_the_flags_and_the_devices(owl, folder):
    run = owl("-h")
    flags = (
        "-prp -iters -block -log -fft -carry -device -d -user -cpu -dir -results -cleanup -wait -nospin -yield -version"
    )
    flags += " -use -time -tune -bench -json -selftest -status -pool -ll -verify -proof -tmpDir -workers -maxAlloc"
    flags += " -pm1 -B1 -B2 -rB2 -stage2 -tf -bits -k -afterFactor"
    assert set(flags.split()) <= set(re.findall(r"-\w+", run.out))
    assert f"0: {devices.list_devices()[0].description}" in run.out
    assert (run.status, list(folder.iterdir())) == (0, [])


def test_the_flags_reach_the_device(owl, monkeypatch):
    asked = []
    gpu = SimpleNamespace(
        number=3, name="Fast One", is_gpu=True, memory=SimpleNamespace(limit=lambda *cap: asked.append(cap))
    )
    monkeypatch.setattr(devices, "choose_device", lambda number: asked.append(number) or gpu)
    monkeypatch.setattr(pci, "address_of", lambda device: None)
    factory = FaultyDevice()
    factory.device, factory.has_stalled = gpu, False
    monkeypatch.setattr(engine_factory, "GpuEngineFactory", lambda *choices: asked.append(choices[:3]) or factory)
    run = owl("-prp", 10007, "-iters", 0, "-d", 3, "-fft", "+1", "-carry", "long", "-maxAlloc", "1.5G")
    assert asked == [3, (3 * 2**29, 1), (gpu, parse_fft("+1"), "long")]
    assert "Device 3: Fast One" in run.out
    assert "CPU" not in run.out


@pytest.mark.parametrize(("flags", "phrase"), [(["-device", 99], "no device 99"), (["-fft", "huge"], "-fft huge")])
def test_a_wrong_device_or_fft_is_refused_at_once(owl, flags, phrase):
    assert_refused(owl("-prp", 101, *flags), phrase)


def test_without_a_device_only_small_exponents_run(owl, monkeypatch):
    monkeypatch.setattr(devices, "list_devices", list)
    WORK.write_text("101\n10007\n")
    assert_refused(owl(), "no OpenCL device", "install")
    assert (len(results()), WORK.read_text()) == (1, "10007\n")
    assert "None found" in owl("-h").out


def test_a_failed_build_loses_nothing(owl):
    def failing(exponent, above=0, features=None):
        raise DeviceError("the kernels do not build")

    WORK.write_text("10007\n")
    assert_refused(owl(device=failing), "do not build")
    assert WORK.read_text() == "10007\n"


def test_after_a_hang_the_driver_is_not_touched_again(spawn):
    hang = """
import atexit
from owl.errors import DeviceHangError
from owl.arithmetic.exact import ExactEngine
def hang(*arguments, **constants):
    raise DeviceHangError("the device has not answered")
ExactEngine.square = hang
atexit.register(print, "touched")
"""
    run = finish(spawn("-prp", 101, before=hang))
    assert_refused(run, "has not answered")
    assert "touched" not in run.out
    assert "has not answered" in Path("gpuowl.log").read_text()


def test_a_missing_opencl_library_is_named_in_one_line(spawn):
    run = finish(spawn("-prp", 10007, before="sys.modules['pyopencl'] = None"))
    assert_refused(run, "cannot load OpenCL", "driver")


def test_the_cpu_extra_needs_no_c_tools(spawn, tmp_path):
    pytest.importorskip("pocl_binary_distribution")
    cpus = [device.number for device in devices.list_devices() if not device.is_gpu]
    bare = os.environ | {"PATH": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path / "cold")}
    run = finish(spawn("-device", cpus[0], "-prp", 10007, "-iters", 30, env=bare))
    assert run.status == 0, run.err
    assert f"res64 {pow(3, 2**30, 2**10007 - 1) % 2**64:016x}" in run.out
