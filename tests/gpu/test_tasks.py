"""LL and proofs on the real kernels. A CPU has time for the smallest cases only."""

import os
from pathlib import Path

import pytest

from owl.gimps.assignments import LlAssignment
from owl.gimps.savefiles import LlSavefiles
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.stop import Stopped
from owl.tasks.checking.schedule import Options
from owl.tasks.events import Checked
from owl.tasks.ll.run import run_ll
from owl.tasks.proof.verifier import verify_proof
from tests.gpu.kit import device, shares_builds
from tests.gpu.test_vectors import VECTORS
from tests.tasks.kit import Told
from tests.tasks.proof.kit import prp

LL_ROWS = [(p, *row) for p, tests in sorted(VECTORS.items(), reverse=True) for row in tests.get("ll", [])]


@pytest.mark.parametrize(("p", "k", "res64"), LL_ROWS)
def test_ll_residues_of_other_programs(folder, p, k, res64):
    if not device().is_gpu:
        pytest.skip("needs a GPU")
    told = Told(p, lambda event: isinstance(event, Checked) and event.k == k)
    with pytest.raises(Stopped):
        run_ll(
            LlAssignment(p), Options(check_every=k), GpuEngineFactory(device()), LlSavefiles(folder, p), told, told.stop
        )
    assert res64 in told.text
    assert "EE" not in told.text


@shares_builds
def test_a_whole_ll_test(folder):
    told = Told(10007)
    result = run_ll(
        LlAssignment(10007), Options(), GpuEngineFactory(device()), LlSavefiles(folder, 10007), told, told.stop
    )
    assert (result.res64, result.errors) == (0x2CC5456D685892E3, 0)


@shares_builds
def test_the_proof_that_prpll_builds_comes_out_byte_for_byte(folder):
    result = prp(10007, 4, GpuEngineFactory(device()), block=100)
    assert (result.proof.md5, result.errors) == ("a262b6cffa03662880aca28206f635ff", 0)


@pytest.mark.skipif("OWL_PRPLL_FILES" not in os.environ, reason="OWL_PRPLL_FILES names no folder of PRPLL's files")
def test_a_proof_that_prpll_made_is_valid():
    told = Told(859433)
    verify_proof(Path(os.environ["OWL_PRPLL_FILES"]) / "859433-6.proof", GpuEngineFactory(device()), told, told.stop)
    assert "valid proof of power 6: res64 0000000000000001, 2^859433 - 1 is a probable prime" in told.text
    assert "EE" not in told.text
