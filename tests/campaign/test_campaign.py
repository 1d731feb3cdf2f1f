"""A small campaign."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks")


def test_kills_and_faults_change_no_result():
    """It runs in a process of its own, as this one may hold a driver, which does not survive a fork."""
    words = [sys.executable, "-m", "tests.campaign", "--kills", "130", "--faults", "80"]
    done = subprocess.run(words, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f" {name}: " in done.stdout for name in ("flipped bit", "full disk", "damaged", "client"))
    assert all(f"rounds: -workers {workers}" in done.stdout for workers in (1, 2))
