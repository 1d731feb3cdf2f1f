from pathlib import Path

import pytest

from owl import __version__
from owl.cli import flags
from tests.conftest import assert_refused, results


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("-bogus", "unknown flag '-bogus'"),
        ("-dumb x", "unknown flag '-dumb'; did you mean -dump?"),
        ("-pro 3", "unknown flag '-pro'"),
        ("-unsafemath", "did you mean -unsafeMath?"),
        ("-wait=1", "-wait takes no value"),
        ("-user --", "-user needs a value"),
        ("-tune nnt", "did you mean ntt?"),
        ("-use REGCF3162=96", "did you mean REGCF3"),
        ("-fft 256:2:256:22", "-fft 256:2:256:22"),
        ("-fft 9:256:2:256", "-fft 9:256:2:256"),
        ("-fft 6,5M", "-fft 6,5M"),
        ("-fft 7M-", "-fft 7M-"),
        ("-tf 100043 23", "unknown flag '23'"),
        ("-CleanUp", "did you mean -cleanup?"),
        ("9941", "unknown flag '9941'"),
        ("-prp", "-prp needs a value"),
        ("-user -cleanup", "-user needs a value"),
        ("-prp many", "-prp"),
        ("-prp 1001", "not prime"),
        ("-prp 0", "from 2 to"),
        ("-prp -7", "from 2 to"),
        (f"-prp {2**32 + 127}", "from 2 to"),
        ("-block 100001", "-block"),
        ("-iters -1", "-iters"),
        ("-log 0", "-log"),
        ("-carry medium", "-carry"),
        ("-dir nowhere", "nowhere"),
        ("-use", "-use needs a value"),
        ("-use T2_SHUFLE", "did you mean T2_SHUFFLE?"),
        ("-use no_asm", "did you mean NO_ASM?"),
        ("-use ORIG_X3", "did you mean ORIG_X2?"),
        ("-use WORKINGIN0", "did you mean WORKINGIN"),
        ("-use ZZZ", "owl has "),
        ("-use T2_SHUFFLE=2", "T2_SHUFFLE takes one of 0, 1"),
        ("-use LOCAL_PAD=-Werror", "LOCAL_PAD takes one of 0, 1"),
        ("-use REGISTERS=1", "REGISTERS takes one of 0, 32,"),
        ("-use WORKINGIN5=0", "WORKINGIN5 takes no value"),
        ("-use WORKINGIN1,WORKINGIN5", "WORKINGIN1 and WORKINGIN5 are of one family"),
        ("-use NO_ASM=7,NO_ASM=0", "NO_ASM takes one of"),
        ("-tune -bench", "either -tune or -bench"),
        ("-json", "-json goes with -bench"),
        ("-selftest soon", "90s, 10m or 8h"),
        ("-selftest 0s", "90s, 10m or 8h"),
        ("-tune -prp 9941", "above 10000"),
        ("-bench -prp 20001", "not prime"),
        ("-prp 101 -ll 101", "either -prp or -ll"),
        ("-status -pm1 101", "either -pm1 or -status"),
        ("-bench -ll 101", "either -ll or -bench"),
        ("-ll 100", "not prime"),
        ("-maxaloc 100", "did you mean -maxAlloc?"),
        ("-maxAlloc 8T", "7.5G"),
        ("-pm1 101 -B1 1e30", "-B1 must be from 1"),
        ("-pm1 101 -B2 1,00", "-B2 '1,00': give a whole number"),
        ("-uid 1", "gpuowl's or PRPLL's"),
        ("89796247", "give -prp 89796247"),
        ("PRP=1,2,127,-1", "from worktodo.txt"),
        ("-pm1 101 -rB2 nan", "-rB2"),
        ("-pm1 101 -stage2 fast", "pairing"),
        ("-pm1 101 -iters 5", "does not go with -pm1"),
        ("-proof 14", "-proof"),
        ("-tmpDir nowhere", "no folder"),
        ("-verify nothing", "nothing"),
        ("-tf 101", "either -bits LO,HI or -k LO,HI"),
        ("-tf 101 -bits 1,2 -k 1,2", "either -bits LO,HI or -k LO,HI"),
        ("-bits 1,2", "go with -tf"),
        ("-tf 101 -bits 70", "two whole numbers"),
        ("-tf 101 -bits 9,8", "above the lower"),
        ("-tf 101 -k 9,8", "span of k"),
        ("-tf 101 -k 0,0", "span of k"),
        ("-tf 101 -k 1,1e20", "k below 2^64"),
        ("-tf 0 -k 1,2", "from 2 to"),
        (f"-tf {2**32 + 15} -bits 60,61", "from 2 to"),
        ("-device 0,0", "twice"),
        ("-device first", "or all"),
        ("-workers 0", "-workers"),
    ],
)
def test_a_bad_command_line_gets_one_line_and_runs_nothing(owl, words, phrase):
    Path("worktodo.txt").write_text("101\n")
    assert_refused(owl(*words.split()), phrase)
    assert results() == []


@pytest.mark.parametrize(("text", "mib"), [("1900", 1900), ("500M", 500), ("7.5G", 7680), ("2gb", 2048)])
def test_a_size(text, mib):
    assert flags.parse(["-maxAlloc", text]).max_alloc == mib * 2**20


def test_version(owl, folder):
    run = owl("-version")
    assert (run.status, run.out) == (0, f"owl {__version__}\n")
    assert list(folder.iterdir()) == []


def test_config_is_read_in_the_work_folder_and_the_command_line_wins(owl, folder):
    (folder / "there").mkdir()
    config = "# mine\r\n-user zoë\N{NO-BREAK SPACE} -cpu old#1 -yield # why\r\n\r\n\t-results out.txt -nospin -cleanup"
    (folder / "there" / "config.txt").write_bytes(config.encode("utf-8-sig"))
    owl("-dir", "there", "-prp", 101, "-cpu", "new")
    (result,) = results(folder / "there" / "out.txt")
    assert (result["user"], result["computer"]) == ("zoë", "new")
    assert not (folder / "there" / "101").exists()


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"-yield\n-dumb x\n", "line 2: unknown flag '-dumb'"),
        (b"-use WORKINGIN1\n-use WORKINGIN2", "line 2: -use WORKINGIN1 and WORKINGIN2"),
        (b"-bench", "only on the command line"),
        (b"-block ten", "line 1"),
        (b"-user\n-yield", "line 1: -user needs a value"),
        (b"-tf 101 -bits 1,2", "only on the command line"),
        (b"-yi\0\0eld", "save the file as UTF-8"),
        (b'-user "ann -cleanup', "is not closed"),
        (b"-use " * 401, "400 flags and values at most"),
    ],
)
def test_a_bad_config_is_refused_with_its_line(owl, content, phrase):
    Path("config.txt").write_bytes(content)
    assert_refused(owl("-prp", 101), "config.txt", phrase)


def test_use_accumulates_and_the_command_line_overrules_config_within_a_family():
    layers = flags.Layer(["-use", "T2_SHUFFLE,PAD"]), flags.Layer(["-use", "NO_ASM,", "-use", "T2_SHUFFLE=0,NO_ASM"])
    settings = flags.combine(layers).settings
    assert settings.use.options() == {"ptx": False, "t2_shuffle": (False, False), "pad": (True, True)}


def test_prpll_s_config_runs_with_notes(owl):
    Path("config.txt").write_text("-use INPLACE=1,LOADS=45543,PAD=256,L1CUDA=3\n! 512:15:512 IN_WG=64,UNROLL_W=0\n")
    run = owl("-prp", 101)
    assert (run.status, len(results())) == (0, 1)
    assert "-use INPLACE,LOADS,PAD=256,L1CUDA: ignored" in run.out
    assert "config.txt line 2 is ignored" in run.out


@pytest.mark.parametrize(
    ("words", "seconds"),
    [("-selftest", 0), ("-selftest -d 0", 0), ("-selftest 90s", 90), ("-selftest=1.5h", 5400)],
)
def test_the_time_of_a_selftest_is_optional(words, seconds):
    settings = flags.parse(words.split())
    assert (settings.command, settings.selftest) == ("selftest", seconds)
