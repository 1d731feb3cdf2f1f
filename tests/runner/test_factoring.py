"""What P-1 and trial factoring do to the queue."""

import signal
import threading
import time
from pathlib import Path

import pytest

from owl.arithmetic.exact import ExactBankFactory
from owl.tasks.pm1 import factors
from owl.tasks.pm1 import kind as pm1_kind
from owl.tasks.prp import kind as prp_kind
from owl.tasks.tf import kind as tf_kind
from tests import oracle
from tests.conftest import results, wait_until
from tests.runner.kit import AID, NO_FACTOR, WORK, summary
from tests.tasks.pm1.kit import FaultyBankFactory

STAGE_1 = "B1=10,B2=10;"  # finds 5399, of M2699, and nothing of M1277


@pytest.fixture
def gcd_ends(monkeypatch):
    """Each GCD lasts until this is set."""
    may_end, find = threading.Event(), factors.find
    monkeypatch.setattr(factors, "find", lambda *arguments: may_end.wait() and find(*arguments))
    monkeypatch.setattr("owl.tasks.pm1.run.QUICK_GCD_EXPONENT", 0)
    yield may_end
    may_end.set()


def around_prp(monkeypatch, before=lambda stop: None, after=lambda: None):
    run_prp = prp_kind.run_prp

    def wrapped(*arguments):
        before(arguments[-1])
        result = run_prp(*arguments)
        after()
        return result

    monkeypatch.setattr(prp_kind, "run_prp", wrapped)


@pytest.mark.parametrize(("line", "test"), [(f"PRP={AID},1,2,1277,-1,60,2", "PRP-3"), (f"Test={AID},1277,60,0", "LL")])
def test_pm1_comes_before_the_test_under_the_same_id(owl, line, test):
    WORK.write_text(NO_FACTOR + line)
    assert owl().status == 0
    assert summary(results()) == [(1277, "P-1", "NF"), (1277, test, "C")]
    assert [result["aid"] for result in results()] == [AID, AID]


def test_pm1_that_does_not_pay_is_left_out(owl):
    WORK.write_text("PRP=1,2,1277,-1,99,1\n")
    assert owl().status == 0
    assert summary(results()) == [(1277, "PRP-3", "C")]


@pytest.mark.parametrize(("k", "kinds"), [(20, ["P-1", "PRP-3"]), (600, ["PRP-3"])])
def test_a_test_that_is_well_under_way_just_goes_on(owl, folder, k, kinds):
    oracle.write_savefile(folder, 1277, k, 20)
    WORK.write_text(f"{NO_FACTOR}PRP=1,2,1277,-1,60,2\n")
    owl()
    assert [result["worktype"] for result in results()] == kinds


def test_the_line_says_that_pm1_is_done_while_the_test_runs(owl, monkeypatch, gcd_ends):
    def before(stop):
        gcd_ends.set()
        wait_until(lambda: WORK.read_text() == f"{STAGE_1}PRP=1,2,1277,-1,60,0\n")
        assert summary(results()) == [(1277, "P-1", "NF")]

    around_prp(monkeypatch, before)
    WORK.write_text(f"{STAGE_1}PRP=1,2,1277,-1,60,1.3\n")
    assert (owl().status, len(results())) == (0, 2)


def test_a_factor_stops_the_test_that_has_begun(owl, monkeypatch, gcd_ends):
    around_prp(
        monkeypatch, before=lambda stop: gcd_ends.is_set() or gcd_ends.set() or wait_until(lambda: stop.requested)
    )
    WORK.write_text(f"{STAGE_1}PRP=1,2,2699,-1,10,2\n101\n")
    assert owl().status == 0
    assert (summary(results()), WORK.read_text()) == ([(2699, "P-1", "F"), (101, "PRP-3", "C")], "")


@pytest.mark.parametrize(("p", "expected"), [(2699, ["F"]), (1277, ["NF", "C"])])
def test_a_test_that_ends_before_the_gcd_waits_for_it(owl, monkeypatch, gcd_ends, p, expected):
    around_prp(monkeypatch, after=threading.Timer(0.1, gcd_ends.set).start)
    WORK.write_text(f"{STAGE_1}PRP=1,2,{p},-1,10,2\n")
    assert owl("-proof", 2).status == 0
    assert [result["status"] for result in results()] == expected
    assert [path.parent.name for path in Path().glob("**/*.proof")] == ["proof"] * ("C" in expected)
    assert not Path(f"{p}/proof").exists()


def test_the_next_task_runs_during_the_gcd_which_is_awaited(owl, gcd_ends):
    threading.Thread(target=lambda: wait_until(results) or gcd_ends.set(), daemon=True).start()
    WORK.write_text(f"{STAGE_1}Pfactor=2699\nPRP=2699\n101\n")
    assert owl().status == 0
    assert (summary(results()), WORK.read_text()) == ([(101, "PRP-3", "C"), (2699, "P-1", "F")], "")


def test_a_stop_during_the_gcd_loses_nothing(owl, monkeypatch, gcd_ends):
    WORK.write_text(line := f"{STAGE_1}PRP=1,2,2699,-1,10,2\n")
    with monkeypatch.context() as patch:
        around_prp(patch, after=lambda: signal.raise_signal(signal.SIGTERM))
        ran = owl()
    assert (ran.status, results(), WORK.read_text()) == (0, [], line)
    gcd_ends.set()
    assert owl().status == 0
    assert summary(results()) == [(2699, "P-1", "F")]


def test_a_stop_as_pm1_is_found_not_to_pay_begins_no_test(owl, monkeypatch):
    monkeypatch.setattr(pm1_kind, "run_pm1", lambda *arguments: signal.raise_signal(signal.SIGTERM) or time.sleep(0.3))
    WORK.write_text("PRP=1,2,1277,-1,99,1\n")
    assert (owl().status, results()) == (0, [])


def test_a_pm1_that_cannot_fit_does_not_hold_up_its_test(owl):
    WORK.write_text(f"{NO_FACTOR}PRP=1,2,1277,-1,60,2\n")
    ran = owl(banks=ExactBankFactory(100))
    assert (ran.status, summary(results())) == (0, [(1277, "PRP-3", "C")])
    assert "P-1 is left out: P-1 stage 2 of 1277 needs at least 1 MiB" in ran.out


def test_nor_does_a_stage_2_that_cannot_be_allocated(owl):
    WORK.write_text(f"{NO_FACTOR}PRP=1,2,1277,-1,60,2\n")
    ran = owl(banks=FaultyBankFactory(really_fit=0))
    assert (ran.status, summary(results())) == (0, [(1277, "P-1", "NF"), (1277, "PRP-3", "C")])
    assert "b2" not in results()[0]
    assert "P-1 ends after stage 1: not even the least" in ran.out


@pytest.mark.parametrize("most", [1, 3])
def test_gcds_do_not_pile_up_behind_a_fast_device(owl, monkeypatch, most):
    monkeypatch.setattr("owl.runner.workers.worker.MAX_BACKGROUND", most)
    under_way, counts = set(), []

    def slow(multiple, exponent, *rest):
        under_way.add(exponent)
        counts.append(len(under_way))
        time.sleep(0.15)
        under_way.remove(exponent)
        return ()

    monkeypatch.setattr(factors, "find", slow)
    monkeypatch.setattr("owl.tasks.pm1.run.QUICK_GCD_EXPONENT", 0)
    WORK.write_text("".join(f"{STAGE_1}Pfactor={p}\n" for p in (101, 103, 107, 109, 113, 127)))
    assert (owl().status, len(results())) == (0, 6)
    assert max(counts) <= most + 1


def test_a_stop_does_not_wait_for_the_gcds_that_hold_up_the_device(owl, monkeypatch, gcd_ends):
    monkeypatch.setattr("owl.runner.workers.worker.MAX_BACKGROUND", 1)
    run_pm1 = pm1_kind.run_pm1

    def then_stop(assignment, *arguments):
        future = run_pm1(assignment, *arguments)
        if assignment.exponent == 103:
            signal.raise_signal(signal.SIGTERM)
        return future

    monkeypatch.setattr(pm1_kind, "run_pm1", then_stop)
    WORK.write_text(lines := f"{STAGE_1}Pfactor=101\n{STAGE_1}Pfactor=103\n")
    assert (owl().status, results(), WORK.read_text()) == (0, [], lines)


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("Pfactor=1277", 1),
        (f"Pminus1={AID},1,2,1277,-1,10,100", 1),
        (f"Pfactor={AID},1277", 0),
        (f"{NO_FACTOR}Test=1277,60,0", 1),
    ],
)
def test_a_finished_pm1_keeps_only_what_higher_bounds_could_use(owl, line, kept):
    WORK.write_text(line)
    assert (owl().status, results()[0]["worktype"]) == (0, "P-1")
    assert len(list(Path().glob("1277/*.pm1"))) == kept


def test_a_test_that_is_dropped_for_a_factor_leaves_no_residues(owl):
    owl("-prp", 2699, "-proof", 4, "-iters", 1000)
    assert list(Path("2699/proof").iterdir())
    WORK.write_text(f"{STAGE_1}Pfactor=2699\nPRP=2699\n")
    assert (owl().status, summary(results())) == (0, [(2699, "P-1", "F")])
    assert not Path("2699/proof").exists()


def test_a_result_names_the_primes_that_stage_2_was_told_to_skip(owl):
    for start in (5000, 11):
        WORK.write_text(f"Pminus1=1,2,1277,-1,10,6000,60,{start}")
        owl()
    bounds = [[result.get(name) for name in ("b2", "b2-start", "b2-end")] for result in results()]
    assert bounds == [[None, 5000, 6000], [6000, None, None]]


def levels():
    return [(result["bitlo"], result["bithi"], result["status"]) for result in results() if "bitlo" in result]


@pytest.mark.usefixtures("no_short_levels")
def test_each_level_has_a_result_and_raises_the_line(owl, monkeypatch):
    run_tf, seen = tf_kind.run_tf, []

    def watched(*arguments):
        for result in run_tf(*arguments):
            seen.append(WORK.read_text())
            yield result

    monkeypatch.setattr(tf_kind, "run_tf", watched)
    WORK.write_text("Factor=N/A,67,20,23 # mine\n")
    owl()
    assert seen == [f"Factor=N/A,67,{low},23 # mine\n" for low in (20, 21, 22)]
    assert (levels(), WORK.read_text()) == ([(20, 21, "NF"), (21, 22, "NF"), (22, 23, "NF")], "")


@pytest.mark.usefixtures("no_short_levels")
def test_a_line_that_is_shortened_meanwhile_ends_sooner(owl, monkeypatch):
    run_tf = tf_kind.run_tf
    monkeypatch.setattr(tf_kind, "run_tf", lambda *arguments: WORK.write_text("Factor=67,20,21") and run_tf(*arguments))
    WORK.write_text("Factor=67,20,25")
    owl()
    assert (levels(), WORK.read_text()) == ([(20, 21, "NF")], "")


@pytest.mark.usefixtures("no_short_levels")
def test_a_factor_drops_the_work_that_does_not_know_of_it(owl):
    WORK.write_text('Factor=29,10,12\nFactor=29,12,13\nPfactor=29\nPRP=1,2,29,-1,"233"\nPRP=1,2,29,-1,"1103"\n229\n')
    Path("worktodo-7.txt").write_text("Factor=29,9,11\nTest=29\n")
    ran = owl()
    assert ran.out.count("is dropped from") == 5
    assert [(result["exponent"], result.get("known-factors")) for result in results()] == [
        (29, None),
        (29, ["1103"]),
        (229, None),
    ]


@pytest.mark.usefixtures("no_short_levels")
def test_after_factor_never_goes_on(owl):
    WORK.write_text("Factor=29,10,12\nPRP=29\n")
    owl("-afterFactor", "never")
    assert (levels(), len(results())) == ([(10, 11, "F"), (11, 12, "F")], 3)


def test_a_span_of_k_without_a_factor_is_no_result(owl):
    ran = owl("-tf", 67, "-k", "1,1000")
    assert (ran.status, results()) == (0, [])
    assert "no new factor" in ran.out


@pytest.mark.usefixtures("no_short_levels")
def test_the_same_command_goes_on_after_the_levels_on_record(owl):
    owl("-tf", 67, "-bits", "1,12")
    ran = owl("-tf", 67, "-bits", "1,14")
    assert "67 TF 11-12 has its result already" in ran.out
    assert (ran.out.count("no new factor"), levels()[-2:]) == (2, [(12, 13, "NF"), (13, 14, "NF")])
