"""Each assignment is computed once, from its own savefiles, and gives one result."""

import json
import random
import shutil
import zlib
from concurrent.futures import Future
from pathlib import Path
from unittest.mock import Mock

import pytest

from owl.errors import OwlError
from owl.gimps import resultsfile
from owl.gimps.worktodo import Worktodo
from owl.runner import recorder
from owl.runner.records import Records
from owl.tasks.pm1 import factors as pm1_factors
from owl.tasks.pm1 import kind as pm1_kind
from owl.tasks.prp import kind as prp_kind
from tests import oracle
from tests.conftest import assert_refused, results
from tests.runner.kit import WORK, kill_at, write_start
from tests.tasks.kit import Killed

A, B = "A" * 32, "B" * 32
PRP_RES64, LL_RES64 = oracle.hex64(oracle.fermat(1277)), oracle.hex64(oracle.lucas_lehmer(1277)[-1])
LINES = {
    "PRP": "PRP={},1,2,1277,-1",
    "LL": "Test={},1277",
    "P-1": "Pminus1={},1,2,1277,-1,100,1000",
    "TF": "Factor={},67,20,21",
}


def run(owl, lines, *flags):
    WORK.write_text(lines + "\n")
    ran = owl(*flags)
    assert ran.status == 0, ran.err
    return ran.out


def ids():
    return [result.get("aid") for result in results()]


def is_from_the_start(out):
    return ("test begins" in out or "starting at 0" in out) and "loaded" not in out


@pytest.mark.parametrize("moves_results", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"Test={A},1277", f"DoubleCheck={B},1277"),
        (f"Test={A},1277", f"Test={B},1277"),
        ("Test=1277", "DoubleCheck=1277"),
        (f"PRP={A},1,2,1277,-1", f"PRPDC={B},1,2,1277,-1"),
        ("PRP=1,2,1277,-1", f"PRP={A},1,2,1277,-1"),
        ("PRP=1,2,2699,-1", 'PRP=1,2,2699,-1,"5399"'),
        (LINES["P-1"].format(A), LINES["P-1"].format(B)),
        (LINES["P-1"].format(A), f"Pminus1={B},1,2,1277,-1,50,500"),
        (LINES["P-1"].format(A), f"Pfactor={B},1,2,1277,-1,60,2"),
    ],
)
def test_a_new_assignment_is_computed_from_the_start(owl, first, second, moves_results):
    run(owl, first)
    kept = {path.name: path.read_bytes() for path in Path().glob("*[0-9]/*")}
    if moves_results:
        Path("results.txt").rename("sent")
        Path("gpuowl.log").unlink()
    assert is_from_the_start(run(owl, second))
    assert len(results()) == 2 - moves_results
    assert {path.name: path.read_bytes() for path in Path().glob("*/finished-1/*")} == kept != {}


def test_a_first_result_with_a_user_is_new(owl):
    for flags in (), ("-user", "alice"), ("-user", "alice"), ():
        owl("-prp", 1277, *flags)
    assert [result.get("user") for result in results()] == [None, "alice"]


def test_an_ll_test_that_caught_an_error_may_be_repeated(owl):
    run(owl, f"Test={A},1277")
    records = Records(1277)
    records[0].result["error-code"] = "00000010"
    records.save()
    assert is_from_the_start(run(owl, f"Test={A},1277"))
    assert [(result["res64"], result["error-code"]) for result in results()] == [(LL_RES64, "00000000")] * 2


def test_deleting_the_savefiles_repeats_a_test_without_an_id(owl):
    owl("-ll", 1277)
    shutil.rmtree("ll-1277")
    assert is_from_the_start(owl("-ll", 1277).out)
    assert len(results()) == 2


def test_a_higher_proof_repeats_a_test_without_an_id(owl):
    for power in 0, 2, 2, 1:
        owl("-prp", 1277, "-proof", power)
    assert [result.get("proof", {}).get("power") for result in results()] == [None, 2]


@pytest.mark.parametrize("flags", [(), ("-cleanup",)])
@pytest.mark.parametrize("aid", ["N/A", A])
@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_a_line_that_comes_again_is_not_computed(owl, line, aid, flags):
    out = run(owl, f"{line.format(aid)}\n{line.format(aid)}", *flags)
    assert (len(results()), out.count("has its result already")) == (1, 1)
    Path("results.txt").unlink()
    assert "runs on the CPU" not in run(owl, line.format(aid), *flags)
    assert (results(), WORK.read_text()) == ([], "")


def test_a_cert_that_comes_again_needs_no_start_file(owl):
    write_start(127)
    for _ in range(2):
        run(owl, f"Cert={A},1,2,127,-1,50")
    assert (ids(), WORK.read_text()) == ([A], "")


def test_other_bounds_are_other_work(owl):
    for b1 in 10, 10, 20:
        owl("-pm1", 1277, "-B1", b1, "-B2", 100)
    assert [result["b1"] for result in results()] == [10, 20]


@pytest.mark.parametrize(
    ("first", "second", "resumes"),
    [
        ("Test=1277", f"Test={A},1277", True),
        ("Test=1277", f"DoubleCheck={A},1277", True),
        (f"Test={A},1277", f"Test={B},1277", True),
        (f"Test={A},1277", "Test=N/A,1277", True),
        ("PRP=1,2,2699,-1", 'PRP=1,2,2699,-1,"5399"', True),
        (f"Test={A},1277", f"DoubleCheck={B},1277", False),
    ],
)
def test_a_test_under_way_follows_its_line(owl, first, second, resumes):
    run(owl, first, "-iters", 500)
    assert is_from_the_start(run(owl, second)) != resumes
    assert ids() == [A if A in second else B if B in second else None]


def test_the_line_whose_test_is_under_way_goes_before_another_of_the_same_test(owl):
    run(owl, f"Test={A},1277", "-iters", 500)
    before, after = run(owl, f"Test={B},1277\nTest={A},1277").split("Written to")[:2]
    assert (is_from_the_start(before), is_from_the_start(after), ids()) == (False, True, [A, B])


def test_a_flag_that_finishes_a_line_s_test_reports_it_under_that_id(owl):
    run(owl, f"PRPDC={A},1,2,1277,-1", "-iters", 500)
    assert not is_from_the_start(owl("-prp", 1277).out)
    assert "has its result already" in owl().out
    assert (ids(), WORK.read_text()) == ([A], "")


def test_a_result_does_not_go_to_another_line_when_its_own_is_removed(owl, monkeypatch):
    run_prp = prp_kind.run_prp
    monkeypatch.setattr(prp_kind, "run_prp", lambda *task: WORK.write_text(f"PRP={B},101\n") and run_prp(*task))
    run(owl, f"PRP={A},101\nPRP={B},101")
    assert ids() == [A, B]


STEPS = [
    (prp_kind.Prp, "stage"),
    (resultsfile.durable, "append_to"),
    (recorder, "Reported"),
    (resultsfile, "drop_link"),
    (prp_kind.Prp, "publish"),
    (prp_kind.Prp, "clean_up"),
]
each_step = pytest.mark.parametrize(("owner", "name"), STEPS, ids=[name for _, name in STEPS])


@each_step
@pytest.mark.parametrize("from_line", [True, False])
def test_one_result_though_a_client_takes_the_results_file_after_a_kill(owl, monkeypatch, owner, name, from_line):
    WORK.write_text("PRP=1277\n")
    flags = () if from_line else ("-prp", 1277)
    kill_at(owl, monkeypatch, owner, name, *flags)
    sent = results()
    Path("results.txt").unlink(missing_ok=True)
    assert "test begins" not in owl(*flags).out
    assert [result["res64"] for result in sent + results()] == [PRP_RES64]
    assert not [*Path().glob(".owl-*"), *Path().glob("*/*.pending")]


@each_step
def test_after_a_kill_a_first_id_goes_to_the_finished_line_and_not_to_another(owl, monkeypatch, owner, name):
    WORK.write_text(f"PRP=1277\nPRP={B},1277\n")
    kill_at(owl, monkeypatch, owner, name)
    first = None if results() else A
    WORK.write_text(WORK.read_text().replace("PRP=1277", f"PRP={A},1277"))
    assert owl().out.count("test begins") == 1
    assert (ids(), WORK.read_text()) == ([first, B], "")


def test_a_result_that_a_kill_held_back_goes_out_at_any_next_start(owl, monkeypatch):
    WORK.write_text(f"PRP={A},1277\n")
    kill_at(owl, monkeypatch, prp_kind.Prp, "stage")
    owl("-ll", 127)
    assert (ids(), WORK.read_text()) == ([A, None], "")


def test_a_failed_gcd_stops_the_test_beside_it_and_keeps_the_line(owl, monkeypatch):
    gcd, run_prp = Future(), prp_kind.run_prp
    monkeypatch.setattr(pm1_kind, "run_pm1", lambda *task: gcd)
    monkeypatch.setattr(prp_kind, "run_prp", lambda *task: gcd.set_exception(OwlError("no GCD")) or run_prp(*task))
    WORK.write_text(line := "PRP=1,2,1277,-1,60,2\n")
    assert_refused(owl(), "no GCD")
    assert (results(), WORK.read_text()) == ([], line)


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_record_costs_no_work_and_copies_no_answer(owl, seed):
    def damage():
        for path in Path("owl-records").iterdir():
            data, rng = bytearray(path.read_bytes()), random.Random(seed)
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
            path.write_bytes(data[: rng.choice([len(data), rng.randrange(1, len(data))])])

    run(owl, f"Test={A},1277", "-iters", 500)
    damage()
    assert not is_from_the_start(owl().out)
    damage()
    assert is_from_the_start(run(owl, f"Test={B},1277"))
    assert ids() == [A, B]


def test_version_1_of_the_records_is_read(owl):
    Path("owl-records").mkdir()
    shutil.copy(oracle.DATA / "records/version-1.json", "owl-records/1277.json")
    lines = f"Factor={A},1277,20,21\nPminus1={A},1,2,1277,-1,100,1000\nDoubleCheck={A},1277\nPRP={A},1277"
    assert "runs on the CPU" not in run(owl, lines)
    assert ([result["res64"] for result in results()], WORK.read_text()) == ([PRP_RES64], "")


def test_the_records_of_a_later_version_are_not_overwritten(owl):
    body = json.dumps([]).encode()
    Path("owl-records").mkdir()
    Path("owl-records/101.json").write_bytes(b"OWL RECORDS 2 %08x\n%s" % (zlib.crc32(body), body))
    assert_refused(owl("-prp", 101), "later version")


def test_a_repeat_that_is_under_way_goes_on(owl):
    run(owl, "Test=1277")
    shutil.rmtree("ll-1277")
    run(owl, "Test=1277", "-iters", 600)
    assert "600 loaded" in owl().out
    assert len(results()) == 2


def test_a_second_assignment_goes_on_when_its_line_loses_its_id(owl):
    run(owl, f"PRP={A},1277")
    run(owl, f"PRP={B},1277", "-iters", 600)
    assert "600 loaded" in run(owl, "PRP=N/A,1277")
    assert ids() == [A, None]


@pytest.mark.usefixtures("no_short_levels")
def test_a_level_in_the_middle_of_a_range_is_not_searched_again(owl):
    for bits in "20,23", "18,25":
        owl("-tf", 67, "-bits", bits)
    assert [result["bithi"] for result in results()] == [21, 22, 23, 19, 20, 24, 25]


@pytest.mark.parametrize("bounds", [(), ("-B1", 5000, "-B2", 100000)])
def test_bounds_that_are_covered_give_no_second_result_and_cost_no_savefile(owl, bounds):
    owl("-pm1", 1277, "-B1", 10000, "-B2", 300000)
    assert "has this result already" in owl("-pm1", 1277, *bounds).out
    assert "stage 2 from 300000" in owl("-pm1", 1277, "-B1", 10000, "-B2", 400000).out
    assert [result["b2"] for result in results()] == [300000, 400000]


def test_a_p_minus_1_under_way_goes_before_another_line_s(owl, monkeypatch):
    WORK.write_text(line := LINES["P-1"].format(A))
    with monkeypatch.context() as patch:
        patch.setattr(pm1_factors, "find", Mock(side_effect=OwlError("no GCD")))
        assert_refused(owl(), "no GCD")
    run(owl, f"Pfactor={B},1,2,1277,-1,60,2\nB1=10,B2=10;PRP={'C' * 32},1,2,1277,-1,60,2\n{line}")
    assert ids()[0] == A


def test_a_flag_does_not_take_the_savefiles_of_another_queued_test(owl):
    run(owl, f'PRP={A},1,2,2699,-1,"5399"', "-iters", 1000)
    assert_refused(owl("-prp", 2699), "under way in the same savefiles")
    assert "1000 loaded" in owl().out


def test_status_does_not_take_a_finished_test_for_a_new_line_s_progress(owl):
    run(owl, f"PRP={A},1277")
    WORK.write_text(f"PRPDC={B},1277\n")
    assert "1277 PRP queued" in " ".join(owl("-status").out.split())


@pytest.mark.parametrize("line", ["PRP={}1277", "Factor={}67,20,22"])
@pytest.mark.usefixtures("no_short_levels")
def test_a_new_line_is_not_taken_for_the_one_that_was_edited_just_before_a_kill(owl, monkeypatch, line):
    def rewrite_then_die(file, changes, rewrite=Worktodo.rewrite):
        rewrite(file, changes)
        if changes:
            raise Killed

    WORK.write_text(f"# mine\n{line.format('')}\n")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Worktodo, "rewrite", rewrite_then_die)
        owl()
    with WORK.open("a") as file:
        print(line.format(f"{A},"), file=file)
    assert owl().status == 0
    pieces = 2 if "Factor" in line else 1
    assert (ids(), WORK.read_text()) == ([None] * pieces + [A] * pieces, "# mine\n")
