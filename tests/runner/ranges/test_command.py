import json
import math
from pathlib import Path

import gmpy2
import pytest

from owl.runner import startup
from owl.runner.ranges import progress, queue
from owl.runner.ranges.exponents import sum_over
from owl.storage import durable
from owl.tasks.tf import batch, short
from tests import oracle
from tests.conftest import assert_refused, finish, results, wait_until
from tests.runner.kit import kill_at
from tests.runner.ranges.kit import assert_each_factor_once, factor_lines, plug_in, primes
from tests.tasks.tf.kit import brute_force

RECORD = Path("owl-records/tf-2-400-1-18.json")
SMALL = "-tf", "2-400", "-bits", "1,18"


@pytest.fixture(autouse=True)
def _no_device(monkeypatch):
    plug_in(monkeypatch.setattr)


def stored():
    return json.loads(RECORD.read_text().partition("\n")[2])[0]


def status(owl):
    return json.loads(owl("-status", "-json").out)


def test_each_prime_gets_one_result_and_each_factor_is_found_once(owl):
    assert (run := owl("-tf", "11-1009", "-bits", "1,20")).status == 0
    assert [r["exponent"] for r in results()].count(1009) == 1
    assert len(results()) == len(primes(11, 1009))
    assert_each_factor_once(11, 1009, 20)
    assert f"165 exponents, {len(factor_lines())} factors found" in run.out
    assert run.out.count(" has a factor: ") == progress.MAX_NAMED


def test_long_exponents_go_level_by_level_and_leave_no_files(owl, no_short_levels):
    assert owl("-tf", "101-140", "-bits", "1,14", "-afterFactor", "never").status == 0
    assert_each_factor_once(101, 140, 14)
    assert [path.name for path in Path().iterdir() if path.is_dir()] == ["owl-records"]
    assert owl("-tf", "131-131", "-bits", "1,14", "-results", "one.txt").status == 0
    assert [(r["bithi"], r["factors"]) for r in results("one.txt")] == [(9, ["263"])]


def test_a_result_does_not_wait_for_the_long_exponent_after_it(owl, monkeypatch, no_short_levels):
    before, run_tf = [], batch.run_tf

    def waiting(work, *more):
        if work.exponent == 137:
            wait_until(results)
            before.extend(r["exponent"] for r in results())
        return run_tf(work, *more)

    monkeypatch.setattr(queue, "clock", lambda: 0.0)
    monkeypatch.setattr(batch, "run_tf", waiting)
    assert (owl("-tf", "131-137", "-bits", "1,10").status, before) == (0, [131])


def test_a_finished_range_is_not_repeated_until_its_record_is_deleted(owl):
    owl(*SMALL)
    assert f"has its results already. To repeat the work, delete {RECORD}" in owl(*SMALL).out
    assert_each_factor_once(2, 400, 18)
    once = factor_lines()
    RECORD.unlink()
    owl(*SMALL)
    assert (len(results()), factor_lines()) == (2 * len(primes(2, 400)), once)


def test_p_minus_1_takes_each_prime(owl):
    assert owl("-pm1", "101-199", "-B1", 10, "-B2", 10).status == 0
    common = {
        p: gmpy2.gcd(gmpy2.powmod(3, 2 * p * 2520, 2**p - 1) - 1, 2**p - 1) % (2**p - 1) for p in primes(101, 199)
    }
    found = [(r["exponent"], r["b1"], math.prod(map(int, r.get("factors", ())))) for r in results()]
    assert found == [(p, 10, common[p] or 1) for p in common]
    assert len(factor_lines()) == sum(len(r.get("factors", ())) for r in results())
    assert [path.name for path in Path().iterdir() if path.is_dir()] == ["owl-records"]
    assert owl("-pm1", "101-199", "-B1", 20, "-B2", 20).status == 0
    assert len(results()) == 2 * len(common)


def test_p_minus_1_finds_about_as_many_factors_as_expected(owl):
    assert owl("-pm1", "1000-1400", "-B1", 100, "-B2", 100).status == 0
    counts = status(owl)["factors"]
    assert counts["found"] == pytest.approx(counts["expected"], abs=3 * counts["expected"] ** 0.5)


def test_several_workers_share_a_range(spawn):
    run = finish(spawn("-pm1", "101-400", "-B1", 10, "-B2", 10, "-workers", 2))
    assert (run.status, "[0] " in run.out, "[1] " in run.out) == (0, True, True)
    assert sorted(r["exponent"] for r in results()) == primes(101, 400)


def test_two_thousand_results_take_the_writes_and_the_files_of_a_few(owl, monkeypatch):
    synced, sync = [], durable.sync_folder
    monkeypatch.setattr(durable, "sync_folder", lambda folder: synced.append(sync(folder)))
    monkeypatch.setattr(queue, "clock", lambda: 0.0)

    def cost(high):
        Path(folder := str(high)).mkdir()
        synced.clear()
        assert owl("-dir", folder, "-tf", f"1000000-{high}", "-bits", "1,23").status == 0
        assert len(results()) == len(primes(1000000, high))
        files = len([*Path().rglob("*")])
        monkeypatch.chdir("..")
        return len(synced), files

    assert cost(1001000) == cost(1027000)


def test_status_shows_a_stopped_range_and_counts_the_factors(owl, monkeypatch):
    kill_at(owl, monkeypatch, batch, "search_together", "-tf", "2-400", "-bits", "1,18")
    (row,) = (task for task in status(owl)["tasks"] if task["work"] == "TF range")
    assert (row["stage"], row["state"], row["done"]) == ("to M400 TF 1-18", "begun", 0)
    owl(*SMALL)
    expected = sum(math.log(max(1, min(18, p / 2) / math.log2(2 * p))) for p in primes(2, 400))
    assert status(owl)["factors"] == {"found": len(factor_lines()), "expected": round(expected, 3)}
    assert f"factors.txt: {len(factor_lines())} factors found, {expected:.1f} expected" in owl("-status").out
    assert status(owl)["tasks"] == []


def test_the_eta_weighs_the_exponents_that_are_left(owl, monkeypatch):
    """Each batch is one exponent, and takes a time in proportion to its number of candidates."""
    now, shown = [0.0], []

    def timed(goals, *more):
        now[0] += 1e9 / goals[0].exponent
        return []

    monkeypatch.setattr(short, "LEAST_SPEED", 2**60)
    monkeypatch.setattr(batch, "MAX_BATCH", 1)
    monkeypatch.setattr(batch, "search_together", timed)
    monkeypatch.setattr(progress, "clock", lambda: now[0])
    monkeypatch.setattr("owl.display.Board.advance", lambda board, job, at: job < 0 and shown.append((now[0], at)))
    assert owl("-tf", "1000-3000", "-bits", "1,60").status == 0
    for then, at in shown[50:-50]:
        assert at.seconds_left == pytest.approx(now[0] - then, rel=0.15)
        assert at.total == pytest.approx(len(primes(1000, 3000)), rel=0.05)
    assert shown[-1][1].done == shown[-1][1].total == len(primes(1000, 3000))


def test_the_number_of_primes_is_estimated_at_any_size():
    assert sum_over([(2, 2**32 + 15)]) == pytest.approx(203280221, rel=0.02)
    assert sum_over([(3000000019, 3000000037)]) == 1


@pytest.mark.parametrize(
    ("after_factor", "of_11", "of_113"), [("level", None, None), ("class", None, None), ("never", [], ["23279"])]
)
@pytest.mark.parametrize("is_short", [True, False])
def test_known_factors_are_not_reported_again(owl, monkeypatch, after_factor, of_11, of_113, is_short):
    monkeypatch.setattr(short, "SHORT_SECONDS", float(is_short))
    Path("known.txt").write_text("11,23\n11,89\n113,3391\n29,234\n")
    run = owl("-tf", "11-113", "-bits", "1,15", "-known", "known.txt", "-afterFactor", after_factor)
    assert "known.txt line 4: 234 is not a factor of 2^29 - 1" in run.out
    found = {r["exponent"]: [] for r in results()}
    for result in results():
        found[result["exponent"]] += result.get("factors", [])
    assert (found.get(11), found.get(113), found[29][0]) == (of_11, of_113, "233")


def test_known_factors_hold_for_flags_and_lines(owl):
    Path("known.txt").write_text("113 3391\n131 263\n11 23 89\n")
    Path("worktodo.txt").write_text('Factor=131,1,20\nPminus1=1,2,131,-1,10,10\nFactor=113,1,15,"3391"\n')
    assert owl("-known", "known.txt").out.count("131 is skipped, as -known lists a factor of it") == 2
    assert Path("worktodo.txt").read_text() == ""
    for words in ("-pm1", 113, "-B1", 10, "-B2", 10), ("-pm1", 11, "-B1", 10), ("-tf", 131, "-bits", "1,20"):
        assert owl(*words, "-known", "known.txt", "-afterFactor", "never").status == 0
    assert [(r["exponent"], r["worktype"]) for r in results()] == [(113, "TF"), (113, "P-1"), (131, "TF")]
    assert (results()[0]["factors"], results()[1]["known-factors"]) == (["23279"], ["3391"])
    assert not {"3391", "263"} & {factor for r in results() for factor in r.get("factors", ())}


def test_the_list_of_known_factors_may_go_once_it_has_been_read(owl, monkeypatch):
    """AutoPrimeNet may move a results file away before a worker starts, as it does again after a pause."""
    read = startup.read_known_factors
    monkeypatch.setattr(startup, "read_known_factors", lambda path: (read(path), path.unlink()))
    Path("known.txt").write_text("11,23\n")
    assert owl("-pm1", "11-13", "-B1", 10, "-B2", 10, "-known", "known.txt", "-workers", 2).status == 0
    assert [r["exponent"] for r in results()] == [13]


def test_a_factor_of_each_kind_of_work_is_listed_once(owl):
    Path("factors.txt").write_text("M11 has a factor: 23")
    Path("worktodo.txt").write_text("Factor=11,1,7\nB1=10,B2=10;PRP=1,2,83,-1,1,2\nPminus1=1,2,131,-1,2,2\n")
    assert owl().status == 0
    found = sorted(f"M{r['exponent']} has a factor: {q}" for r in results() for q in r["factors"])
    assert factor_lines() == found
    assert {"M11 has a factor: 89", "M83 has a factor: 167", "M131 has a factor: 263"} <= {*found}


@pytest.mark.parametrize("text", ["101-113", "M101-M113", "101 \u2013 113", "0.000101M-1.13e2", "98-126"])
def test_a_range_as_people_type_it(owl, text):
    assert owl("-tf", text, "-bits", "1,9").status == 0
    assert [r["exponent"] for r in results()] == [101, 103, 107, 109, 113]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-tf 200-100 -bits 1,20", "the range ends below its start"),
        ("-pm1 200-100", "the range ends below its start"),
        ("-tf 114-126 -bits 1,20", "there is no prime exponent from 114 to 126"),
        ("-pm1 0-1", "there is no prime exponent from 0 to 1"),
        ("-tf 2-4294967296 -bits 1,20", "must end at 4294967295 or below"),
        ("-tf 1e90-1e99 -bits 1,20", "must end at 4294967295 or below"),
        ("-pm1 2-1200000001", "must end at 1200000000 or below"),
        ("-tf 100- -bits 1,20", "a range such as 1000-2000"),
        ("-tf 1-2-3 -bits 1,20", "a range such as 1000-2000"),
        ("-tf 100-200", "-tf with a range needs -bits"),
        ("-tf 100-200 -k 1,5", "-tf with a range needs -bits"),
        ("-tf 100-200 -bits 20,20", "the upper bit level must be above the lower"),
        ("-tf 4e9-4.1e9 -bits 1,96", "95 bits at most"),
        ("-tf 100-4e9 -bits 1,90", "k below 2^64"),
        ("-tune -tf 100-200 -bits 1,20", "-tune takes one exponent"),
        ("-prp 100-200", "give the exponent P"),
        ("-tf 100-200 -bits 1,20 -known missing.txt", "there is no file"),
    ],
)
def test_refusals(owl, words, message):
    assert_refused(owl(*words.split()), message)
    assert not Path("owl-records").exists()


def test_a_damaged_record_is_restored_from_its_copy_or_else_refused(owl):
    owl(*SMALL)
    RECORD.write_text("")
    assert "has its results already" in owl(*SMALL).out
    assert stored()["left"] == []
    for path in RECORD, RECORD.with_suffix(".copy"):
        path.write_text("")
    assert_refused(owl(*SMALL), "is damaged")
    assert_each_factor_once(2, 400, 18)


@pytest.mark.parametrize("is_begun", [False, True])
def test_a_kill_within_a_save_leaves_no_marker_and_no_old_copy(owl, is_begun):
    Path("owl-records").mkdir()
    if is_begun:
        owl(*SMALL)
        RECORD.with_suffix(".copy").write_bytes((oracle.DATA / "records" / "range-1.json").read_bytes())
    RECORD.with_suffix(".pending").touch()
    assert owl().status == 0
    assert not RECORD.with_suffix(".pending").exists()
    assert durable.read(RECORD.with_suffix(".copy")) == durable.read(RECORD)
    owl(*SMALL)
    assert_each_factor_once(2, 400, 18)


def test_version_1_of_the_record_and_of_the_expected_count_opens(owl):
    """It was killed after it had written the first of its two results."""
    Path("owl-records").mkdir()
    for name, path in ("range-1.json", RECORD), ("expected-1.json", RECORD.with_name("expected.json")):
        path.write_bytes((oracle.DATA / "records" / name).read_bytes())
    Path("results.txt").write_text(json.dumps(stored()["results"][0], separators=(",", ":")) + "\n")
    assert owl(*SMALL).status == 0
    assert [r["exponent"] for r in results()] == [379, 383, 373, 389, 397]
    assert factor_lines() == sorted(
        f"M{p} has a factor: {q}" for p in (373, 383, 389, 397) for q in brute_force(p, 1, 18)
    )
    assert status(owl)["factors"]["expected"] == pytest.approx(50 + 3 * 0.627, abs=0.01)
