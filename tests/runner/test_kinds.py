"""Each kind of work, from its line or flag to its result."""

import errno
import hashlib
import signal
from pathlib import Path

import pytest
from filelock import FileLock

from owl.runner import dispatcher
from owl.tasks.events import Progress
from owl.tasks.prp import kind as prp_kind
from tests import oracle
from tests.conftest import assert_refused, results, wait_until
from tests.faults import FaultyDevice
from tests.runner.kit import AID, WORK, assert_each_once, mixed_tasks, summary, write_start
from tests.tasks.proof.kit import true_proof


def particulars():
    return [
        {name: value for name, value in result.items() if name not in ("program", "timestamp")} for result in results()
    ]


def test_the_fields_of_each_kind(owl):
    sha3 = write_start(1279)
    WORK.write_text(
        f"Test={AID},1277,99,1\nCert={AID},1,2,1279,-1,50\nFactor={AID},29,10,11\n"
        f'Pminus1={AID},1,2,2699,-1,19,19,"5399"\nPminus1=1,2,1277,-1,10,100\n'
    )
    assert owl("-shift", 0).status == 0
    clean = {"shift-count": 0, "error-code": "00000000", "aid": AID}
    assert particulars() == [
        {"exponent": 1279, "worktype": "Cert", "sha3-hash": sha3, "squarings": 50, **clean},
        {
            "status": "C",
            "exponent": 1277,
            "worktype": "LL",
            "res64": oracle.hex64(oracle.lucas_lehmer(1277)[-1]),
            **clean,
        },
        {"status": "F", "exponent": 29, "worktype": "TF", "bitlo": 10, "bithi": 11, "rangecomplete": True}
        | {"factors": ["1103"], "aid": AID},
        {"status": "F", "exponent": 2699, "worktype": "P-1", "b1": 19, "factors": ["307687", "1187561"]}
        | {"known-factors": ["5399"], "aid": AID},
        {"status": "NF", "exponent": 1277, "worktype": "P-1", "b1": 10, "b2": 100},
    ]
    assert (WORK.read_text(), Path("M1279.cert").exists()) == ("", False)


def test_a_mixed_queue_leaves_only_a_primes_files_with_cleanup(owl, folder):
    lines, expected = mixed_tasks(10)
    WORK.write_text(lines)
    assert owl("-cleanup").status == 0
    assert_each_once(results(), expected)
    assert sorted(path.name for path in folder.iterdir() if path.is_dir()) == ["ll-127", "owl-records"]


@pytest.mark.parametrize(
    ("words", "fields"),
    [
        ("-ll 127", {"worktype": "LL", "status": "P"}),
        ("-pm1 1277 -B1 1e1 -B2 2e2", {"b1": 10, "b2": 200}),
        ("-pm1 1277 -B1 10 -rB2 2.5e1 -stage2 polynomial", {"b1": 10, "b2": 250}),
        ("-pm1 67 -B1 3000 -B2 0", {"b1": 3000, "b2": None, "factors": ["193707721"]}),
        ("-tf 67 -bits 27,28", {"rangecomplete": True, "factors": ["193707721"]}),
        ("-tf 67 -k 1445580,1445580", {"rangecomplete": False, "factors": ["193707721"]}),
    ],
)
def test_a_flag_runs_one_task_and_overrules_config(owl, words, fields):
    WORK.write_text("101\n")
    Path("config.txt").write_text("-prp 103")
    assert owl(*words.split()).status == 0
    (result,) = results()
    assert {name: result.get(name) for name in fields} == fields
    assert WORK.read_text() == "101\n"


def test_a_lines_bounds_come_before_the_flags(owl):
    WORK.write_text("B1=20;Pfactor=1277\n")
    owl("-B1", 10, "-B2", 100)
    assert [(result["b1"], result["b2"]) for result in results()] == [(20, 100)]


def test_a_proof_is_named_in_its_result_and_verified_from_a_line(owl):
    Path("scratch").mkdir()
    owl("-prp", 1277, "-proof", 3, "-tmpDir", "scratch")
    proof = Path("proof/1277-3.proof")
    md5 = hashlib.md5(proof.read_bytes()).hexdigest()
    assert results()[0]["proof"] == {"version": 2, "power": 3, "hashsize": 64, "md5": md5}
    Path("Bad.proof").write_bytes(proof.read_bytes()[:-5] + bytes(5))
    WORK.write_text(f"Verify=Bad.proof\nVerify=none.proof\nVerify={proof}\n101\n")
    assert_refused(owl(), "Bad.proof is not a valid proof", "1 more")
    assert WORK.read_text() == "Verify=Bad.proof\nVerify=none.proof\n"
    assert len(results()) == 2
    assert owl("-verify", proof).status == 0
    assert_refused(owl("-verify", "Bad.proof"), "not a valid proof")


def test_a_proof_is_verified_beside_the_owl_that_works_in_the_folder(owl):
    owl("-prp", 1277, "-proof", 3)
    Path("owl-status.json").write_text("the other's")
    with FileLock("owl.lock"):
        assert owl("-verify", "proof/1277-3.proof").status == 0
        assert_refused(owl("-prp", 101), "another owl is working")
    assert Path("owl-status.json").read_text() == "the other's"


def test_a_verification_that_is_stopped_is_no_success(owl):
    owl("-prp", 1277, "-proof", 3)
    device = FaultyDevice(lambda *step: signal.raise_signal(signal.SIGTERM))
    assert_refused(owl("-verify", "proof/1277-3.proof", device=device), "not verified")


def test_a_cert_without_its_start_file_is_named_once_and_left(owl):
    WORK.write_text("101\nCert=1,2,127,-1,50\n103\n")
    ran = owl()
    assert (ran.status, ran.out.count("line 2, Cert=1,2,127,-1,50: its start file M127.cert is missing")) == (0, 1)
    assert (len(results()), WORK.read_text()) == (2, "Cert=1,2,127,-1,50\n")


def test_a_task_that_fails_stays_and_the_next_one_runs(owl):
    Path("M127.cert").write_bytes(b"short")
    WORK.write_text("Cert=1,2,127,-1,50\nPminus1=1,2,1277,-1,1e12,0\n101\n")
    assert_refused(owl(), "Cert 127 is left in the queue", "5 bytes", "1 more")
    assert (len(results()), len(WORK.read_text().splitlines())) == (1, 2)


def test_a_test_makes_way_for_a_cert_that_comes_later(owl, monkeypatch):
    run_prp = prp_kind.run_prp

    def endless_at_first(*arguments):
        report, stop = arguments[-2:]
        if not results():
            write_start(127)
            Path("worktodo.add").write_text("Cert=1,2,127,-1,50\n")
            report(Progress("PRP", 1, 101, 1.0))
            wait_until(lambda: stop.requested)
        return run_prp(*arguments)

    monkeypatch.setattr(prp_kind, "run_prp", endless_at_first)
    monkeypatch.setattr(dispatcher, "WAIT_SECONDS", 0)
    monkeypatch.setattr(dispatcher, "URGENT_SECONDS", 0)
    WORK.write_text("101\n")
    ran = owl()
    assert (ran.status, summary(results())) == (0, [(127, "Cert", None), (101, "PRP-3", "C")])
    assert "makes way" in ran.out
    assert "Ctrl-C" not in ran.out


def test_settings_for_tests_do_not_get_in_the_way_of_other_commands(owl):
    owl("-prp", 1277, "-proof", 3)
    Path("config.txt").write_text("-iters 100 -tmpDir nowhere")
    assert owl("-pm1", 101, "-B1", 10).status == owl("-tf", 29, "-bits", "10,11").status == owl("-status").status == 0
    assert [result["worktype"] for result in results()] == ["PRP-3", "P-1", "TF"]
    assert owl("-verify", "proof/1277-3.proof", "-results", "nowhere/results.txt").status == 0
    assert_refused(owl("-verify", "none.proof"), "none.proof")


def test_iters_says_why_it_runs_nothing(owl):
    WORK.write_text("Factor=29,10,11\n")
    assert "No PRP or LL test, which is what -iters runs" in owl("-iters", 100).out


def test_a_proof_that_cannot_be_moved_waits_with_its_line_while_the_queue_goes_on(owl):
    Path("proof").touch()
    assert_refused(owl("-prp", 101, "-proof", 2), "cannot use proof")
    WORK.write_text("101\nTest=103\n")
    assert_refused(owl("-proof", 2), "left in the queue", "cannot use proof")
    assert (summary(results()), WORK.read_text()) == ([(103, "LL", "C")], "101\n")
    Path("proof").unlink()
    assert owl("-proof", 2).status == 0
    assert (len(results()), WORK.read_text()) == (2, "")
    assert Path("proof/101-2.proof").read_bytes() == true_proof(101, 2)


def test_proofs_may_go_to_another_disk(owl, monkeypatch):
    def within_a_folder(source, target, replace=Path.replace):
        if source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", within_a_folder)
    assert owl("-prp", 101, "-proof", 2).status == 0
    assert {path.as_posix(): path.read_bytes() for path in Path().glob("proof*/*")} == {
        "proof/101-2.proof": true_proof(101, 2)
    }


def test_iters_is_for_the_first_test_alone(owl):
    content = "Factor=29,10,11\nTest=1277,10,0\n101\n"
    WORK.write_text(content)
    assert "1277 paused by -iters at iteration 100" in owl("-iters", 100, "-workers", 2).out
    assert (results(), WORK.read_text()) == ([], content)
