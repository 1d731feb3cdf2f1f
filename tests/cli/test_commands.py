"""-use, -time, -tune, -bench and -selftest through the command."""

import json
import re
import signal
from itertools import count
from pathlib import Path

import pytest

from owl.cli import flags
from owl.cli.commands import bench
from owl.gpu.backend.burn_in import cases
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.tuning import store, timing
from owl.gpu.tuning.use import OPTIONS, spell_plan
from owl.stop import Stopped
from tests import oracle, signals
from tests.cards import ITERATION_TIME, P
from tests.conftest import assert_refused, finish, read_until
from tests.gpu.kit import device, shares_builds

SMALL = 23209


@pytest.fixture
def one_build(monkeypatch, tmp_path):
    """Return flags that leave nothing to vary, and make runs brief."""
    monkeypatch.setattr(timing, "RUN_SECONDS", 0.002)
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / "tuning"))
    space = GpuEngineFactory(device()).space(SMALL)
    return [*spell_plan(space.plan(space.defaults)).split(), "-prp", SMALL]


def test_a_gpuowl_user_s_line_works_and_time_shows_the_kernels(spawn):
    line = "-device 0 -carry short -nospin -use MERGED_MIDDLE,ORIG_X2,WORKINGIN5,WORKINGOUT2,T2_SHUFFLE -block 500"
    run = finish(spawn(*line.split(), "-prp", SMALL, "-iters", 1000, "-log", 500, "-time"))
    assert (run.status, run.err) == (0, "")
    assert f"iteration 1000, res64 {oracle.hex64(oracle.x(SMALL, 1000))}" in run.out
    assert "-use ORIG_X2: ignored" in run.out
    assert {"-DFUSED_CARRY=1", "-DMERGED_MIDDLE=1", "-DT2_SHUFFLE=1", "-DIN_PAIRS=64"} <= set(run.out.split())
    assert len(re.findall(r"time: height_square .*% .* us x \d+ .* GB/s", run.out)) == run.out.count(" OK ") == 2


def test_tune_prints_each_trial_and_ends_with_a_line_to_share(owl, card):
    card.iteration_time = lambda plan: ITERATION_TIME / (1 if plan.variant.fused_carry else 1.25)
    run = owl("-tune", "-fft", "5M")
    assert run.status == 0
    assert run.out.count("spread") == len(card.timed)
    assert "104.0 us, spread  0.1%, gain +25.0%  -carry long is taken" in run.out
    assert len({plan.shape for plan in card.timed}) > 1
    shared = flags.parse(run.out.splitlines()[-1].split()[2:])
    plan = GpuEngineFactory(card)(89796247).plan
    assert (shared.carry, shared.fft, plan.shape.size) == ("long", str(plan.shape), "5M")
    assert shared.use.options(shared.carry) == vars(plan.variant)


def test_tune_gives_the_best_so_far_when_stopped(owl, card):
    card.iteration_time = lambda plan: (len(card.timed) == 2 and signal.raise_signal(signal.SIGTERM)) or ITERATION_TIME
    run = owl("-tune")
    assert (run.status, len(card.timed)) == (0, 2)
    assert run.out.endswith(f"{spell_plan(card.timed[0])}\n")


@shares_builds
def test_tune_on_the_device(owl, one_build):
    words = [re.sub(r"T2_SHUFFLE=.,?", "", str(word)) for word in one_build]
    run = owl("-tune", *words)
    assert (run.status, run.out.count("spread")) == (0, 4)
    assert len(list(Path("tuning").iterdir())) == 1


@pytest.mark.parametrize(("words", "saved", "ahead"), [([], 0, 10007), (["-iters", "50"], 0, 50), ([], 9000, 1007)])
def test_the_work_that_is_left_pays_for_tuning(owl, card, folder, monkeypatch, words, saved, ahead):
    if saved:
        oracle.write_savefile(folder, 10007, saved, 1000)
        (folder / "10007" / "10007-000010000.prp").write_text("damaged")
    told = []

    def open_engine(source, exponent, above, features):
        told.append(source.squarings_ahead(exponent))
        raise Stopped

    monkeypatch.setattr(GpuEngineFactory, "__call__", open_engine)
    owl("-prp", 10007, *words)
    assert told == [ahead]


@shares_builds
def test_bench_as_a_table_and_as_json(owl, one_build, monkeypatch):
    monkeypatch.setattr(bench, "EXPONENTS", (21701, SMALL))
    assert re.search(r"21701 \|\s+2K \| 128:1:8 \|\s+10.60 \|\s+\d+\.\d \|", owl("-bench").out)
    run = owl("-bench", "-json")
    figures = json.loads(run.out)
    assert (run.status, figures["device"]) == (0, device().name)
    assert [(row["exponent"], row["us"] > 0) for row in figures["timings"]] == [(21701, True), (SMALL, True)]


@shares_builds
@pytest.mark.parametrize("time", [[], ["0.1s"]])
def test_selftest_passes(owl, one_build, time):
    run = owl("-selftest", *time, *one_build)
    assert (run.status, run.err) == (0, "")
    assert re.search(r"Self-test passed: no wrong answer in [1-9]", run.out)


@shares_builds
@pytest.mark.parametrize("command", ["-selftest", "-bench", "-tune"])
def test_one_error_deep_in_a_long_run_is_a_failure(owl, one_build, monkeypatch, command):
    square, runs = GpuEngine.square, count()

    def slip(engine, r, times=1, **constants):
        is_timed = r == 2  # after the two registers of the short check
        square(engine, r, times, **constants | ({"minus_bit": 0} if is_timed and next(runs) == 1 else {}))

    monkeypatch.setattr(GpuEngine, "square", slip)
    assert_refused(owl(command, *one_build), "wrong answer after")


@shares_builds
def test_a_burn_in_runs_until_it_is_stopped(spawn, one_build):
    process = spawn(
        "-selftest", "8h", *one_build, before="from owl.cli.commands import selftest; selftest.BURN_IN_SECONDS = 0.5"
    )
    read_until(process, "passes")
    signals.send(process.pid, "SIGINT")
    run = finish(process)
    assert (run.status, run.err) == (0, "")
    assert "Self-test stopped" in run.out


def test_a_round_of_the_selftest_meets_every_size_and_value(card):
    plans = [case.plan for case in cases(GpuEngineFactory(card), [1300021, P], endless=False)]
    assert {plan.exponent for plan in plans} == {1300021, P}
    for option in (option for option in OPTIONS if not option.needs):
        assert {getattr(plan.variant, option.field) for plan in plans} == set(option.candidates(is_gpu=True))
