"""-cleanup deletes the savefiles of every finished composite, and nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from tests import oracle
from tests.conftest import results
from tests.runner.kit import AID, WORK

FACTOR = "B1=10,B2=10;Pfactor=2699\n"  # finds 5399 and 1187561
ALL_FACTORS = "5399,307687,1187561,7570504839257,1987104667810711"  # of M2699, which leave a prime


def files():
    return {path for path in Path().glob("*[0-9]/**/*") if path.is_file()}


def test_files_that_are_not_the_test_s_stay(owl):
    theirs = {Path(name) for name in ("1277/notes.txt", "1277/1277.ll.owl", "1277/proof/notes", "ll-1277/notes.txt")}
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    owl("-prp", 1277, "-proof", 2, "-cleanup")
    assert files() == theirs
    Path("1277/1277.ll.owl").unlink()
    owl("-ll", 1277, "-cleanup")
    assert files() == theirs - {Path("1277/1277.ll.owl")}


def test_another_unfinished_test_of_the_exponent_stays(owl):
    owl("-ll", 1277, "-iters", 500)
    begun = files()
    owl("-prp", 1277, "-cleanup")
    owl("-cleanup")
    assert files() == begun


def test_a_prime_cofactor_s_savefiles_stay_when_the_whole_number_is_tested(owl):
    WORK.write_text(f'PRP=1,2,2699,-1,"{ALL_FACTORS}"\n')
    owl("-cleanup")
    kept = sorted(path.read_bytes() for path in files())
    owl("-prp", 2699, "-cleanup")
    owl("-cleanup")
    assert [result["status"] for result in results()] == ["P", "C"]
    assert sorted(path.read_bytes() for path in files()) == kept != []


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("test", ["PRP=2699", "Test=2699"])
def test_a_test_that_a_factor_ends_goes(owl, test, later):
    WORK.write_text(f"{test}\n")
    owl("-iters", 500, "-proof", 4)
    WORK.write_text(f"{FACTOR}{test}\n")
    if later:
        owl()
        assert files()
    owl("-cleanup")
    assert (files(), len(results())) == (set(), 1)


def test_a_line_that_knows_the_factor_keeps_the_savefiles_and_residues(owl):
    owl("-prp", 2699, "-iters", 2000, "-proof", 4)
    WORK.write_text(f'{FACTOR}PRP=2699\nPRP=1,2,2699,-1,"5399,1187561"\n')
    assert "test begins" not in owl("-cleanup", "-proof", 4).out
    assert results()[1]["proof"]["power"] == 4


def test_work_that_finished_earlier_goes_but_not_a_prime_s(owl):
    WORK.write_text(f"101\nPRP={AID},101\n107\nTest=103\nTest=127\nPminus1=1,2,1277,-1,10,100\n")
    owl()
    Path("results.txt").unlink()
    Path("gpuowl.log").unlink()
    primes = {path for path in files() if path.parts[0] in ("107", "ll-127")}
    owl("-cleanup")
    assert files() == primes
    assert sorted(path.name for path in Path().glob("*[0-9]")) == ["107", "ll-127"]


@pytest.mark.parametrize(("status", "stays"), [("C", False), ("P", True), (None, True)])
def test_another_program_s_savefiles_go_only_if_its_result_says_composite(owl, folder, status, stays):
    saved = oracle.write_savefile(folder, 1277, 1000, 200)
    if status:
        result = {"status": status, "exponent": "1277", "worktype": "PRP-3", "program": {"name": "gpuowl"}}
        Path("results_sent.txt").write_text(json.dumps(result) + "\n")
    owl("-cleanup")
    assert saved.exists() == stays


def test_a_cofactor_test_that_is_out_of_the_queue_for_a_while_stays(owl):
    WORK.write_text(FACTOR)
    owl()
    WORK.write_text(line := 'PRP=1,2,2699,-1,"5399,1187561"\n')
    owl("-iters", 1000)
    WORK.write_text(f"# {line}")
    owl("-cleanup")
    WORK.write_text(line)
    assert "1000 loaded" in owl().out


@pytest.mark.parametrize("loses_result", [False, True])
def test_a_factor_does_not_end_a_prime_cofactor_s_test_that_has_no_record(owl, loses_result):
    WORK.write_text('PRP=1,2,3359,-1,"6719"\n')
    owl()
    kept = files()
    shutil.rmtree("owl-records")
    for name in ("results.txt", "gpuowl.log") if loses_result else ():
        Path(name).unlink()
    WORK.write_text("Pminus1=1,2,3359,-1,100,100\nPRP=3359\n")
    assert "is dropped" in owl("-cleanup").out
    owl("-cleanup")
    assert files() == kept != set()
