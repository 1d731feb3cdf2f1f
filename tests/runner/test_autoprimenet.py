"""The files through which AutoPrimeNet drives a program."""

import re
import shutil
from pathlib import Path

import pytest

from owl.display import board
from owl.tasks.checking.schedule import CheckIntervals
from owl.tasks.events import Progress
from owl.tasks.prp import kind as prp_kind
from tests import oracle
from tests.conftest import results, wait_until
from tests.runner.kit import WORK, summary, write_start


def names(pattern):
    return sorted(path.name for path in Path().glob(pattern))


@pytest.mark.parametrize("name", ["worktodo-0.txt", "worktodo-0.add"])
def test_prplls_layout(owl, name):
    Path(name).write_text("PRP=1,2,101,-1\nTest=103\n")
    ran = owl()
    assert names("*.txt") + names("*.log") == ["results-0.txt", "worktodo-0.txt", "gpuowl-0.log"]
    assert (len(results("results-0.txt")), Path("gpuowl-0.log").read_text()) == (2, ran.out)


def test_results_and_log_lines_go_with_their_work_file(owl):
    write_start(127)
    WORK.write_text("107\n")
    Path("worktodo-0.txt").write_text("101\n")
    Path("worktodo-1.txt").write_text("103\nCert=1,2,127,-1,50\n")
    ran = owl()
    assert re.findall(r'"exponent":(\d+)', ran.out) == ["127", "101", "107", "103"]
    assert re.findall(r"(\S+) has no worker of its own", ran.out) == ["worktodo-1.txt"]
    for suffix, exponents in ("", [107]), ("-0", [101]), ("-1", [127, 103]):
        assert [result["exponent"] for result in results(f"results{suffix}.txt")] == exponents
        assert {*map(int, re.findall(r" (\d+) .*OK", Path(f"gpuowl{suffix}.log").read_text()))} == {*exponents}


def test_a_work_file_that_appears_later_is_found(owl, monkeypatch):
    run_prp = prp_kind.run_prp
    monkeypatch.setattr(
        prp_kind, "run_prp", lambda *task: Path("worktodo-0.txt").write_text("Test=103") and run_prp(*task)
    )
    WORK.write_text("101\n")
    owl()
    assert summary(results("results-0.txt")) == [(103, "LL", "C")]


def test_savefiles_give_progress_and_speed(owl):
    owl("-prp", 1277, "-iters", 0)
    owl("-ll", 1277, "-iters", 0)
    assert list(Path().glob("*1277/*")) == []  # k = 0 would be a division by zero
    owl("-prp", 1277, "-iters", 200, "-block", 100)
    owl("-ll", 1277, "-iters", 200, "-block", 100)
    prp, ll = (
        Path(name).read_bytes().split(b"\n")[0] for name in ("1277/1277-000000200.prp", "ll-1277/1277-000000200.ll")
    )
    assert re.fullmatch(rb"OWL PRP 13 N=1\*2\^1277-1 k=200 block=100 res64=[0-9a-f]{16} err=0 time=\d+\.\d+", prp)
    assert re.fullmatch(rb"OWL LL 13 N=1\*2\^1277-1 k=200 time=\d+\.\d+", ll)


@pytest.mark.parametrize(
    ("flag", "source", "name"), [("-prp", "version-12", "1277-000000800.prp"), ("-ll", "ll-hash", "1277.ll.owl")]
)
def test_a_savefile_with_no_time_counts_as_run_at_the_present_pace(owl, monkeypatch, flag, source, name):
    Path("1277").mkdir()
    shutil.copy(oracle.DATA / "savefiles" / f"{source}.bin", Path("1277", name))
    run_interval = CheckIntervals.run
    monkeypatch.setattr(
        CheckIntervals, "run", lambda *arguments, **named: (run_interval(*arguments, **named)[0], 1000.0)
    )
    owl(flag, 1277, "-iters", 400)
    (newest,) = Path().glob("*1277/1277-000001200.*")
    assert float(re.search(rb"time=([\d.]+)", newest.read_bytes())[1]) == pytest.approx(800 * 1000.0, rel=0.01)


def test_the_log_never_stands_still(owl, monkeypatch):
    def silent(*arguments):
        arguments[-2](Progress("proof", 1, 4, 3600.0))
        wait_until(lambda: "101 is at proof 25.00%; ETA 0d 03:00" in Path("gpuowl-0.log").read_text())
        return run_prp(*arguments)

    run_prp = prp_kind.run_prp
    monkeypatch.setattr(prp_kind, "run_prp", silent)
    monkeypatch.setattr(board, "SNAPSHOT_SECONDS", 0.01)
    monkeypatch.setattr(board, "QUIET_SECONDS", 0.01)
    Path("worktodo-0.txt").write_text("101\n")
    assert owl().status == 0


def test_a_job_is_stalled_until_it_advances(folder, monkeypatch):
    monkeypatch.setattr(board, "SNAPSHOT_SECONDS", 0.01)
    monkeypatch.setattr(board, "STALLED_SECONDS", 0.03)
    with board.Board() as jobs:
        jobs.begin(0, 101, "PRP", 0, Path("gpuowl.log"))
        wait_until(lambda: jobs.is_stalled(0))
    jobs.advance(0, Progress("PRP", 1, 101, 1.0))
    assert not jobs.is_stalled(0)


@pytest.mark.parametrize("place", [".", "own"])
def test_the_name_filter_is_pointed_out(owl, folder, place):
    Path("own").mkdir()
    assert "AutoPrimeNet" not in owl("-dir", folder / "own").out
    (folder / place / "prime.ini").touch()
    assert "RESULT_PATTERN" in owl("-dir", folder / "own").out
