"""Savefiles whose names do not repeat their iteration number, with that number right or damaged."""

import random
import re
import zlib
from pathlib import Path

import pytest

from owl.gimps.savefiles import Savefiles
from owl.tasks.checking import iteration_number
from owl.tasks.prp import run as prp
from tests import oracle
from tests.conftest import results
from tests.faults import FaultyDevice

P, BLOCK = 2203, 10  # 2^P - 1 is prime
NEW, OLD, UNVERIFIED = (f"{P}/{P}{ending}" for ending in (".owl", "-old.owl", "-unverified.prp"))
LOG_LINES = {
    "gpuowl 6": "2019-12-01 12:00:00 gfx906-0 {p} OK {k:8} 0.18%;  812 us/it; ETA 0d 00:01; {res64} (check 0.40s)",
    "gpuowl 7": "2021-01-01 12:00:00 gfx906-0 {p} OK {k:9} 0.18% {res64}  812 us/it + check 0.40s + save 0.1s",
    "PRPLL": "20240801 12:00:00 {p} OK {k:9} {res64}  812 ETA 00:01; Z=20",
    "PRPLL, unchecked": "20240801 12:00:00 {p}    {k:9} {res64}  812",
}


@pytest.fixture(autouse=True)
def _as_for_a_large_exponent(folder, monkeypatch):
    """gmpy2 does not repeat the test, and most of the test is too far from the start to compare with it."""
    monkeypatch.setattr(prp, "CONFIRM_LIMIT", 0)
    monkeypatch.setattr(iteration_number, "MAX_SQUARINGS", 150)
    Path(str(P)).mkdir()


def words(residue, p=P):
    return int(residue).to_bytes((p + 31) // 32 * 4, "little")


def write(name, k, claimed=None, p=P, block=BLOCK):
    """Write the state after k squarings as gpuowl does, with another k in the header if one is `claimed`."""
    header = f"OWL PRP 9 {p} {claimed or k} {block} {oracle.hex64(oracle.x(p, k))}\n"
    Path(name).write_bytes(header.encode() + words(oracle.check(p, k, block), p))


def write_log(form, *ks, name="gpuowl.log"):
    Path(name).write_text("".join(form.format(p=P, k=k, res64=oracle.hex64(oracle.x(P, k))) + "\n" for k in ks))


def write_proof_residues(*ks):
    Path(f"{P}/proof").mkdir(exist_ok=True)
    for k in ks:
        data = words(oracle.x(P, k))
        Path(f"{P}/proof/{k}").write_bytes(data + zlib.crc32(data).to_bytes(4, "little"))


def resumed_at(owl, **how):
    """Run the test, see that it finds the prime, and return the iteration that it began with."""
    Path("results.txt").unlink(missing_ok=True)
    run = owl("-prp", P, "-proof", 0, **how)
    assert [result["status"] for result in results()] == ["P"]
    return int(loaded[1]) if (loaded := re.search(r"(\d+) loaded", run.out)) else 0


def test_the_prime_110503_is_not_resumed_at_a_damaged_iteration(owl, monkeypatch):
    monkeypatch.setattr(iteration_number, "MAX_SQUARINGS", 1_000_000)
    Path("110503").mkdir()
    write("110503/110503.owl", 200, claimed=110200, p=110503, block=100)
    write("110503/110503-old.owl", 100, p=110503, block=100)
    run = owl("-prp", 110503, "-iters", 400, device=FaultyDevice())
    assert "110503.owl: its header says iteration 110200" in run.out
    assert f"iteration 500, res64 {oracle.hex64(oracle.x(110503, 500))}" in run.out


@pytest.mark.parametrize("name", ["12011.owl", "12011-old.owl", "12011-prev.owl"])
def test_a_savefile_in_the_work_folder_itself_is_resumed(owl, name):
    write(name, 8000, p=12011, block=400)
    assert "iteration 8400, res64 ab9fed1e4b032caa" in owl("-prp", 12011, "-iters", 400, device=FaultyDevice()).out
    assert Path(name) in Savefiles(Path("12011"), 12011).newest_first()


@pytest.mark.parametrize("k", [100, 1500])
def test_an_intact_savefile_that_lies_alone_is_resumed(owl, k):
    write(NEW, k)
    assert resumed_at(owl) == k


@pytest.mark.parametrize(("k", "claimed"), [(20, 120), (1120, 120)])
def test_a_lone_savefile_is_compared_with_the_start(owl, k, claimed):
    write(NEW, k, claimed)
    assert resumed_at(owl) == 0


@pytest.mark.parametrize("old_k", [1400, 1500, 500])
def test_an_intact_pair_is_resumed_from_the_newer(owl, old_k):
    write(NEW, 1500)
    write(OLD, old_k)
    assert resumed_at(owl) == 1500


def test_a_reference_with_a_damaged_residue_says_nothing(owl):
    write(NEW, 1500)
    write(OLD, 1400)
    Path(OLD).write_bytes(Path(OLD).read_bytes()[:-9] + bytes(9))
    write_proof_residues(1450)
    Path(f"{P}/proof/1450").write_bytes(bytes(4 + len(words(0))))
    assert resumed_at(owl) == 1500


@pytest.mark.parametrize(("new", "old"), [(1510, 1400), (2100, 1400), (500, 1400), (1500, 1410), (1500, 2000)])
def test_of_a_pair_that_disagrees_neither_is_trusted(owl, new, old):
    write(NEW, 1500, new)
    write(OLD, 1400, old)
    assert resumed_at(owl) == 0
    assert Path(NEW).exists() and Path(OLD).exists()


@pytest.mark.parametrize("form", LOG_LINES.values(), ids=LOG_LINES)
@pytest.mark.parametrize(("claimed", "expected"), [(1500, 1500), (2100, 1400), (1510, 1400)])
def test_the_log_decides(owl, form, claimed, expected):
    write(NEW, 1500, claimed)
    write(OLD, 1400)
    write_log(form, 1300, 1400, 1500, name="gpuowl-0.log")
    assert Savefiles(Path(str(P)), P).read_header().k == expected
    assert resumed_at(owl) == expected


def test_a_log_line_that_only_repeats_the_header_confirms_nothing(owl):
    write(NEW, 20, 120)
    Path("gpuowl.log").write_text(f"{P} OK      120 loaded: blockSize 10, {oracle.hex64(oracle.x(P, 20))}\n")
    assert resumed_at(owl) == 0


@pytest.mark.parametrize(
    ("k", "claimed", "expected"), [(1500, 1500, 1500), (1500, 1510, 1400), (1500, 2100, 1400), (300, 2100, 1400)]
)
def test_a_numbered_savefile_decides(owl, folder, k, claimed, expected):
    write(UNVERIFIED, k, claimed)
    oracle.write_savefile(folder, P, 1400, BLOCK)
    assert Savefiles(Path(str(P)), P).read_header().k == 1400
    assert resumed_at(owl) == expected


@pytest.mark.parametrize("last", [1377, 1515])
@pytest.mark.parametrize(("claimed", "expected"), [(1500, 1500), (1510, 0), (2100, 0), (500, 0)])
def test_proof_residues_decide(owl, last, claimed, expected):
    write(NEW, 1500, claimed)
    write_proof_residues(276, 1102, 1377, last)
    assert resumed_at(owl) == expected


def test_progress_is_taken_from_the_older_of_an_unconfirmed_pair():
    write(NEW, 1500, 2100)
    write(OLD, 1400)
    assert Savefiles(Path(str(P)), P).read_header().k == 1400


def test_an_error_of_the_device_does_not_reject_an_intact_pair(owl):
    write(NEW, 1500)
    write(OLD, 1400)

    def flip(device, operation, value):
        return value ^ 4 if operation == "square" and device.counts["square"] == 60 else None

    assert resumed_at(owl, device=FaultyDevice(flip)) == 1500


@pytest.mark.parametrize("seed", range(20))
def test_no_damaged_iteration_in_a_pair_changes_the_result(owl, seed):
    chance = random.Random(seed)
    k, wrong = (chance.randrange(200, P, BLOCK) for _ in range(2))
    for name, true_k in chance.sample([(NEW, k), (OLD, k - chance.randrange(BLOCK, 151, BLOCK))], 2):
        write(name, true_k, wrong)
        wrong = None
    assert resumed_at(owl) <= k


@pytest.mark.parametrize(("is_logged", "phrase"), [(True, "800 loaded"), (False, "nothing confirms its iteration 800")])
def test_an_unnumbered_ll_savefile_with_no_hash_needs_the_log(owl, is_logged, phrase):
    Path("1277").mkdir()
    Path("1277/1277.ll.owl").write_bytes((oracle.DATA / "savefiles/ll-1.bin").read_bytes())
    if is_logged:
        Path("gpuowl.log").write_text(f"1277 LL      800 62.7%; {oracle.hex64(oracle.lucas_lehmer(1277)[800])}\n")
    assert phrase in owl("-ll", 1277).out
    assert results()[0]["res64"] == oracle.hex64(oracle.lucas_lehmer(1277)[-1])
