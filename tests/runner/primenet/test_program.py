"""The check of AutoPrimeNet's list of programs, and the edit that adds owl to it."""

import sys
from pathlib import Path

import pytest

from owl.runner.primenet.program import Program
from tests.runner.primenet.kit import SCRIPT, STAND_IN


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_edit_is_one_word_and_can_be_undone(folder, newline):
    SCRIPT.write_bytes(stock := STAND_IN.replace("\n", newline).encode())
    program = Program(SCRIPT)
    assert program.drops_results()
    assert program.set_patched(True)
    assert SCRIPT.read_bytes() == stock.replace(b"(?:first", b"(?:owl|first")
    assert not program.drops_results()
    assert not program.set_patched(True)
    assert program.original.read_bytes() == stock
    assert program.set_patched(False)
    assert (SCRIPT.read_bytes(), program.original.exists()) == (stock, False)


def test_undoing_never_replaces_a_newer_script(folder):
    SCRIPT.write_text(STAND_IN)
    Program(SCRIPT).set_patched(True)
    SCRIPT.write_text(newer := STAND_IN.replace("second", "third"))
    assert not Program(SCRIPT).set_patched(False)
    assert SCRIPT.read_text() == newer


@pytest.mark.parametrize(
    ("line", "drops"),
    [
        ("""RESULT_PATTERN = re.compile(r'"(?:Prime95|owl)"')""", False),
        ("""RESULT_PATTERN = re.compile(r'"program"')""", False),
        ("""RESULT_PATTERN = re.compile(r'"(?:' + NAMES + ')"')""", False),
        ("results = all_lines", False),
        ("""RESULT_PATTERN = re.compile(r'gpuowl|prpll')""", True),
    ],
)
def test_other_versions_are_not_edited(folder, line, drops):
    SCRIPT.write_text(line)
    assert Program(SCRIPT).drops_results() == drops
    assert not Program(SCRIPT).set_patched(True)
    assert [*Path().iterdir()] == [SCRIPT]


@pytest.mark.skipif(sys.platform == "win32", reason="a shell script stands for the executable")
@pytest.mark.parametrize(("version", "drops"), [("1.2.2", True), ("1.10.0", False)])
def test_an_executable_is_judged_by_its_version(folder, version, drops):
    (path := Path("autoprimenet")).write_text(f"#!/bin/sh\necho autoprimenet {version}\n")
    path.chmod(0o755)
    assert Program(path).drops_results() == drops
    assert not Program(path).set_patched(True)
    assert "get autoprimenet.py" in Program(path).warning()
