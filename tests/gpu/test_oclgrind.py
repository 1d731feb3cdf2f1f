"""The portable kernels under Oclgrind, which reports races, uninitialised values, stray addresses and divergent
barriers. It is slow, so only two families run, unless OWL_OCLGRIND=all."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu.kit import SMALL
from tests.gpu.portable import FAMILIES

ROOT = Path(__file__).parents[2]
DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
SETTINGS = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNIFORM_WRITES": "1",  # two writes of one value are a race too
    "OCLGRIND_MAX_ERRORS": "5",
    # Its optimiser makes undefined values of its own, and inlining makes an instruction that it does not know.
    # It also leaves the high bits in a `trunc` to 2 bits, which is what the optimiser makes of `angle % 4` in
    # join_halves where that is not inlined: FP64 then gives wrong answers.
    "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable -Dalways_inline=",
}
# With one thread the groups draw their turns in order. No report may be lost among those of the races by design.
SHORT_CARRY_SETTINGS = {"OCLGRIND_NUM_THREADS": "1", "OCLGRIND_MAX_ERRORS": "1000000"}

WARNING_COUNT = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)  # its compiler ignores -w
RACE = re.compile(r"\S+ data race at global memory address \S+\n\tKernel: (\w+)\n")
ACCESS = re.compile(r"entity: .* Group\((\d+),0,0\)\n.*\n\tAt line (\d+) \(column \d+\) of (\S+):")
HAND_OVER = re.compile(r"\*SLOT\(a\)|SLOTS_OF|slots\[carry_at|\*counter = 0|\(counter\)|status->roundoff")


def is_by_design(report):
    """Return True for a race of the short carry on its slots, its counter or the round-off, or the one that a slot
    orders: the last turn overwrites the points that turn 0 has read."""
    race, accesses = RACE.match(report), ACCESS.findall(report)
    if not race or len(accesses) != 2:
        return False
    lines = [(ROOT / "kernels" / file).read_text().splitlines()[int(line) - 1] for _, line, file in accesses]
    (writer, _, _), (reader, _, _) = accesses
    if race[1] == "width" and "void store(" in lines[0] and "T2 load(" in lines[1]:
        return (int(writer), int(reader)) == (SMALL.row_length // SMALL.columns, 0)
    return all(map(HAND_OVER.search, lines))


@pytest.mark.skipif(sys.platform != "linux" or not DRIVER.exists(), reason="needs Debian's package oclgrind")
@pytest.mark.parametrize("family", FAMILIES if os.environ.get("OWL_OCLGRIND") == "all" else ["fp64", "tf-77"])
def test_oclgrind_finds_nothing(family, tmp_path):
    (tmp_path / "oclgrind.icd").write_text(f"{DRIVER}\n")
    own = {"OCL_ICD_VENDORS": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    # Oclgrind 21.10's own search for uninitialised values crashes on the integer transform.
    own["OCLGRIND_UNINITIALIZED"] = "0" if family.startswith(("ntt", "fp32", "fp64+")) else "1"
    is_short = "short-carry" in family
    settings = SETTINGS | own | (SHORT_CARRY_SETTINGS if is_short else {})
    words = [sys.executable, "-m", "tests.gpu.portable", family]
    ran = subprocess.run(words, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True)
    said = WARNING_COUNT.sub("", ran.stderr)
    reports = filter(None, re.split(r"\n+(?=\S)", said))  # each has one line that is not indented
    assert [report for report in reports if not (is_short and is_by_design(report))][:5] == []
    assert ran.returncode == 0
    assert ran.stdout.startswith("Oclgrind")
    assert f"{family} is right" in ran.stdout
