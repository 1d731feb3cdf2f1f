"""A result names only a proof that exists, and a missing -tmpDir costs no proof."""

import hashlib
import shutil
from pathlib import Path

import pytest

from owl.tasks.prp.kind import Prp
from tests.conftest import assert_refused, results
from tests.faults import FaultyDevice
from tests.runner.kit import WORK, kill_at
from tests.tasks.proof.kit import true_proof


def assert_proven(*powers):
    """The results name the true proofs of these powers, and only the last is in proof/."""
    proofs = [true_proof(1277, power) for power in powers]
    assert [result["proof"]["md5"] for result in results()] == [hashlib.md5(proof).hexdigest() for proof in proofs]
    published = {path.name: path.read_bytes() for path in Path().glob("proof*/*")}
    assert published == {f"1277-{powers[-1]}.proof": proofs[-1]}
    assert not [*Path().glob("**/1277/proof")]


def test_no_result_is_written_for_a_proof_that_cannot_be_published(owl):
    Path("proof").touch()
    WORK.write_text("PRP=1,2,1277,-1\n")
    assert_refused(owl("-proof", 4), "left in the queue")
    Path("proof").unlink()
    shutil.rmtree("proof-tmp")
    Path("1277/proof/80").unlink()
    assert owl("-proof", 4).status == 0
    assert_proven(3)


@pytest.mark.parametrize("loses_residue", [False, True])
def test_a_proof_that_is_damaged_after_its_result_is_built_again(owl, monkeypatch, loses_residue):
    """If only a lower power can be had, a second result names that."""
    kill_at(owl, monkeypatch, Prp, "publish", "-prp", 1277, "-proof", 4)
    (staged,) = Path("proof").iterdir()
    staged.write_bytes(staged.read_bytes()[:-1])
    if loses_residue:
        Path("1277/proof/80").unlink()
    assert owl("-prp", 1277, "-proof", 4).status == 0
    assert_proven(*[4, 3][: 1 + loses_residue])


def test_a_proof_that_was_uploaded_after_a_kill_is_not_made_again(owl, monkeypatch):
    kill_at(owl, monkeypatch, Prp, "clean_up", "-prp", 1277, "-proof", 4)
    Path("proof/1277-4.proof").unlink()
    assert owl("-prp", 1277, "-proof", 4).status == 0
    assert (len(results()), [*Path().glob("proof*/*")], Path("1277/proof").exists()) == (1, [], False)


@pytest.fixture
def begun(owl):
    """A test that is at iteration 800, with its residues under D."""
    Path("D").mkdir()
    WORK.write_text("PRP=1277\n")
    assert owl("-proof", 4, "-tmpDir", "D", "-iters", 800).status == 0


@pytest.mark.parametrize("flags", [(), ("-tmpDir", "E")])
def test_residues_are_found_without_the_flag(owl, begun, flags):
    Path("E").mkdir()
    assert owl("-proof", 4, *flags).status == 0
    assert_proven(4)


@pytest.mark.parametrize("flags", [(), ("-tmpDir", "D"), ("-tmpDir", "D/../D")])
def test_a_disk_that_is_not_mounted_keeps_the_line_until_it_is(owl, begun, flags):
    Path("D/1277").rename("away")
    for _ in range(2):
        assert_refused(owl("-proof", 4, *flags), str(Path("D/1277/proof").absolute()), "missing")
    assert (results(), WORK.read_text(), [*Path("D").iterdir()]) == ([], "PRP=1277\n", [])
    Path("away").rename("D/1277")
    assert owl("-proof", 4, *flags).status == 0
    assert_proven(4)


def test_residues_may_move_to_another_tmp_dir(owl, begun):
    Path("D").rename("E")
    assert owl("-proof", 4, "-tmpDir", "E").status == 0
    assert_proven(4)


@pytest.mark.parametrize("step", [100, 500], ids=["in the test", "as the proof is built"])
def test_a_disk_that_goes_during_the_run_costs_no_proof(owl, begun, step):
    def unmount(device, operation, value):
        is_building = "builds its proof" in Path("gpuowl.log").read_text()
        if Path("D/1277").exists() and (is_building if step == 500 else device.steps >= step):
            Path("D/1277").rename("away")

    assert_refused(owl("-proof", 4, device=FaultyDevice(unmount)), "missing")
    Path("away").rename("D/1277")
    assert owl("-proof", 4).status == 0
    assert_proven(4)


@pytest.mark.parametrize("way_out", ["folder", "flag"])
def test_a_test_can_go_on_without_residues_that_are_lost_for_good(owl, begun, way_out):
    shutil.rmtree("D")
    if way_out == "folder":
        Path("D/1277/proof").mkdir(parents=True)
    assert owl("-proof", 4 if way_out == "folder" else 0).status == 0
    assert ["proof" in result for result in results()] == [False]


def test_a_test_that_a_factor_ended_is_not_resumed_without_its_residues(owl):
    owl("-prp", 2699, "-iters", 2000, "-proof", 4)
    WORK.write_text("B1=10,B2=10;Pfactor=2699\nPRP=2699\n")
    owl()
    WORK.write_text('PRP=1,2,2699,-1,"5399,1187561"\n')
    assert "test begins" in owl("-proof", 4).out
    assert results()[1]["proof"]["power"] == 4
