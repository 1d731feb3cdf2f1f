"""The expected times of -status, on its page and in its JSON."""

import json
import re
import time
from pathlib import Path

import gmpy2
import pytest

from owl.cli.status import facts, notes
from owl.display import snapshot
from owl.display.snapshot import Card, Entry, Snapshot
from owl.gpu.backend import speeds
from owl.gpu.backend.speeds import Measurements
from owl.runner.control import files as control
from owl.tasks.events import Progress
from owl.tasks.primality import PrimalityTest
from tests.cards import P, ship
from tests.cli.test_status import rows
from tests.display.terminal import Terminal
from tests.runner.kit import WORK

Q, R = (int(gmpy2.next_prime(P + step)) for step in (0, 1000))
NAME, TEST_SECONDS = "Paper Card 9", P / 1000
MANUAL = Path(__file__).parents[2] / "docs" / "status.md"


@pytest.fixture
def measured(card):
    speeds.keep(NAME, 1, Measurements({P: 1e-3}, 1e11))


def status(owl, *flags):
    return json.loads(owl("-status", "-json", *flags).out, parse_constant=pytest.fail)


def about(tests):
    return pytest.approx(tests * TEST_SECONDS, rel=1e-3)


def run_on(*names, entries=()):
    snapshot.store(Snapshot(True, [*entries], [], [Card(number, number, name) for number, name in enumerate(names)]))


def test_each_task_s_time_and_the_queue_s_end(owl, measured):
    Path(f"M{R}.cert").touch()
    WORK.write_text(f"PRP={P}\n\nDoubleCheck={Q},77,1\nCert=1,2,{R},-1,60000\n")
    shown = rows(owl("-status"))
    assert {f"{P} PRP queued 1d 17h", f"{R} Cert queued 1m 00s", f"Speeds are as measured here on {NAME}."} <= {*shown}
    assert any(line.startswith("The queue ends in about 3d 10h, on ") for line in shown)
    now = status(owl)
    assert [task["line"] for task in now["tasks"]] == [1, 3, 4]
    assert [task["ends"] - now["time"] for task in now["tasks"]] == [about(1), about(2), pytest.approx(60, abs=2)]
    assert now["queue"] == {"seconds": about(2), "source": "measured", "ends": now["tasks"][1]["ends"]}


def test_a_shipped_speed_is_marked_and_a_missing_one_is_not_guessed(owl, card):
    WORK.write_text(f"PRP={P}\nFactor={Q},76,77\nPRP={R}\n")
    ship(f'[[card]]\nnames = ["Paper*"]\nspeeds = [[{P}, 1000]]')
    shown, now = rows(owl("-status")), status(owl)
    assert {f"{P} PRP queued ~1d 17h", f"{Q} TF 76-77 queued"} <= {*shown}
    assert any("not known yet" in line for line in shown) and any(line.startswith("Times with ~") for line in shown)
    assert [(task["source"], bool(task["ends"])) for task in now["tasks"]] == [
        ("shipped", True),
        (None, False),
        ("shipped", False),
    ]
    assert now["queue"] == {"seconds": None, "source": None, "ends": None}


def test_cards_share_the_queue_each_at_its_running_speed(owl, card):
    WORK.write_text(f"PRP={R}\nPRP={P}\nPRP={Q}\n")
    slow, fast = Entry(P, "PRP", 0, Progress("PRP", P // 2, P, 4e-3)), Entry(Q, "PRP", 1, Progress("PRP", 0, Q, 1e-3))
    run_on("Slow", "Fast", entries=[slow, fast])
    now = status(owl)
    assert [task["seconds"] for task in now["tasks"]] == [about(1), about(2), about(1)]
    assert now["queue"]["seconds"] == about(2)


def test_a_pool_s_tasks_are_not_the_folder_s(owl, measured):
    Path("pool").mkdir()
    Path("pool/worktodo.txt").write_text(f"PRP={Q}\n")
    WORK.write_text(f"PRP={P}\n")
    now = status(owl, "-pool", "pool")
    assert (now["queue"]["seconds"], now["tasks"][1]["seconds"], now["tasks"][1]["ends"]) == (about(1), about(1), None)


def test_times_allow_for_hours_and_throttle(owl, measured):
    WORK.write_text(f"PRP={P}\n")
    Path("config.txt").write_text("-throttle 50 -hours 3:00-4:00")
    queue = status(owl)["queue"]
    assert queue["seconds"] == about(2)
    assert queue["ends"] - time.time() == pytest.approx(48 * TEST_SECONDS, abs=90000)


def test_a_running_owl_s_own_throttle_and_pause_count_once(owl, card):
    WORK.write_text(f"PRP={P}\nPRP={Q}\n")
    run_on(NAME, entries=[Entry(P, "PRP", 0, Progress("PRP", 0, P, 2e-3))])
    control.store(control.State(throttle=50))
    assert [task["seconds"] for task in status(owl)["tasks"]] == [about(2), about(2)]
    speeds.keep(NAME, 1, Measurements({P: 1e-3}))
    run_on(NAME)
    control.store(control.State(throttle=25, pause="until owl -resume"))
    assert (status(owl)["pause"], status(owl)["queue"]["seconds"]) == ("until owl -resume", about(8))
    assert re.fullmatch("An owl is paused in .*, until owl -resume", rows(owl("-status"))[0])


def test_a_long_queue_is_not_searched_for_savefiles(owl, measured, monkeypatch):
    searched = set()
    monkeypatch.setattr(PrimalityTest, "progress", lambda kind, work: searched.add(work.exponent))
    exponents = [p for p in range(P, P + 6000, 2) if gmpy2.is_prime(p)]
    WORK.write_text("".join(f"PRP=1,2,{p},-1,77,0\n" for p in exponents))
    Path(str(exponents[-1])).mkdir()
    assert status(owl)["queue"]["seconds"] == about(len(exponents))
    assert searched == {*exponents[:20], exponents[-1]}


def test_the_page_fits_80_columns(owl, measured, monkeypatch):
    WORK.write_text(f"Factor={P},76,78\nPRP=1,2,{Q},-1,77,2\n")
    run_on(
        "NVIDIA GeForce RTX 4070 Ti SUPER", entries=[Entry(P, "TF", 0, Progress("TF 76-77", 500, 960, 9.0, 1, 6e11))]
    )
    terminal = Terminal().plug_in(monkeypatch)
    owl("-status")
    assert max(map(len, terminal.lines[1:])) <= 80
    assert any(
        re.fullmatch(rf"{P} +TF 76-78 +on worker 0 +76-77 +52.08% +\d+ GHz-d/d +1h \d+m +1", line)
        for line in terminal.lines
    )


def test_the_json_has_the_keys_of_the_manual_and_keeps_text(owl, measured):
    WORK.write_text(f'PRP={P}\nECM2="[b]\\\n')
    Path("results.txt").write_text('{"exponent":NaN,"status":{"a":Infinity}}\n')
    now = status(owl)
    keys = {*now, *now["tasks"][0], *now["cards"][0], *now["results"][0]}
    assert keys <= set(re.findall(r"`(\w+)`", MANUAL.read_text("utf-8")))
    assert now["format"] == 1 and 'ECM2="[b]\\' in now["errors"][0]


def test_a_feature_s_note_reaches_both_forms(owl, monkeypatch):
    monkeypatch.setattr(facts, "NOTES", [lambda settings: None, lambda settings: notes.Note("late", 2, ["[b]2 late"])])
    assert ("[b]2 late" in rows(owl("-status")), status(owl)["late"]) == (True, 2)
