"""Folders without records: those that owl 0.1.0 wrote, and those of gpuowl and PRPLL.

The folders in `data/folders-0.1.0` are as commit a11935d left them, less their locks and status files."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests import oracle
from tests.conftest import results
from tests.runner.kit import WORK, summary
from tests.tasks.proof.kit import true_proof

A, B = "A" * 32, "B" * 32
PRP_RES64, LL_RES64 = oracle.hex64(oracle.fermat(1277)), oracle.hex64(oracle.lucas_lehmer(1277)[-1])


def unpack(name):
    shutil.copytree(oracle.DATA / "folders-0.1.0" / name, ".", dirs_exist_ok=True)


def savefiles():
    return sorted({path.parts[0] for path in Path().glob("*[0-9]/**/*") if path.is_file()})


@pytest.mark.parametrize(
    ("name", "flags", "resumed"),
    [
        ("mid-test", ("-tmpDir", "scratch"), "OK       800 loaded"),
        ("mid-test", (), "OK       800 loaded"),
        ("mid-proof", (), "OK      1260 loaded"),
        ("mid-record", (), "has its result already"),
    ],
)
def test_a_prp_test_ends_with_one_result_and_its_proof(owl, name, flags, resumed):
    unpack(name)
    ran = owl("-proof", 3, *flags)
    assert (ran.status, resumed in ran.out, "test begins" in ran.out, WORK.read_text()) == (0, True, False, "")
    proof, (result,) = true_proof(1277, 3), results()
    assert (result["aid"], result["res64"], result["proof"]["md5"]) == (A, PRP_RES64, hashlib.md5(proof).hexdigest())
    assert [path.read_bytes() for path in Path().glob("proof*/*")] == [proof]
    assert not [*Path().glob("**/1277/proof")]


def test_an_ll_double_check_resumes(owl):
    unpack("mid-ll")
    assert "LL       800 loaded" in owl().out
    assert [(result["aid"], result["res64"]) for result in results()] == [(A, LL_RES64)]


@pytest.mark.parametrize("method", ["pairing", "polynomial"])
def test_stage_2_resumes(owl, method):
    unpack("mid-stage-2")
    out = owl("-stage2", method).out
    assert ("P1 B1=" in out, "stage 2 from 3059 to 12000" in out) == (False, True)
    assert [(result["b2"], result["factors"]) for result in results()] == [(12000, ["264136919719"])]
    assert pow(2, 1409, 264136919719) == 1


def test_a_clean_up_that_was_cut_short_is_finished(owl):
    unpack("mid-tidy")
    assert owl("-cleanup").status == 0
    assert (len(results()), savefiles(), Path("owl-1277.done").exists()) == (1, [], False)


@pytest.mark.parametrize("moved", ["results.txt", "gpuowl.log"])
@pytest.mark.parametrize(
    ("line", "start"),
    [
        (f"Test={B},1277", "LL test begins"),
        (f"PRP={B},1277", "PRP test begins"),
        (f"Pminus1={B},1,2,1277,-1,100,1000", "starting at 0"),
    ],
)
def test_a_new_assignment_does_not_copy_a_finished_one(owl, line, start, moved):
    unpack("finished")
    Path(moved).unlink()
    WORK.write_text(line)
    assert start in owl().out
    assert results()[-1]["aid"] == B


@pytest.mark.parametrize("line", [f"DoubleCheck={B},1277", f"PRPDC={B},1277"])
def test_a_double_check_does_not_copy_a_test_of_which_only_the_savefiles_are_left(owl, line):
    unpack("finished")
    for name in "results.txt", "gpuowl.log":
        Path(name).unlink()
    WORK.write_text(line)
    assert "test begins" in owl().out


def test_lines_whose_results_were_written_are_not_run_again(owl):
    unpack("finished")
    before = results()
    WORK.write_text(f"{WORK.read_text()}Test={A},1277\nPminus1={A},1,2,1277,-1,100,1000\nFactor=67,20,23\n")
    assert owl().status == 0
    assert [(result["bitlo"], result["bithi"]) for result in results()[len(before) :]] == [(22, 23)]
    assert WORK.read_text() == ""


def test_cleanup_takes_all_but_the_prime_s_savefiles(owl):
    unpack("finished")
    assert savefiles() == ["107", "1277", "2699", "ll-1277"]
    assert owl("-cleanup").status == 0
    assert savefiles() == ["107"]


@pytest.mark.parametrize("place", ["results-0.txt", "results_sent-0.txt", "gpuowl-0.log", None])
def test_a_double_check_after_prpll_s_test_starts_afresh_only_if_that_has_finished(owl, folder, place):
    oracle.write_savefile(folder, 1277, 1000, 200)
    if place:
        result = {"status": "C", "exponent": 1277, "worktype": "PRP-3", "program": {"name": "prpll"}, "aid": A}
        Path(place).write_text(f"{'20260801 10:00:00 1277 ' * place.endswith('log')}{json.dumps(result)}\n")
    Path("worktodo-0.txt").write_text(f"PRPDC={B},1,2,1277,-1\n")
    assert ("test begins" in owl().out) == bool(place)
    assert summary(results("results-0.txt")[-1:]) == [(1277, "PRP-3", "C")]


def test_levels_of_0_1_0_are_skipped_at_any_later_start(owl):
    unpack("finished")
    before = len(results())
    owl("-prp", 101)
    owl("-tf", 67, "-bits", "20,23")
    assert [result.get("bithi") for result in results()[before:]] == [None, 23]


def test_a_proof_that_0_1_0_reported_and_lost_is_built_again(owl):
    unpack("mid-record")
    shutil.rmtree("proof-tmp")
    assert owl("-proof", 3).status == 0
    assert (len(results()), Path("proof/1277-3.proof").read_bytes()) == (1, true_proof(1277, 3))


def test_leftover_residues_do_not_make_a_finished_test_a_double_check_s(owl):
    unpack("mid-record")
    WORK.write_text(f"PRPDC={B},1277\n")
    assert "test begins" in owl("-proof", 3).out


def test_a_test_that_began_after_an_earlier_result_resumes_at_its_end(owl):
    unpack("mid-proof")
    earlier = (oracle.DATA / "folders-0.1.0/mid-record/gpuowl.log").read_text().replace(A, B)
    Path("gpuowl.log").write_text(earlier + Path("gpuowl.log").read_text())
    Path("results.txt").write_text((oracle.DATA / "folders-0.1.0/mid-record/results.txt").read_text().replace(A, B))
    assert "1260 loaded" in owl("-proof", 3).out
    assert [result["aid"] for result in results()] == [B, A]
