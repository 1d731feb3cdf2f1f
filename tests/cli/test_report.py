import getpass
import re
import shutil
import signal
import socket
import tomllib
from pathlib import Path

import pytest

from owl.cli.commands import report
from owl.cli.expected import expected_time
from owl.errors import DeviceError
from owl.gimps.assignments import PrpAssignment
from owl.gpu.backend.burn_in import Case
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.number_types import BY_NAME
from owl.gpu.tuning import timing
from owl.gpu.tuning.use import spell_plan
from owl.settings import Settings
from tests.cards import ITERATION_TIME, P, ship
from tests.conftest import assert_refused
from tests.gpu.kit import device, shares_builds

FEW_TRIALS = "-use", "POINTS=16,LOCAL_PAD,CARRY_RING=0,MERGED_MIDDLE,WORKINGIN2,WORKINGOUT2"


@pytest.fixture
def card(card, monkeypatch):
    card.handle.global_mem_size = 12 * 2**30
    monkeypatch.setattr(Case, "run", lambda case, seconds, seed: 100)
    return card


def page():
    return report.FILE.read_text("utf-8")


def data():
    return re.search(r"^```toml\n(.*?)^```$", page(), re.DOTALL | re.MULTILINE)[1]


@pytest.mark.parametrize("fastest", ["fp64", "fp32+m61"])
def test_the_data_dropped_in_as_a_file_is_what_owl_starts_from(owl, card, tmp_path, fastest):
    def iteration_time(plan):
        gains = plan.shape.type == BY_NAME[fastest], not plan.variant.fused_carry, plan.variant.chain
        return ITERATION_TIME / 2 ** sum(gains) / (1.25 if plan.shape.height == 64 else 1)

    card.iteration_time = iteration_time
    untuned = GpuEngineFactory(card)(P).plan
    assert owl("-report", *FEW_TRIALS).status == 0
    assert f"| First test | {P} | " in page() and "| 13.0 | 0.1% | 32m 14s |" in page()
    assert re.search(r"Self-test: passed, with \d+ cases", page()) and "Paper 1.0" in page()

    shutil.rmtree(tmp_path / "tuning")
    ship(data())
    card.timed, card.compared = [], []
    for exponent in report.WORK:
        plan = GpuEngineFactory(card, squarings_ahead=lambda p: p)(exponent).plan
        assert iteration_time(plan) == pytest.approx(13e-6) and plan != untuned
    assert (card.timed, card.compared) == ([], [])
    assert expected_time(PrpAssignment(P), card.name, Settings()) == (pytest.approx(P * 13e-6), "shipped")


@pytest.mark.parametrize("name", ['[b]*"Card"* | <i>\\ ``` \U0001f989', "RX 6800 (radeonsi, DRM 3.5, 6.5.0-alices-pc)"])
def test_a_card_s_name_stays_text_and_finds_its_settings(owl, card, name):
    card.name = name
    owl("-report", "-prp", P, *FEW_TRIALS)
    title = page().splitlines()[0].partition(" on ")[2]
    assert re.sub(r"\\(.)", r"\1", title) == name.partition(" (")[0]
    assert not re.search(r"[][*|<`]", re.sub(r"\\.", "", title)) and "alices" not in page()
    ship(data())
    assert report.survey.speeds.shipped.value(name, "speeds") == [[P, 130.0]]


def test_a_failing_card_gets_a_page_without_the_error_s_text(owl, card, monkeypatch):
    def fail(case, seconds, seed):
        raise DeviceError("cannot build /home/alice/kernel.cl")

    monkeypatch.setattr(Case, "run", fail)
    assert_refused(owl("-report"), "cannot build")
    assert f"Self-test: **FAILED** at {P} with `-use " in page()
    assert "alice" not in page() and "toml" not in page()


def test_a_stopped_report_leaves_the_last_page(owl, card):
    report.FILE.write_text("earlier")
    card.iteration_time = lambda plan: (len(card.timed) == 2 and signal.raise_signal(signal.SIGTERM)) or ITERATION_TIME
    assert (owl("-report").status, page()) == (0, "earlier")


@pytest.mark.parametrize(
    ("words", "cause"), [("-prp 11", "above 10000"), ("-bench", "either"), ("-json", "-json goes")]
)
def test_a_bad_command_writes_no_page(owl, words, cause):
    assert_refused(owl("-report", *words.split()), cause)
    assert not report.FILE.exists()


@shares_builds
def test_the_page_of_a_real_device_has_nothing_personal(owl, folder, monkeypatch):
    monkeypatch.setattr(timing, "RUN_SECONDS", 0.002)
    monkeypatch.setattr(report.selftest, "CASE_SECONDS", 0.01)
    monkeypatch.setenv("OWL_TUNING_DIR", str(folder / "tuning"))
    space = GpuEngineFactory(device()).space(23209)
    Path("config.txt").write_text(f"-user alice -cpu garage {spell_plan(space.plan(space.defaults))}")
    assert owl("-report", "-prp", 23209).status == 0
    assert tomllib.loads(data())["card"][1]["fft"] == str(space.shape)
    words = set(re.findall(r"[\w.-]+", page()))
    assert not words & {"alice", "garage", folder.name, getpass.getuser(), socket.gethostname()} - {"owl"}
    assert "Fixed by the user" in page() and "faster" not in data()
