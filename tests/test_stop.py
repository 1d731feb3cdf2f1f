import re
import signal
from pathlib import Path

import pytest

from tests import oracle, signals
from tests.conftest import finish, read_until, results, wait_until

P = 9973
# From its second block on, the engine says so and waits for the file `go`.
HELD_ENGINE = """
import time
from owl.arithmetic.exact import ExactEngine
square = ExactEngine.square
def held(engine, r, times=1, **constants):
    if os.path.exists("9973") and not os.path.exists("go"):
        print("held", flush=True)
        while not os.path.exists("go"):
            time.sleep(0.01)
    square(engine, r, times, **constants)
ExactEngine.square = held
"""
GOES_ON_WHEN_STOPPED = """
from owl.stop import Stop
request = Stop.requested.fset
Stop.requested = property(Stop.requested.fget, lambda stop, value: request(stop, value) or open("go", "w").close())
"""


@pytest.fixture
def held(spawn):
    def start(before=""):
        Path("worktodo.txt").write_text(f"{P}\n101\n")
        process = spawn("-block", 100, before=before + HELD_ENGINE)
        read_until(process, "held")
        return process

    return start


def newest_savefile():
    return max(Path(str(P)).iterdir())


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_block_and_saves(owl, held, name):
    process = held(signals.HEEDS_HANGUP + GOES_ON_WHEN_STOPPED)
    signals.send(process.pid, name)
    run = finish(process)
    assert run.status == 0 or (signals.IS_WINDOWS and name == "SIGHUP")  # then Windows ends it once it has saved
    assert (run.err, "Stopped" in run.out) == ("", True)
    assert newest_savefile().name == f"{P}-000000200.prp"
    assert oracle.is_true_savefile(newest_savefile(), P)
    assert Path("worktodo.txt").read_text() == f"{P}\n101\n"

    assert re.search(r"OK +200 loaded", owl().out)
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(P))


def test_a_second_ctrl_c_quits_at_once(held):
    process = held()
    wait_until(lambda: process.poll() is not None or signals.send(process.pid, "SIGINT"))
    run = finish(process)
    assert (run.status, run.err) == (signals.ENDED_BY_CTRL_C, "")
    assert oracle.is_true_savefile(newest_savefile(), P)


@pytest.mark.skipif(signals.IS_WINDOWS, reason="Windows has no nohup")
def test_under_nohup_a_hangup_changes_nothing(held):
    process = held("import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)")
    process.send_signal(signal.SIGHUP)
    Path("go").touch()
    assert finish(process).status == 0
    assert len(results()) == 2


def test_the_work_goes_on_when_the_console_is_gone(held):
    process = held()
    process.stdout.close()
    Path("go").touch()
    assert (process.stderr.read(), process.wait()) == ("", 0)
    assert len(results()) == 2


@pytest.mark.parametrize(("words", "waiting"), [(["-wait"], "for work"), (["-prp", 101], "for results.txt.lck")])
def test_a_signal_ends_a_wait(spawn, words, waiting):
    Path("results.txt.lck").touch()
    process = spawn(*words)
    read_until(process, f"Waiting {waiting}")
    signals.send(process.pid, "SIGTERM")
    assert finish(process).status == 0
    assert Path("results.txt.lck").exists()
