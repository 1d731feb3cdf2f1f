"""A kill before each change to the disk in turn, and then a second run to the end."""

import errno
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from owl.storage import durable
from tests.conftest import results
from tests.runner.kit import AID, NO_FACTOR, summary, write_start
from tests.tasks.kit import failing_once

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks")

# It forks for each run, so that owl is imported only once. at-N is the folder in which step N was the last.
CAMPAIGN = """
import itertools, os, shutil, sys, bs4.dammit
from owl.cli import main as cli
from owl.storage import sharedfile
from owl.tasks.tf import short
short.SHORT_SECONDS = 0
os.fsync = lambda descriptor: None
sharedfile.GRACE_SECONDS = 0

def status_of(place, words, last_step=0):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps = itertools.count(1)
    def kill(event, args):
        changes = event in ("os.rename", "os.remove", "os.rmdir") and os.path.exists(args[0])
        writes_result = event == "open" and str(args[0]).endswith("results.txt")
        is_routine = (changes or writes_result) and any(part in str(args[0]) for part in sys.argv[1].split())
        if (changes or writes_result) and not is_routine and next(steps) == last_step:
            os._exit(99)
    sys.addaudithook(kill)
    os.chdir(place)
    os._exit(cli.main(words.split()))

for step in itertools.count(1):
    place = shutil.copytree("start", f"at-{step}")
    status = status_of(place, sys.argv[2], step)
    assert status in (0, 99) and not any(status_of(place, words) for words in sys.argv[3:]), step
    if status == 0:
        break
"""


def campaign(first, *later, routine=".lck .seen .old .commit owl-status"):
    """No kill comes before a change to a file that has a word of `routine` in its name."""
    done = subprocess.run([sys.executable, "-c", CAMPAIGN, routine, first, *later], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    places = list(Path().glob("at-*"))
    assert len(places) > 4
    return places


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (f"{NO_FACTOR}PRP={AID},1,2,101,-1,60,2", [(101, "P-1", "NF"), (101, "PRP-3", "C")]),
        ("B1=10,B2=10;PRP=1,2,83,-1,1,2\nTest=83", [(83, "P-1", "F")]),
        ("Test=101", [(101, "LL", "C")]),
        (f"Cert={AID},1,2,127,-1,100", [(127, "Cert", None)]),
        ("Factor=29,9,13\nPRP=29", [(29, "TF", "NF"), (29, "TF", "F")]),
    ],
    ids=["P-1 and a proof", "a factor", "LL", "Cert", "TF"],
)
def test_each_result_is_written_once(folder, lines, expected):
    start = folder / "start"
    start.mkdir()
    (start / "worktodo.txt").write_text(f"# before\n{lines}\n# after\n")
    if "Cert" in lines:
        write_start(127, start, squarings=100)
    for place in campaign(*["-cleanup -proof 2 -block 60"] * 2):
        found = results(place / "results.txt")
        assert summary(found) == expected, place
        assert (place / "worktodo.txt").read_text() == "# before\n# after\n"
        assert not [*place.glob("*.lck"), *place.glob("*.cert"), *place.glob("*.done*"), *place.glob("*[0-9]/*")], place
        proofs = [hashlib.md5(path.read_bytes()).hexdigest() for path in place.glob("proof/*")]
        assert proofs == [result["proof"]["md5"] for result in found if result["worktype"] == "PRP-3"]


def test_a_kill_at_a_lock_too_and_a_line_that_then_gains_an_id(owl, folder):
    """As it would from AutoPrimeNet."""
    (folder / "start").mkdir()
    (folder / "start/worktodo.txt").write_text("# before\nPRP=1,2,101,-1\n# after\n")
    for place in campaign("-cleanup -block 60", routine="owl-status"):
        work = folder / place / "worktodo.txt"
        work.write_text(work.read_text().replace("PRP=", f"PRP={AID},"))
        assert owl("-dir", work.parent, "-cleanup").status == 0
        assert (summary(results()), work.read_text()) == ([(101, "PRP-3", "C")], "# before\n# after\n")
        assert not list(Path().glob("*.lck"))


def test_a_line_from_the_pool_is_run_by_exactly_one_folder(folder):
    for name in "pool", "a", "b":
        (folder / "start" / name).mkdir(parents=True)
    (folder / "start/pool/worktodo.txt").write_text("# before\nFactor=67,20,21\n# between\nFactor=71,10,11\n")
    own = "-dir {0} -pool ../pool -results results.txt".format
    for place in campaign(own("a"), own("b"), own("a")):
        found = results(place / "a/results.txt") + results(place / "b/results.txt")
        assert sorted(result["exponent"] for result in found) == [67, 71], place
        assert (place / "pool/worktodo.txt").read_text() == "# before\n# between\n"
        assert not any(path.read_text() for path in place.glob("[ab]/worktodo.txt"))


def test_what_a_kill_left_is_tidied_though_the_disk_is_full_at_first(owl, monkeypatch):
    assert owl("-prp", 101, "-iters", 50).status == 0
    assert Path("101").exists()
    Path("owl-101.done").write_text("PRP=1,2,101,-1\n")
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0)
    monkeypatch.setattr(os, "link", failing_once(os.link, errno.ENOSPC))
    assert owl("-cleanup").status == 0
    assert not [*Path().glob("*101*")]
