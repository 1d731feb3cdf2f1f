"""A range is killed again and again, at seeded places among its changes to the disk, until it is done."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import results
from tests.runner.ranges.kit import assert_each_factor_once, primes

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks")

# It forks for each run, so that owl is imported only once. A kill comes before a change, or in the middle of an append.
# Between runs a client may move the results file away, and another command may run in the folder.
KILLS = """
import itertools, os, random, signal, sys, bs4.dammit
from pathlib import Path
from owl.cli import main as cli
from owl.runner.ranges import queue
from owl.runner.workers import manager
from owl.storage import durable
from owl.tasks.tf import batch, short
from tests.runner.ranges.kit import plug_in
seed, short.SHORT_SECONDS, words = int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
plug_in(setattr)
os.fsync, manager.needs_process, batch.MAX_BATCH, queue.WRITE_SECONDS = lambda file: None, lambda settings: False, 7, 0
rng, append_to = random.Random(seed), durable.append_to

def status_of(words, last_step):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps = itertools.count(1)
    def step():
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)
    def audit(event, args):
        if event in ("os.rename", "os.remove", "os.rmdir", "os.link") and "owl-status" not in str(args[0]):
            step()
    def append_by_lines(file, data):
        for line in data.splitlines(keepends=True):
            append_to(file, line)
            step()
    sys.addaudithook(audit)
    durable.append_to = append_by_lines
    os._exit(cli.main(words))

for kills in itertools.count():
    if (status := status_of(words, rng.randrange(1, 150))) == 0:
        break
    assert status == -signal.SIGKILL, status
    if rng.random() < 0.3:
        assert status_of([], rng.randrange(1, 40)) in (0, -signal.SIGKILL)
    if rng.random() < 0.3 and Path("results.txt").exists():
        Path("results.txt").rename(f"sent-{kills}")
sent = [path.read_text() for path in (*Path().glob("sent-*"), *Path().glob("results.txt"))]
Path("results.txt").write_text("".join(sent))
print(f"\\n{kills}")
"""


def kills(seed, short_seconds, *words):
    words = [sys.executable, "-c", KILLS, *map(str, (seed, short_seconds, *words))]
    done = subprocess.run(words, capture_output=True, text=True, cwd=Path.cwd())
    assert done.returncode == 0, done.stderr
    assert not [*Path().glob("*.lck"), *Path().glob(".owl-*"), *Path().glob("*-*-*/")]
    assert sorted(path.suffix for path in Path("owl-records").iterdir()) == [".copy", ".json", ".json"]
    return int(done.stdout.split()[-1])


@pytest.fixture(autouse=True)
def _finds_the_tests(folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)


@pytest.mark.parametrize(("seed", "short_seconds", "high", "bits"), [(1, 1, 1100, 17), (2, 0, 280, 11)])
def test_no_result_of_trial_factoring_is_lost_or_doubled(seed, short_seconds, high, bits):
    assert kills(seed, short_seconds, "-tf", f"97-{high}", "-bits", f"1,{bits}", "-afterFactor", "never") >= 10
    assert_each_factor_once(97, high, bits)
    expected = sum(math.log(bits / math.log2(2 * p)) for p in primes(97, high))
    assert json.loads(Path("owl-records/expected.json").read_text())["expected"] == pytest.approx(expected)


def test_no_result_of_p_minus_1_is_lost_or_doubled():
    assert kills(3, 1, "-pm1", "100-230", "-B1", 10, "-B2", 100) >= 10
    assert sorted(result["exponent"] for result in results()) == primes(100, 230)
