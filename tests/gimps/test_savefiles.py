import os
import random
import shutil
from pathlib import Path

import pytest
from gmpy2 import mpz

from owl.arithmetic.exact import ExactEngine
from owl.gimps.savefiles import PrpState, SavefileError, Savefiles
from tests import oracle
from tests.conftest import results

DATA = oracle.DATA / "savefiles"
P = 1277


@pytest.fixture
def savefiles(folder):
    (folder / str(P)).mkdir()
    return Savefiles(folder / str(P), P)


def state_at(k, block=100):
    return PrpState(P, k, block, oracle.check(P, k, block), int(oracle.x(P, k) % 2**64), errors=2, seconds=1.5)


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (9, "1277.owl"),
        (10, "1277.owl"),
        (10, "1277-old.owl"),
        (11, "1277.owl"),
        (12, "1277-000000800.prp"),
        (13, "1277-000000800.prp"),
        (13, "1277-unverified.prp"),
    ],
)
def test_the_run_of_another_program_is_resumed(owl, folder, savefiles, version, name):
    oracle.write_savefile(folder, P, 400, 400)
    shutil.copy(DATA / f"version-{version}.bin", savefiles.folder / name)
    assert "800 loaded: blockSize 400" in owl("-prp", P).out
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(P))
    assert results()[0]["errors"] == {"gerbicz": 0 if version == 9 else 2}


def test_writes_version_13_byte_for_byte(savefiles):
    savefiles.save(state_at(800, block=400))
    assert (savefiles.folder / "1277-000000800.prp").read_bytes() == (DATA / "version-13.bin").read_bytes()


@pytest.mark.skipif("OWL_PRPLL_FILES" not in os.environ, reason="OWL_PRPLL_FILES names no folder of PRPLL's files")
def test_a_file_that_prpll_wrote_is_written_back_the_same_and_resumed(owl, folder):
    original = Path(os.environ["OWL_PRPLL_FILES"]) / "1300021-000002000.prp"
    savefiles = Savefiles(folder / "1300021", 1300021)
    savefiles.save(savefiles.load(original))
    assert (savefiles.folder / original.name).read_bytes() == original.read_bytes()
    assert (
        "iteration 2000, res64 459ac67d0db3908d"
        in owl("-prp", 1300021, "-iters", 0, device=lambda p, above, features=None: ExactEngine(p)).out
    )


def test_time_adds_up_over_runs(owl, savefiles):
    savefiles.save(state_at(800))
    owl("-prp", P)
    assert savefiles.load(savefiles.newest_first()[0]).seconds > 1.5


@pytest.mark.parametrize("zero_bytes", [0, 1, 4, 8, 100])
def test_residues_with_leading_zeros_survive(savefiles, zero_bytes):
    chance = random.Random(zero_bytes)
    for _ in range(10):
        check, res64 = mpz(chance.getrandbits(P - 8 * zero_bytes)), chance.getrandbits(chance.choice([1, 32, 64]))
        state = PrpState(P, 100, 100, check, res64, chance.randrange(99), chance.randrange(10**9) / 4)
        savefiles.save(state)
        assert savefiles.load(savefiles.newest_first()[0]) == state


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (oracle.savefile(P, 800, 100)[:-1], "cut short"),
        (oracle.savefile(1279, 800, 100), "exponent 1279"),
        (oracle.savefile(P, 1300, 100), "iteration 1300"),
        (oracle.savefile(P, 850, 100), "iteration 850"),
        (oracle.savefile(P, 800, 100).replace(b"block=100", b"block=0"), "block 0"),
        (oracle.savefile(P, 800, 100).replace(b"PRP 13", b"PRP 14"), "unknown version"),
        (oracle.savefile(P, 800, 100, product=0, res64="0" * 16), "zero"),
        (oracle.savefile(P, 800, 100, product=oracle.modulus(P), res64="0" * 16), "zero"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(savefiles, content, reason):
    Path("file").write_bytes(content)
    with pytest.raises(SavefileError, match=reason):
        savefiles.load(Path("file"))


def test_a_damaged_byte_is_refused_or_leaves_the_residue_intact(savefiles):
    chance, intact = random.Random(1), oracle.savefile(P, 800, 100)
    for position in range(len(intact)):
        Path("file").write_bytes(intact[:position] + chance.randbytes(1) + intact[position + 1 :])
        try:
            state = savefiles.load(Path("file"))
        except SavefileError:
            continue
        assert state.check == oracle.check(P, 800, 100)


def test_pruning_neither_counts_nor_deletes_damaged_or_later_files(folder, savefiles):
    paths = {k: oracle.write_savefile(folder, P, k, 100) for k in (100, 200, 300, 400, 500, 900, 1000, 1100)}
    paths[400].write_bytes(b"damaged")
    savefiles.pass_over(paths[500])
    (savefiles.folder / "1277-000000700.prp.tmp").write_bytes(b"left by a kill")
    savefiles.save(state_at(600))
    left = sorted(path.name for path in savefiles.folder.iterdir())
    assert left == [f"1277-{k:09}.prp" for k in (200, 300, 400, 500, 600, 900, 1000, 1100)]
