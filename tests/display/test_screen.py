import logging
import os
import random
import re
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from owl import display, hours
from owl.display.card_lines import laid_out, short_name, task_line
from owl.tasks.events import Progress
from owl.tasks.formatting import short_duration
from tests import oracle
from tests.cards import ITERATION_TIME, P
from tests.display.terminal import Terminal, lines_of
from tests.gpu.kit import shares_builds

log = logging.getLogger("owl")


def plain(lines, width=77):
    return [text.plain for text in laid_out(lines, width)]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "1s"),
        (59.4, "59s"),
        (59.6, "1m 00s"),
        (3599, "59m 59s"),
        (14040, "3h 54m"),
        (97200, "1d 03h"),
        (1e7, "115d"),
    ],
)
def test_a_time_is_never_shown_as_zero(seconds, text):
    assert short_duration(seconds) == text


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("NVIDIA GeForce RTX 4070 Ti", "RTX 4070 Ti"),
        ("Intel(R) Arc(TM) A770 Graphics", "Arc A770"),
        ("AMD Radeon Graphics", "AMD Radeon Graphics"),
        ("pthread-AMD EPYC", "pthread-AMD EPYC"),
    ],
)
def test_a_card_is_named_without_its_maker(name, short):
    assert short_name(name) == short


def test_the_lines_of_two_cards():
    test = task_line("0 RTX 4090", P, "PRP", Progress("PRP", P // 2, P, 812e-6, errors=2))
    # A class of this level in 0.447 s earns 20,700 GHz-days a day.
    level = task_line("1 H100", P, "TF", Progress("TF 76-77", 0, 960, 0.447, tf_speed=2**75 / P / 960 / 0.447))
    assert plain([test]) == ["0 RTX 4090  M148777061 PRP  [##----] 49.99%  812 us/it  ETA 16h 46m  2 errors"]
    assert re.fullmatch(
        r"1 H100 +M148777061 TF 76-77 +0.00%  207\d\d GHz-d/d +ETA 7m 09s  0 errors", plain([test, level])[1]
    )


def test_any_line_fits_80_columns_whole_and_is_ascii():
    rng = random.Random(1)
    for _ in range(200):
        lines = []
        for card in range(rng.randint(1, 3)):
            stage, total = rng.choice(["PRP", "P1", "P2", "proof", "TF 91-92"]), rng.randrange(1, 10**9)
            speeds = 10 ** rng.uniform(-5, -1), rng.randrange(100), rng.uniform(1e9, 2e12) * ("TF" in stage)
            progress = Progress(stage, rng.randint(0, total), total, *speeds)
            lines.append(task_line(f"{card} {'x' * rng.randrange(40)}", rng.randrange(2**32), "any", progress))
        for card, text in enumerate(plain(lines)):
            assert re.fullmatch(rf"{card} .*M\d+ .*%.*ETA .* errors?", text)
            assert len(text) <= 77 and text.isascii()
        assert all(len(text) <= 30 for text in plain(lines, 30))


def test_an_eta_allows_for_the_hours():
    with hours.in_force(hours.Hours.parse("3:00-4:00")):
        assert re.search(r"ETA (9|10)d", plain([task_line("", P, "PRP", Progress("PRP", 0, 36000, 1.0))])[0])


@shares_builds
def test_details_go_to_the_log_alone(owl, monkeypatch):
    terminal = Terminal().plug_in(monkeypatch)
    assert owl("-prp", 11213).status == 0
    shown, logged = "\n".join(terminal.lines), Path("gpuowl.log").read_text()
    for detail in "-use KEEP_POINTS=0,POINTS", "0" * 511, "ETA 0d 00:00", " OK ":
        assert (detail in logged, detail in shown) == (True, False)
    assert re.search(r"M11213 PRP .*%  \d+ us/it  ETA \d+s  0 errors", shown)
    assert "2^11213 - 1 is a known Mersenne prime: number 23 of 52" in shown
    assert max(map(len, terminal.lines)) < 80


def test_a_timing_with_iters_stays_on_the_screen(owl, monkeypatch):
    terminal = Terminal().plug_in(monkeypatch)
    owl("-prp", 1277, "-iters", 640)
    assert any(
        re.search(rf"OK 640; \d+ us/it; ETA 1s; {oracle.hex64(oracle.x(1277, 640))}$", line) for line in terminal.lines
    )


@pytest.mark.parametrize(("flags", "kind"), [(["-nospin"], "xterm"), ([], "dumb")])
def test_a_terminal_can_have_the_log_s_own_lines(owl, monkeypatch, flags, kind):
    terminal = Terminal().plug_in(monkeypatch, kind=kind)
    owl("-prp", 1277, *flags)
    assert terminal.getvalue() == Path("gpuowl.log").read_text()


def test_each_card_has_a_line_whatever_it_does(folder, monkeypatch):
    terminal = Terminal().plug_in(monkeypatch)
    with display.logging_to(Path("log"), None), display.Board() as board:
        for worker in 0, 1:
            log.info("opened", extra={"card": (worker + 2, "[red]:smile:\x1b"), "worker": worker})
        board.begin(7, 1277, "LL", 1, Path("log"))
        assert terminal.lines[-2:] == ["2 [red]:smile:  idle", "3 [red]:smile:  M1277 LL  starting"]
        board.end(7, is_done=False)
        board.show_pause("until 22:00")
        assert terminal.lines[-1] == "3 [red]:smile:  paused  until 22:00"
        board.show_failed(1)
        assert terminal.lines[-1] == "3 [red]:smile:  failed  owl -status says why"
        log.warning("[bold]text[/] \x1b]0;title")
    assert any(line.endswith(" [bold]text[/] ]0;title") for line in terminal.lines)


def test_tuning_shows_a_bar_and_its_gain(owl, card, monkeypatch):
    card.iteration_time = lambda plan: ITERATION_TIME / (1 if plan.variant.fused_carry else 1.25)
    terminal = Terminal().plug_in(monkeypatch)
    owl("-tune", "-fft", "5M", "-use", "CHAIN,LOCAL_PAD")
    bars = [re.search(r"Tuning 5M +\[(#*)-*\] trial \d+, gain (.*)", line) for line in terminal.lines]
    filled, gains = zip(*((len(bar[1]), bar[2]) for bar in bars if bar), strict=True)
    assert (gains[0], gains[-1], filled) == ("+0.0%", "+25.0%", tuple(sorted(filled)))
    assert filled[0] < filled[-1]
    assert any(line.endswith("and gained 25.0%") for line in terminal.lines)
    assert re.search(r"-use \S+ -carry long -fft \S+$", terminal.lines[-1])  # unbroken, for copying
    assert ("spread" in Path("gpuowl.log").read_text(), "spread" in terminal.getvalue()) == (True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_workers_in_their_own_processes_reach_a_real_terminal(spawn):
    Path("worktodo.txt").write_text("PRP=1277\nTest=1279\n")
    ours, theirs = os.openpty()
    spawn("-workers", 2, stdout=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "80"})
    os.close(theirs)
    output = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            output += chunk
    shown = "\n".join(lines_of(output.decode()))
    assert re.search(r"M1277 PRP .*% .* us/it  ETA", shown) and re.search(r"M1279 LL .*%", shown)
    assert " OK " not in shown and "blockSize" not in shown
