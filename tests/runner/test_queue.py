import gc
import itertools
import logging
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import gmpy2
import pytest

from owl.gimps import resultsfile, worklines
from owl.runner.workers import worker
from tests.conftest import assert_refused, finish, read_until, results
from tests.faults import FaultyDevice
from tests.runner.kit import WORK, aid_of, write_start
from tests.tasks.kit import skip_syncs
from tests.tasks.proof.kit import true_proof


@pytest.mark.parametrize("content", [None, "", "# nothing yet\n"])
def test_with_no_work_it_shows_a_line_that_works(owl, folder, content):
    if content is not None:
        WORK.write_text(content)
    ran = owl()
    assert ran.status == 0
    line, path = ran.out.split("such as ")[1].strip().split(" in ")
    assert Path(path) == folder / WORK
    WORK.write_text(line)
    owl(device=FaultyDevice())
    assert len(results()) == 1


def test_a_queue_with_nothing_that_can_run_is_a_failure(owl):
    WORK.write_text("PRP=1,2,1001,-1\n")
    assert_refused(owl(), "no line can be run", "worktodo.txt")


def test_prp_ignores_the_work_file(owl):
    WORK.write_text("101\n103\n")
    owl("-prp", 101)
    assert WORK.read_text() == "101\n103\n"
    assert len(results()) == 1


@pytest.mark.parametrize(
    ("p", "flags", "kept"), [(101, [], True), (101, ["-cleanup"], False), (107, ["-cleanup"], True)]
)
@pytest.mark.parametrize(("test", "prefix"), [("-prp", ""), ("-ll", "ll-")])
def test_cleanup_is_for_composites_only(owl, test, prefix, p, flags, kept):
    owl(test, p, *flags)
    assert [result["status"] for result in results()] == ["P" if gmpy2.is_prime(2**p - 1) else "C"]
    assert Path(f"{prefix}{p}").exists() == any(Path().glob(f"{prefix}{p}/{p}-*")) == kept


def test_wait_takes_work_that_comes_later(spawn):
    process = spawn("-wait", before="from owl.runner import dispatcher; dispatcher.WAIT_SECONDS = 0.1")
    read_until(process, "Waiting for work")
    Path("draft").write_text("101\n")
    Path("draft").rename("worktodo.add")
    read_until(process, "Waiting for work")
    assert len(results()) == 1
    assert process.poll() is None


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_owl_works_with_its_output_closed(folder):
    subprocess.run(["sh", "-c", '"$0" -m owl -prp 101 >&-', sys.executable], check=True)
    assert len(results()) == 1


def test_a_second_owl_refuses_until_the_first_is_killed(owl, spawn):
    first = spawn("-wait")
    read_until(first, "Waiting for work")
    assert_refused(owl("-prp", 101), "another owl")
    first.kill()
    finish(first)
    assert owl("-prp", 101).status == 0


def test_memory_stays_flat_over_500_mixed_tasks(owl, monkeypatch):
    skip_syncs(monkeypatch)
    exponents = itertools.cycle(p for p in range(100, 200) if gmpy2.is_prime(p))
    Path("given.proof").write_bytes(true_proof(211, 2))
    forms = ["PRP={},{}", "Test={},{}", "Pminus1={},1,2,1277,-1,10,100", "Factor={},67,20,21"]
    forms += ['PRP={},1,2,223,-1,"18287"', "Verify=given.proof"]
    WORK.write_text("".join(forms[n % 6].format(aid_of(n), next(exponents)) + "\n" for n in range(432)))
    tasks, held, run = itertools.count(1), [], worker.Worker._run

    def measuring(*args):
        task = next(tasks)
        if task % 7 == 1:  # a Cert goes first, so those that stood in the queue would all be done before any count
            write_start(227)
            Path("draft").write_text(f"Cert={aid_of(1000 + task)},1,2,227,-1,50\n")
            Path("draft").rename("worktodo.add")
        if task in (200, 501):
            gc.collect()
            sys._clear_type_cache()  # it holds up to 4096 names
            held.append(sys.getallocatedblocks())
        return run(*args)

    monkeypatch.setattr(worker.Worker, "_run", measuring)
    monkeypatch.setattr(logging.getLogger("owl"), "propagate", False)  # or pytest keeps every record
    with Path("console.txt").open("w") as console, redirect_stdout(console):
        assert owl("-cleanup", "-proof", 1).status == 0
    kinds = Counter(result["worktype"] for result in results())
    assert kinds == {"PRP-3": 144, "LL": 72, "P-1": 72, "TF": 72, "Cert": 72}
    assert held[1] - held[0] < 300 * 4  # gmpy2 keeps three numbers of each GCD


def test_each_engine_is_closed(owl):
    WORK.write_text("101\n103\n")
    device = FaultyDevice()
    owl(device=device)
    assert [engine.closed for engine in device.engines] == [True, True]


def test_a_long_queue_and_many_results_are_parsed_once(owl, monkeypatch):
    calls = Counter()

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *text: calls.update([module]) or function(*text))

    count(worklines, "parse")
    count(resultsfile, "parse")
    WORK.write_text(
        "".join(f"Factor={n:032X},67,20,21\n" for n in range(20)) + "".join(f"# {n}\n" for n in range(2000))
    )
    Path("results.txt").write_text('{"exponent":67,"worktype":"TF","program":{"name":"owl"}}\n' * 2000)
    assert owl().status == 0
    assert len(results()) == 2020
    assert calls[worklines] == 2020
    assert calls[resultsfile] < 2100
