import re
from pathlib import Path

import gmpy2
import pytest

from tests import oracle
from tests.conftest import assert_refused, results
from tests.faults import FaultyDevice

MERSENNE_PRIME_EXPONENTS = {2, 3, 5, 7, 13, 17, 19, 31, 61, 89, 107, 127}


def checked_iterations(run):
    return [int(k) for k in re.findall(r" OK +(\d+) +[\d.]+%", run.out)]


def saved_iterations(p):
    return sorted(int(path.stem.split("-")[1]) for path in Path(str(p)).glob("*.prp"))


def test_every_exponent_up_to_200(owl):
    exponents = [p for p in range(200) if gmpy2.is_prime(p)]
    Path("worktodo.txt").write_text("".join(f"PRP=1,2,{p},-1\n" for p in exponents))
    assert owl().status == 0
    assert [result["exponent"] for result in results()] == exponents
    assert {result["exponent"] for result in results() if result["status"] == "P"} == MERSENNE_PRIME_EXPONENTS
    assert [result["res64"] for result in results()[1:]] == [oracle.hex64(oracle.fermat(p)) for p in exponents[1:]]


@pytest.mark.parametrize("block", [10, 11, 400, 1276, 1277, 1278, 5000])
def test_any_block_gives_the_same_residue(owl, block):
    assert "gmpy2 computed the same" in owl("-prp", 1277, "-block", block).out
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(1277))
    assert saved_iterations(1277)[-1:] == ([1276 // block * block] if block < 1277 else [])


@pytest.mark.parametrize("iters", [0, 1, 99, 100, 101, 555, 1276])
def test_iters_is_exact_and_saves_whole_blocks(owl, iters):
    run = owl("-prp", 1277, "-block", 100, "-iters", iters)
    assert run.status == 0
    assert f"iteration {iters}, res64 {oracle.hex64(oracle.x(1277, iters))}" in run.out
    assert saved_iterations(1277)[-1:] == ([iters // 100 * 100] if iters >= 100 else [])
    assert results() == []


def test_iters_counts_from_the_savefile_whose_block_wins(owl):
    owl("-prp", 1277, "-block", 100, "-iters", 250)
    run = owl("-prp", 1277, "-block", 30, "-iters", 125)
    assert "blockSize 100" in run.out
    assert f"iteration 325, res64 {oracle.hex64(oracle.x(1277, 325))}" in run.out


def test_iters_leaves_the_line_until_the_test_ends_and_runs_one_task(owl):
    Path("worktodo.txt").write_text("1277\n1279\n")
    owl("-iters", 1000)
    assert Path("worktodo.txt").read_text() == "1277\n1279\n"
    owl("-iters", 1000)
    assert Path("worktodo.txt").read_text() == "1279\n"
    assert [result["exponent"] for result in results()] == [1277]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-block", 10, "-log", 10, "-iters", 40], [10, 20, 30, 40]),
        (["-block", 100, "-log", 250, "-iters", 800], [300, 500, 800]),
        (["-log", 30, "-iters", 90], [30, 60, 90]),
        (["-block", 100], [100, 1200, 1277]),
    ],
)
def test_when_checks_happen(owl, flags, expected):
    assert checked_iterations(owl("-prp", 1277, *flags)) == expected


def test_the_newest_three_savefiles_are_kept_and_true(owl, folder):
    owl("-prp", 1277, "-block", 100, "-log", 100)
    assert saved_iterations(1277) == [1000, 1100, 1200]
    assert all(oracle.is_true_savefile(path, 1277) for path in (folder / "1277").iterdir())


def test_a_restart_at_the_end_has_little_to_redo(owl):
    owl("-prp", 1277, "-block", 20, "-iters", 1276)
    device = FaultyDevice()
    owl("-prp", 1277, device=device)
    assert device.counts["square"] <= 3 * 20
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(1277))


def test_gmpy2_catches_what_the_gerbicz_check_cannot(owl, folder):
    # Consistent in itself, but the state of a test that did not start from 3.
    forged = oracle.hex64(3 * gmpy2.powmod(5, 2**100 - 1, oracle.modulus(1277)) % oracle.modulus(1277))
    oracle.write_savefile(folder, 1277, 100, 100, product=5, res64=forged)
    assert_refused(owl("-prp", 1277), "gmpy2", "no result")
    assert results() == []


def test_resumes_from_the_third_savefile_and_keeps_the_damaged_two(owl, folder):
    good, corrupt, empty = (oracle.write_savefile(folder, 1277, k, 100) for k in (300, 500, 700))
    corrupt.write_bytes(corrupt.read_bytes()[:-9] + b"corrupted")
    empty.write_bytes(b"")
    run = owl("-prp", 1277, "-log", 200)
    assert f"{empty.name}: it is empty" in run.out
    assert f"{corrupt.name}: its CRC is wrong" in run.out
    assert re.search(rf"300 loaded.*{good.name}", run.out)
    assert saved_iterations(1277) == [500, 700, 800, 1000, 1200]
    assert results()[0]["res64"] == oracle.hex64(oracle.fermat(1277))


def test_when_no_savefile_loads_it_is_said_and_the_file_stays(owl, folder):
    wrong = oracle.write_savefile(folder, 1277, 300, 100, res64="0123456789abcdef")
    run = owl("-prp", 1277, "-block", 100, "-log", 200)
    assert "does not match its header" in run.out
    assert "no savefile that loads" in run.out
    assert wrong.exists()
    assert (results()[0]["res64"], results()[0]["errors"]) == (oracle.hex64(oracle.fermat(1277)), {"gerbicz": 0})
