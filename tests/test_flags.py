from pathlib import Path

import pytest

from owl import __version__
from tests.conftest import assert_refused, results


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("-bogus", "unknown flag '-bogus'"),
        ("-dump x", "unknown flag '-dump'"),
        ("-CleanUp", "did you mean -cleanup?"),
        ("9941", "unknown flag '9941'"),
        ("-prp", "-prp needs a value"),
        ("-user -cleanup", "-user needs a value"),
        ("-prp many", "-prp"),
        ("-prp 1001", "not prime"),
        ("-prp 0", "from 2 to"),
        ("-prp -7", "from 2 to"),
        (f"-prp {2**32 + 127}", "from 2 to"),
        ("-block 9", "-block"),
        ("-iters -1", "-iters"),
        ("-log 0", "-log"),
        ("-carry medium", "-carry"),
        ("-dir nowhere", "nowhere"),
    ],
)
def test_a_bad_command_line_gets_one_line_and_runs_nothing(owl, words, phrase):
    Path("worktodo.txt").write_text("101\n")
    assert_refused(owl(*words.split()), phrase)
    assert results() == []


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
        (b"-yield\n-use NO_ASM\n", "line 2: unknown flag '-use'"),
        (b"-block ten", "line 1"),
        (b"-user\n-yield", "line 1: -user needs a value"),
        (b"-dir elsewhere", "only on the command line"),
        ("-user zoë".encode("cp1252"), "save the file as UTF-8"),
        ("-yield".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_bad_config_is_refused_with_its_line(owl, content, phrase):
    Path("config.txt").write_bytes(content)
    assert_refused(owl("-prp", 101), "config.txt", phrase)
