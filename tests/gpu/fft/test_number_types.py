"""Each kind of work on each number type with a field, through the command."""

import json
import re
from itertools import count
from pathlib import Path

import pytest
from gmpy2 import prev_prime

from owl.errors import DeviceError
from owl.gpu.fft import sources
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.number_types import FP32_M31, M31_M61, NUMBER_TYPES
from owl.gpu.fft.shapes import usual_shapes
from owl.gpu.opencl import build
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import source
from owl.gpu.tuning import rates, timing
from tests import oracle
from tests.conftest import assert_refused, results
from tests.gpu.kit import device, skip_as_slow
from tests.runner.kit import WORK, write_start

pytestmark = pytest.mark.xdist_group("number types")

# 11213 is the least Mersenne prime that gets a transform. The rest share its builds.
PRIME, COMPOSITE = 11213, 10007
each_type = pytest.mark.parametrize("number_type", NUMBER_TYPES[1:], ids=lambda each: each.name)


def without_comments(text):
    return re.sub("//.*", "", text)


@pytest.fixture
def two_types_on_a_cpu(number_type):
    """Tasks treat all types alike, and test_engine.py has each type's operations and round-off."""
    if number_type not in (M31_M61, FP32_M31):
        skip_as_slow()


@each_type
def test_a_known_prime_by_prp_and_by_ll_with_a_proof_and_a_cert(owl, number_type):
    if number_type != FP32_M31:
        skip_as_slow()
    sha3 = write_start(PRIME)
    WORK.write_text(f"Cert=1,2,{PRIME},-1,50\n{PRIME}\nVerify=proof/{PRIME}-5.proof\nTest={PRIME}\n")
    run = owl("-fft", number_type.name, "-proof", 5)
    assert (run.status, WORK.read_text()) == (0, "")
    assert f"FFT: 2K {number_type.name}:128:1:8 ({number_type.label}, 5.48 bits a word)" in run.out
    assert "is a valid proof of power 5" in run.out
    assert " EE " not in run.out
    assert [result.get("status", result.get("sha3-hash")) for result in results()] == [sha3, "P", "P"]


@each_type
@pytest.mark.usefixtures("two_types_on_a_cpu")
@pytest.mark.parametrize("method", ["pairing", "polynomial"])
def test_both_stages_of_pm1(owl, number_type, method):
    assert f"by {method}" in owl(
        "-pm1", 14461, "-B1", 4, "-B2", 137, "-fft", number_type.name, "-stage2", method
    ).out.replace("the ", "")
    assert "15849257" in results()[0]["factors"]


def test_a_savefile_from_each_type_resumes_on_the_next(owl):
    for done, name in zip(count(100, 100), [*(each.name for each in NUMBER_TYPES), "fp64"]):
        run = owl("-prp", COMPOSITE, "-block", 50, "-iters", 100, "-fft", name)
        assert f"iteration {done}, res64 {oracle.hex64(oracle.x(COMPOSITE, done))}" in run.out


@each_type
@pytest.mark.usefixtures("two_types_on_a_cpu")
def test_too_much_roundoff_moves_the_task_up_a_size(owl, number_type):
    shape = usual_shapes(number_type)[0]
    p = int(prev_prime(int((shape.most_bits() + 0.7) * shape.words)))
    run = owl("-prp", p, "-block", 50, "-iters", 200, "-fft", f"{number_type.name}:2K")
    # Round-off is measured in one squaring of a block. With a GPU's kernels the check can fail before that is too high.
    failed_first = device().is_gpu and "larger FFT, as the error came again" in run.out
    assert re.search("round-off reache[sd] 0.[45]", run.out) or failed_first
    assert f"FFT: 4K {number_type.name}:" in run.out
    assert f"iteration 200, res64 {oracle.hex64(oracle.x(p, 200))}" in run.out


def test_a_cpu_without_fp64_takes_integers_and_builds_no_floating_point(owl, monkeypatch):
    if device().is_gpu:
        pytest.skip("a GPU takes its fastest type without FP64")
    texts, compile_text = [], build._compile
    monkeypatch.setattr(Device, "has_fp64", False)
    monkeypatch.setattr(build, "_compile", lambda d, text, *rest: texts.append(text) or compile_text(d, text, *rest))
    run = owl("-prp", COMPOSITE, "-block", 50, "-iters", 100)
    assert f"iteration 100, res64 {oracle.hex64(oracle.x(COMPOSITE, 100))}" in run.out
    assert source(*sources.width_files(M31_M61)) in texts
    assert not any(re.search("double|float|cl_khr_fp64", without_comments(text)) for text in texts)
    assert_refused(owl("-prp", COMPOSITE, "-fft", "4K"), "has no FP64", "ntt:4M")


def test_a_task_is_finished_without_fp64_where_that_does_not_build(owl, monkeypatch):
    compile_text = build._compile

    def refuse_doubles(device, text, *options):
        if "double" in without_comments(text):
            raise DeviceError("the kernels do not build: no doubles")
        return compile_text(device, text, *options)

    monkeypatch.setattr(build, "_compile", refuse_doubles)
    monkeypatch.setattr("owl.gpu.tuning.number_type.fp64_cost", rates.fp64_cost.__wrapped__)
    run = owl("-pm1", 14461, "-B1", 4, "-B2", 137)
    assert (run.status, "do not build: no doubles" in run.out) == (0, True)
    assert "15849257" in results()[0]["factors"]


def test_bench_and_time(owl, monkeypatch):
    monkeypatch.setattr(timing, "RUN_SECONDS", 0.002)
    (row,) = json.loads(owl("-bench", "-json", "-prp", COMPOSITE, "-fft", "ntt").out)["timings"]
    assert (row["type"], row["fft"], row["us"] > 0) == ("ntt", "ntt:128:1:8", True)
    run = owl("-prp", COMPOSITE, "-block", 50, "-iters", 100, "-fft", "ntt", "-time")
    assert re.search(r"time: height_square .* GB/s", run.out)


@pytest.mark.parametrize("number_type", parse_fft("nofp64").types, ids=lambda each: each.name)
def test_a_type_without_fp64_names_no_double(number_type):
    programs = [sources.width_files(number_type), sources.height_files(number_type)]
    programs += [sources.convolution_files(number_type, channel) for channel in number_type.channels]
    assert not any(re.search("double|cl_khr_fp64", without_comments(source(*files))) for files in programs)


def test_no_pass_names_a_number_type_or_a_channel():
    kernels = Path(__file__).parents[3] / "kernels"
    for path in [*kernels.glob("width/*.cl"), *kernels.glob("height/*.cl")]:
        assert not re.findall(r"(?i)ntt|fp32|fp64|m31|m61|double|float", without_comments(path.read_text())), path
