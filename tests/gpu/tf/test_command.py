"""Trial factoring through the `owl` command, on the real kernels."""

from tests import signals
from tests.conftest import finish, read_until, results
from tests.gpu.tf.kit import shares_builds
from tests.runner.ranges.kit import assert_each_factor_once

pytestmark = shares_builds

SLOWLY = """import time
from owl.tasks.tf import short, sweep
short.SHORT_SECONDS = 0
sweep.PIECE_SECONDS, sweep.FIRST_PIECE, sweep.clock = 0, 1000, lambda: time.sleep(0.05) or time.monotonic()"""


def summary():
    return [(r["status"], r["bitlo"], r["bithi"], r["rangecomplete"], r.get("factors")) for r in results()]


def test_short_levels_of_a_line_give_one_result(owl, folder):
    (folder / "worktodo.txt").write_text("Factor=N/A,60008387,1,40\nFactor=N/A,60002251,36,45\n")
    assert owl().status == 0
    assert summary() == [("NF", 1, 40, True, None), ("F", 36, 45, True, ["299171223487"])]
    assert not (folder / "worktodo.txt").read_text()
    assert not list(folder.glob("*/*.tf*"))


def test_a_line_gives_a_result_for_each_level_up_to_a_factor(owl, folder, no_short_levels):
    (folder / "worktodo.txt").write_text("Factor=N/A,60008387,36,37\nFactor=N/A,60002251,36,45\n")
    assert owl().status == 0
    assert summary() == [
        *(("NF", low, low + 1, True, None) for low in (36, 36, 37)),
        ("F", 38, 39, True, ["299171223487"]),
    ]
    assert not (folder / "worktodo.txt").read_text()
    assert not list(folder.glob("*/*.tf*"))


def test_a_range_finds_each_factor_that_brute_force_does_once(owl):
    assert owl("-tf", "2-3000", "-bits", "1,22").status == 0
    assert_each_factor_once(2, 3000, 22)


def test_a_span_finds_a_factor_of_91_bits(owl):
    factor, p = 1843219477441396918859201743, 51612269
    assert owl("-tf", p, "-k", f"{factor // (2 * p) - 5000},{factor // (2 * p)}").status == 0
    assert summary() == [("F", 90, 91, False, [str(factor)])]


def test_a_kill_and_a_stop_lose_no_factor(spawn):
    words = "-tf", 332196311, "-bits", "49,50"
    first = spawn(*words, before=SLOWLY)
    read_until(first, "finds the factor")
    first.kill()
    finish(first)
    second = spawn(*words, before=SLOWLY)
    read_until(second, "resumes at class")
    signals.send(second.pid, "SIGINT")
    assert finish(second).status == 0
    assert not results()
    assert "finds the factor" not in finish(spawn(*words)).out
    assert summary() == [("F", 49, 50, True, ["970079667382201"])]
