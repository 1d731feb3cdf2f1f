"""The flags and settings files of gpuowl, PRPLL, mfaktc and mfakto, through the command."""

from pathlib import Path

import pytest

from owl.cli import commands, flags
from tests import oracle
from tests.conftest import assert_refused, results
from tests.gpu.kit import skip_as_slow
from tests.tasks.proof.kit import true_proof

CONFIG, WORK, LOG = Path("config.txt"), Path("worktodo.txt"), Path("gpuowl.log")
REGISTER_NAMES = [
    *(f"REGCF{kind}" for kind in (64, 61, 31, 32, 3161, 3261, 3231, 6431, 323161)),
    *(f"REG{kernel}{kind}" for kernel in ("MI", "TS", "MO") for kind in (64, 61, 31, 32)),
]


def assert_named_once_and_runs(run, phrase):
    assert (run.status, LOG.read_text().count(phrase)) == (0, 1)
    assert [result["res64"] for result in results()] == [oracle.hex64(oracle.fermat(101))]


def is_fp64_shape(shape):
    return str(shape)[0].isdecimal()  # other number types have their name first


@pytest.fixture
def commands_run(monkeypatch):
    """The settings that reach -tune, -bench or -selftest."""
    seen = []
    monkeypatch.setattr(commands, "run", lambda settings, stop, out: seen.append(settings))
    return seen


@pytest.mark.parametrize(
    ("words", "fields"),
    [
        ("-PRP 1277 -maxalloc 100", {"res64": "076d5c08e15214ed"}),
        ("-LL 1277", {"res64": "5613a480590e78ba"}),
        ("-PM1 1277 -b1 20 -b2 300", {"b1": 20, "b2": 300}),
        ("-tf 100043 23 24", {"factors": ["9604129"], "bitlo": 23, "bithi": 24}),
    ],
)
def test_other_spellings_take_effect(owl, words, fields):
    assert owl(*words.split()).status == 0
    (result,) = results()
    assert fields.items() <= result.items()


def test_maxalloc_and_tmpdir_take_effect(owl):
    Path("big").mkdir()
    owl("-prp", 1277, "-proof", 2, "-tmpdir", "big", "-iters", 700)
    assert any(path.is_file() for path in Path("big").rglob("*"))
    assert flags.parse(["-maxalloc", "100"]).max_alloc == 100 * 2**20


@pytest.mark.parametrize(("words", "stays"), [([], False), (["-noclean"], True)])
def test_noclean_undoes_cleanup(owl, words, stays):
    CONFIG.write_text("-cleanup")
    owl("-prp", 101, *words)
    assert any(Path().glob("101/*.prp")) == stays


@pytest.mark.parametrize("words", ["-uid 3a1f", "-pci 0c:00.0", "-from 1000"])
def test_flags_that_choose_a_card_or_an_iteration_are_refused(owl, words):
    assert_refused(owl("-prp", 101, *words.split()), words.split()[0], "gpuowl's or PRPLL's")
    assert results() == []


@pytest.mark.parametrize(
    "words",
    [
        *("-unsafeMath", "-safeMath", "-cache", "-roe", "-verbose", "-verbose 2", "-v", "-v 2", "-autoverify 9"),
        *("-jacobi 500000", "-keep proof", "-od 1.5", "-od -2", "-D 330", "-maxBufs 20", "-binary owl.so"),
        *("-dump isa", "-mprimeDir mprime", "-yield"),
    ],
)
def test_flags_with_no_effect_are_named_once(owl, words):
    CONFIG.write_text(f"-user alice {words}\n")
    assert_named_once_and_runs(owl(*words.split(), "-prp", 101), f" {words} has no effect")
    assert results()[0]["user"] == "alice"


def test_zero_means_the_default(owl):
    CONFIG.write_text("-B1 7 -maxAlloc 1")
    owl("-pm1", 1277, "-B1", 0, "-maxAlloc", 0)
    assert results()[0]["b1"] > 7
    assert flags.combine([flags.read_config(CONFIG), flags.Layer(["-maxAlloc", "0"])]).settings.max_alloc is None


def test_b2_of_zero_is_named_as_it_means_more_to_gpuowl(owl):
    assert owl("-pm1", 1277, "-B1", 100, "-B2", 0).out.count("-B2 0: P-1 will have no stage 2") == 1
    assert "b2" not in results()[0]


@pytest.mark.parametrize(("line", "phrase"), [("-block 4", "-block 4: "), ("-dir elsewhere", "-dir in config.txt")])
def test_a_short_block_and_dir_in_config_are_named(owl, line, phrase):
    CONFIG.write_text(line)
    assert_named_once_and_runs(owl("-prp", 101), phrase)


@pytest.mark.parametrize(("line", "worktype"), [("-prp 1277", "PRP-3"), ("-ll 1277", "LL"), ("-pm1 1277", "P-1")])
def test_a_task_in_config_runs_unless_the_command_line_names_one(owl, line, worktype):
    CONFIG.write_text(line)
    WORK.write_text("103\n")
    assert [owl(*words).status for words in (["-status"], ["-ll", 101], [])] == [0, 0, 0]
    assert [(result["exponent"], result["worktype"]) for result in results()] == [(101, "LL"), (1277, worktype)]
    assert WORK.read_text() == "103\n"


def test_verify_in_config(owl):
    CONFIG.write_text("-verify a.proof")
    Path("a.proof").write_bytes(true_proof(103, 2))
    assert owl().status == 0
    Path("a.proof").write_bytes(true_proof(103, 2)[:-2] + b"\1\1")
    assert owl().status == 1


def test_tune_in_config_tunes_unless_the_command_line_names_a_task(owl, card):
    CONFIG.write_text("-tune")
    assert (owl("-prp", 101).status, len(results()), card.timed) == (0, 1, [])
    assert "The best for" in owl().out


@pytest.mark.parametrize("number_type", ["ntt", "fp64"])
@pytest.mark.parametrize("fft", [[], ["-fft", "4M"], ["-fft", "fp64:4M"], ["-fft", "1:512:8:512:202"]])
def test_tune_takes_a_number_type_and_names_its_other_words(owl, card, number_type, fft):
    others = ["noconfig", "inplace", "nofp32", "fp6431", "quick=5", "minexp=100000000", "maxexp=200000000"]
    run = owl("-tune", ",".join([*others, number_type]), *fft)
    assert run.status == 0
    assert {is_fp64_shape(plan.shape) for plan in card.timed} == {number_type == "fp64"}
    assert not fft or card.timed[0].shape.size == "4M"
    assert [run.out.count(f"-tune {word} has no effect") for word in others] == [1] * len(others)


@pytest.mark.parametrize(
    ("word", "names"),
    [
        *((name, {name}) for name in ("fp32+m31", "fp32+m61", "fp32+m31+m61", "fp64+m31")),
        *(("M31+M61", {"ntt"}), ("nofp64", {"ntt", "fp32+m31", "fp32+m61", "fp32+m31+m61"})),
    ],
)
def test_tune_takes_every_name_of_a_number_type(owl, card, word, names):
    assert owl("-tune", word).status == 0
    assert {plan.shape.type.name for plan in [*card.timed, *card.compared]} == names


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        *((words, "use -tune") for words in ("-ctune", "-ctune IN_WG=64,128;UNROLL_W=0", "-ztune", "-carryTune")),
        ("-info 1K:13:256", "use -bench"),
        ("--timertest", "no test"),
        ("--sleeptest", "no test"),
    ],
)
def test_commands_that_owl_lacks_are_named_and_start_no_work(owl, words, advice):
    WORK.write_text("101\n")
    assert owl(*words.split()).status == 0
    (line,) = (line for line in LOG.read_text().splitlines() if f"{words} has no effect" in line)
    assert advice in line
    assert (results(), WORK.read_text()) == ([], "101\n")


@pytest.mark.parametrize("flag", ["-st", "-st2"])
def test_mfaktc_s_self_tests(owl, commands_run, flag):
    assert owl(flag).status == 0
    assert commands_run == [flags.parse(["-selftest"])]


@pytest.mark.parametrize("name", [*REGISTER_NAMES, "ROUNDOFF_LIMIT", "CARRY32_LIMIT", "LL"])
def test_use_names_of_prpll_are_named(owl, name):
    assert_named_once_and_runs(owl("-prp", 101, "-use", f"{name}=96"), f"-use {name}: ignored")


def test_prpll_s_pad_is_named_and_leaves_owl_s_alone(owl):
    assert_named_once_and_runs(owl("-prp", 101, "-use", "PAD=0"), "-use PAD=0: ignored")
    assert "LOCAL_PAD" in LOG.read_text()
    assert flags.parse(["-use", "PAD=0"]) == flags.parse([])
    assert flags.parse(["-use", "PAD=1,PAD=256"]) == flags.parse(["-use", "LOCAL_PAD=1"])


def test_the_last_value_of_a_use_name_counts(owl, commands_run):
    CONFIG.write_text("-use NO_ASM=1\n-use NO_ASM=0\n")
    owl("-bench")
    assert commands_run == [flags.parse(["-bench", "-use", "NO_ASM=0"])]


@pytest.mark.parametrize(
    ("fft", "log"),
    [
        *((fft, "FFT: 256K") for fft in ("256:2:256:212", "256:2:256:2", "256:2:256:0:0", "0:256:2:256:101:1")),
        *((fft, "FFT: 256K") for fft in ("256K-512K", "256:2:256,512K")),
        ("3:256:2:256", "FFT: 256K ntt:"),
        ("53:256:2:256", "owl cannot use it"),
        ("-1", "owl cannot use it"),
        ("7M-8M", "too small for -fft 7M"),
    ],
)
@pytest.mark.xdist_group("256K")  # or two processes would build the same kernels at once
def test_prpll_s_forms_of_fft_give_the_right_residue(owl, fft, log):
    if "ntt" in log:
        skip_as_slow()
    run = owl("-prp", 2000003, "-block", 10, "-iters", 20, "-fft", fft)
    assert "iteration 20, res64 d3c6712e8f400001" in run.out
    assert oracle.hex64(oracle.x(2000003, 20)) == "d3c6712e8f400001"
    assert (run.out.count(f"-fft {fft}: "), run.out.count(log)) == (1, 1)


@pytest.mark.parametrize(
    ("fft", "size", "is_fp64"),
    [
        ("512:15:512:201", "7.5M", True),
        ("1K:13:256:101", "6.5M", True),
        ("7M-8M", "7M", True),
        *((f"{number_type}:512:8:512:202", "4M", False) for number_type in (1, 2, 3, 4, 50, 51, 52)),
    ],
)
def test_the_size_and_number_type_of_a_large_fft_take_effect(owl, card, fft, size, is_fp64):
    assert owl("-tune", "-fft", fft).status == 0
    assert (card.timed[0].shape.size, is_fp64_shape(card.timed[0].shape)) == (size, is_fp64)


@pytest.mark.parametrize("name", ["mfaktc.ini", "mfakto.ini"])
@pytest.mark.parametrize(("stop", "levels"), [(0, [24, 25]), (1, [24])])
@pytest.mark.usefixtures("no_short_levels")
def test_mfaktc_s_settings_take_effect(owl, name, stop, levels):
    lines = ["# ComputerID=none", "V5UserID=ann", "GPUSieveSize=256", "ComputerID=old box", f"StopAfterFactor={stop}"]
    Path(name).write_text("\r\n".join([*lines, "V5UserID=bob", "ProgressFormat=%d %T | %C"]))
    run = owl("-tf", 100043, 23, 25)
    assert [(r["user"], r["computer"], r["bithi"]) for r in results()] == [("ann", "old box", n) for n in levels]
    assert run.out.count(f"in {name} have no effect: GPUSieveSize, ProgressFormat\n") == 1


@pytest.mark.parametrize(("config", "after_factor"), [("", "class"), ("-afterFactor level", "level")])
def test_flags_overrule_mfaktc_s_settings(owl, commands_run, config, after_factor):
    Path("mfaktc.ini").write_text('V5UserID=ann\nComputerID=old\nstopafterfactor = "2"  # class\n')
    CONFIG.write_text(f"-user bob {config}")
    owl("-bench", "-cpu", "new")
    assert [(s.user, s.cpu, s.after_factor) for s in commands_run] == [("bob", "new", after_factor)]


@pytest.mark.parametrize("setting", ["StopAfterFactor=7", "StopAfterFactor=10", "V5UserID="])
def test_a_value_that_mfaktc_would_not_take_is_named(owl, setting):
    Path("mfaktc.ini").write_text(setting)
    assert_named_once_and_runs(owl("-prp", 101), f"have no effect: {setting}")


@pytest.mark.parametrize(("save", "kept"), [(1, 3), (3, 3), (7, 7)])
def test_save_keeps_so_many_savefiles_and_at_least_three(owl, save, kept):
    owl("-prp", 1277, "-log", 100, "-save", save)
    assert len(list(Path().glob("1277/*.prp"))) == kept


def test_smallest_runs_the_smallest_exponent_first(owl):
    WORK.write_text("107\n101\n103\n")
    owl("-smallest")
    assert [result["exponent"] for result in results()] == [101, 103, 107]


def test_cleanup_keeps_gpuowl_s_p_minus_1_files(owl):
    theirs = {Path("101", name) for name in ("101.p1.owl", "101.p2.owl", "101-1000.p1final", "101-1000.p2")}
    Path("101").mkdir()
    for path in theirs:
        path.touch()
    owl("-prp", 101, "-cleanup")
    assert set(Path("101").iterdir()) == theirs
