import re
import time
from pathlib import Path

import pytest

from owl import display
from owl.display import snapshot
from owl.display.screen import SCREEN
from owl.tasks import events
from tests import oracle
from tests.faults import FaultyDevice


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (
            events.Checked("PRP", 1000000, 124647911, 0xABCDEF, 812.4e-6, check_seconds=0.5, errors=1),
            "OK   1000000   0.80%;  812 us/it; ETA 1d 03:54; 0000000000abcdef (check 0.50s) 1 errors",
        ),
        (
            events.Checked("Cert", 1000, 2000, 0xABCDEF, 812.4e-6, check_seconds=0.5, errors=0),
            "Cert OK      1000  50.00%;  812 us/it; ETA 0d 00:00; 0000000000abcdef (check 0.50s)",
        ),
        (
            events.Began("LL", 800000, 124647909, 400, 0xABCDEF, Path("old.ll")),
            "LL    800000 loaded: blockSize 400, 0000000000abcdef, from old.ll",
        ),
        (events.Began("New", 0, 2000, 400, 3, None), "New of 2000 squarings begins: blockSize 400"),
        (
            events.Checked("New", 1000, 2000, 0xABCDEF, 812.4e-6, check_seconds=0.5, errors=0),
            "New OK      1000  50.00%;  812 us/it; ETA 0d 00:00; 0000000000abcdef (check 0.50s)",
        ),
        (events.CheckFailed(2000, 1000, 1), "EE      2000 failed its check; going back to 1000; 1 errors"),
        (
            events.Stage1Began(10**6, 3 * 10**7, 1442134, 0, 0),
            "P1 B1=1000000, B2=30000000; 1442134 bits; starting at 0",
        ),
        (
            events.Stage2Checked(12 * 10**6, 3 * 10**7, 1e-5, check_seconds=0.5, errors=0),
            "P2 12000000/30000000:  40.00%; 100000 of B2 a second; ETA 0d 00:03 (check 0.50s)",
        ),
    ],
)
def test_progress_lines_have_the_shapes_that_autoprimenet_reads(event, line):
    assert display.describe(event) == line


def test_the_log_file_has_the_same_lines_as_stdout(owl):
    run = owl("-prp", 1277, "-block", 100, "-cpu", "[red]%d")
    assert run.out == Path("gpuowl.log").read_text()
    assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \[red\]%d ", line) for line in run.out.splitlines())
    assert re.search(rf"1277 OK +1200 .* {oracle.hex64(oracle.x(1277, 1200))}", run.out)
    assert f"CC 1277 / 1277, {oracle.hex64(oracle.fermat(1277))}" in run.out


def test_a_fatal_error_is_logged_and_shown_once(owl):
    run = owl("-prp", 1001)
    assert (run.out + run.err).count("not prime") == Path("gpuowl.log").read_text().count("not prime") == 1


def test_the_logged_speed_excludes_the_time_of_checks(owl, monkeypatch):
    device = FaultyDevice()
    monkeypatch.setattr(time, "perf_counter", lambda: device.counts["square"] * 130e-6 + device.counts["read"] * 0.1)
    run = owl("-prp", 1277, "-block", 100, "-log", 500, device=device)
    assert re.findall(r"(\d+) us/it", run.out) == ["130"] * 4


def test_a_range_stands_still_during_a_pause(folder, monkeypatch):
    shown = []
    monkeypatch.setattr(SCREEN, "show", lambda entries, *more: shown.append(entries))
    board = display.Board()
    board.begin(-1, 100, "TF range", snapshot.ALL_WORKERS, Path("gpuowl.log"))
    for pause, workers in ("until 22:00", [None]), (None, [snapshot.ALL_WORKERS]):
        board.show_pause(pause)
        board._store(is_running=True)
        assert [entry.worker for entry in snapshot.load().entries] == workers
        assert len(shown[-1]) == (pause is None)
