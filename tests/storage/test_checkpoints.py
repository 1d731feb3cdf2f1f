import random
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path

import pytest
from gmpy2 import mpz

from owl.storage.checkpoints import Checkpoints
from owl.storage.series import SavefileError
from tests import oracle

FIXTURE = (oracle.DATA / "checkpoints" / "version-1.bin").read_bytes()  # not written by owl
P = 1277


@dataclass(frozen=True)
class Demo:
    done: int
    bounds: tuple
    x: mpz
    spare: mpz | None = None


STATE = Demo(7, (10, 20), oracle.x(P, 700))


@pytest.fixture
def files(folder):
    return Checkpoints(folder / str(P), P, "demo", Demo)


def load(files, content):
    Path("file").write_bytes(content)
    return files.load(Path("file"))


def test_version_1_is_read_and_written_byte_for_byte(files):
    assert load(files, FIXTURE) == STATE
    files.save(STATE)
    assert (files.folder / "1277-000000001.demo").read_bytes() == FIXTURE


@pytest.mark.parametrize("zero_bytes", [0, 1, 4, 8, 159])
def test_residues_with_leading_zeros_survive(files, zero_bytes):
    chance = random.Random(zero_bytes)
    x, spare = (mpz(chance.getrandbits(P - 8 * zero_bytes)) for _ in range(2))
    files.save(state := Demo(2**70, ((1, 2.5), "a\nb"), x, spare))
    assert files.newest() == state


def test_the_last_written_is_the_newest_and_three_are_kept(files):
    for done in (5, 9, 8, 2, 1):
        files.save(replace(STATE, done=done))
    assert [files.load(path).done for path in files.newest_first()] == [1, 2, 8]
    files.newest_first()[0].write_bytes(b"")
    assert files.newest().done == 2
    files.remove()
    assert list(files.folder.iterdir()) == []


def test_any_damaged_byte_and_any_other_length_is_refused(files):
    for i in range(len(FIXTURE)):
        for content in FIXTURE[:i], FIXTURE[:i] + bytes([FIXTURE[i] ^ 1 << i % 8]) + FIXTURE[i + 1 :]:
            with pytest.raises(SavefileError):
                load(files, content)
    with pytest.raises(SavefileError, match="too long"):
        load(files, FIXTURE + bytes(10_000))


@pytest.mark.parametrize(
    ("exponent", "kind", "state_type", "reason"),
    [
        (1279, "demo", Demo, "on 1277"),
        (P, "cert", Demo, "'demo' work"),
        (P, "demo", make_dataclass("B", "b"), "fields"),
    ],
)
def test_the_file_of_other_work_is_refused(folder, exponent, kind, state_type, reason):
    with pytest.raises(SavefileError, match=reason):
        load(Checkpoints(folder, exponent, kind, state_type), FIXTURE)
