import struct
from pathlib import Path

import pytest

from tests import oracle
from tests.conftest import results

PRIME95_HEADER = struct.pack("<IIdIIi", 0x87F2A91B, 7, 1.0, 2, 57885161, -1)


@pytest.mark.parametrize(
    ("name", "program"),
    [
        *((f"101/{name}", "gpuowl") for name in ("101.p1.owl", "101.p2.owl", "101-old.p1.owl")),
        *((f"101/101-1000{ending}", "gpuowl") for ending in ("-000000200.p1", ".p1final", ".p2")),
        *((name, "mfaktc or mfakto") for name in ("M100043_23-24_4620.ckp", "M100043.ckp")),
        *((name, "Prime95") for name in ("p0000101", "p0000101.bu", "p101", "m124647911", "f0100043", "p8W85161")),
        ("tune.txt", "PRPLL"),
    ],
)
def test_a_file_of_another_program_is_named_once_and_kept(owl, name, program):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(PRIME95_HEADER)
    Path("worktodo.txt").write_text("101\n103\n")
    assert owl().status == 0
    (line,) = (line for line in Path("gpuowl.log").read_text().splitlines() if name in line)
    assert program in line
    assert Path(name).read_bytes() == PRIME95_HEADER
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(101))


def test_files_that_only_look_like_prime95_s_are_not_named(owl):
    Path("mREADME1").write_text("mine")
    Path("p1234567").mkdir()
    assert "does not read" not in owl("-prp", 101).out


def test_many_files_take_one_short_line(owl):
    for p in range(1000, 1100):
        Path(f"M{p}.ckp").touch()
    assert owl("-prp", 101).out.count("M1019.ckp and 80 more\n") == 1
