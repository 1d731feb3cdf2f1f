"""Each kind of work on the integer transform, through the command."""

import json
import re

import pytest

from owl.gpu.fft.shapes import NTT_SHAPES
from owl.gpu.opencl import build
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import NTT_FILES, source
from owl.gpu.tuning import timing
from tests import oracle
from tests.conftest import assert_refused, results
from tests.runner.kit import WORK, write_start

pytestmark = pytest.mark.xdist_group("the integer transform's command")

# 11213 is the least Mersenne prime that gets a transform. The rest share its builds.
PRIME, COMPOSITE = 11213, 10007


def test_a_known_prime_by_prp_and_by_ll_with_a_proof_and_a_cert(owl):
    sha3 = write_start(PRIME)
    WORK.write_text(f"Cert=1,2,{PRIME},-1,50\n{PRIME}\nVerify=proof/{PRIME}-5.proof\nTest={PRIME}\n")
    run = owl("-fft", "ntt", "-proof", 5)
    assert (run.status, WORK.read_text()) == (0, "")
    assert re.search(r"FFT: 2K ntt:128:1:8 \(M31\+M61, 5.48 bits a word\)", run.out)
    assert "is a valid proof of power 5" in run.out
    assert " EE " not in run.out
    assert [result.get("status", result.get("sha3-hash")) for result in results()] == [sha3, "P", "P"]


def test_both_stages_of_pm1(owl):
    words = "-pm1", 14461, "-B1", 4, "-B2", 137, "-fft", "ntt"
    assert_refused(owl(*words, "-stage2", "polynomial"), "no polynomial stage 2")
    assert "by pairing" in owl(*words).out
    assert "15849257" in results()[0]["factors"]


def test_a_savefile_from_either_type_resumes_on_the_other(owl):
    for done, name in (100, "fp64"), (200, "ntt"), (300, "fp64"):
        run = owl("-prp", COMPOSITE, "-block", 50, "-iters", 100, "-fft", name)
        assert f"iteration {done}, res64 {oracle.hex64(oracle.x(COMPOSITE, done))}" in run.out


def test_an_overflow_moves_the_task_up_a_size(owl):
    p = 87403  # 0.6 bits a word past the limit
    assert 0.5 < p / NTT_SHAPES[0].words - NTT_SHAPES[0].max_bits < 0.7
    run = owl("-prp", p, "-block", 50, "-iters", 200, "-fft", "ntt:2K")
    assert re.search("round-off reache[sd] 0.[45]", run.out)
    assert "FFT: 4K ntt:" in run.out
    assert f"iteration 200, res64 {oracle.hex64(oracle.x(p, 200))}" in run.out


def test_a_device_without_fp64_takes_it_and_builds_no_double(owl, monkeypatch):
    texts, compile_text = [], build._compile
    monkeypatch.setattr(Device, "has_fp64", False)
    monkeypatch.setattr(build, "_compile", lambda d, text, *rest: texts.append(text) or compile_text(d, text, *rest))
    run = owl("-prp", COMPOSITE, "-block", 50, "-iters", 100)
    assert f"iteration 100, res64 {oracle.hex64(oracle.x(COMPOSITE, 100))}" in run.out
    assert source(*NTT_FILES) in texts
    assert not any(re.search("double|float|cl_khr_fp64", text) for text in texts)
    assert_refused(owl("-prp", COMPOSITE, "-fft", "4K"), "has no FP64", "ntt:4M")


def test_bench_and_time(owl, monkeypatch):
    monkeypatch.setattr(timing, "RUN_SECONDS", 0.002)
    (row,) = json.loads(owl("-bench", "-json", "-prp", COMPOSITE, "-fft", "ntt").out)["timings"]
    assert (row["type"], row["fft"], row["us"] > 0) == ("ntt", "ntt:128:1:8", True)
    run = owl("-prp", COMPOSITE, "-block", 50, "-iters", 100, "-fft", "ntt", "-time")
    assert re.search(r"time: height_square .* GB/s", run.out)
