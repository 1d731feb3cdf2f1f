import math
from pathlib import Path

import gmpy2
import pytest

from owl.tasks.prp.cofactor import checkpoints
from tests import oracle
from tests.conftest import results
from tests.faults import FaultyDevice

WORK = Path("worktodo.txt")
FACTORS = ["5399", "307687", "1187561", "7570504839257", "1987104667810711"]  # of M2699; what is left is prime


def line(factors, p=2699, residue_type=5):
    return f'PRP=N/A,1,2,{p},-1,99,0,3,{residue_type},"{",".join(factors)}"\n'


@pytest.mark.parametrize(("count", "status"), [(4, "C"), (5, "P")])
def test_the_cofactors_of_m2699(owl, count, status):
    WORK.write_text(line(FACTORS[:count]))
    run = owl("-cleanup")
    (result,) = results()
    assert (result["status"], result["res64"], result["residue-type"]) == (status, "52500f9a3dd786fc", 5)
    assert result["known-factors"] == FACTORS[:count]
    assert f"(2^2699 - 1) / {' / '.join(FACTORS[:count])} is" in run.out
    assert Path("2699").exists() == (status == "P")
    assert WORK.read_text() == ""


def test_small_cofactors_are_prime_when_gmpy2_says_so(owl):
    primes = filter(gmpy2.is_prime, range(11, 200))
    cases = [(p, f) for p in primes for f in range(2 * p + 1, 2000 * p, 2 * p) if pow(2, p, f) == 1 and f < 2**p - 1]
    WORK.write_text("".join(line([str(f)], p) for p, f in cases))
    owl()
    expected = ["P" if gmpy2.is_prime(oracle.modulus(p) // f) else "C" for p, f in cases]
    assert [result["status"] for result in results()] == expected
    assert set(expected) == {"P", "C"}


def test_each_list_of_factors_has_its_own_result_once(owl):
    WORK.write_text("".join(map(line, [FACTORS[:2], [], FACTORS[:1], FACTORS[1::-1], []])))
    assert owl().out.count("has its result already") == 2
    assert [(result["residue-type"], result.get("known-factors")) for result in results()] == [
        (5, FACTORS[:2]),
        (1, None),
        (5, FACTORS[:1]),
    ]


def test_a_line_that_gains_a_factor_during_its_test_is_still_to_do(owl):
    def add_a_factor(device, operation, value):
        if device.steps == 1:
            WORK.write_text(line(FACTORS))

    WORK.write_text(line(FACTORS[:4]))
    owl(device=FaultyDevice(add_a_factor))
    assert [result["status"] for result in results()] == ["C", "P"]


def direct_residue(p, factors, residue_type):
    cofactor = oracle.modulus(p) // math.prod(map(int, factors))
    return gmpy2.powmod(3, (cofactor - 1) // residue_type, cofactor)


def test_type_1_with_factors_has_no_proof(owl):
    WORK.write_text(line(FACTORS[:2], residue_type=1))
    assert owl("-proof", 2).status == 0
    (result,) = results()
    assert (result["status"], result["res64"], result["residue-type"]) == ("C", "5e139b569826ebd8", 1)
    assert (result["known-factors"], "proof" in result, WORK.read_text()) == (FACTORS[:2], False, "")


@pytest.mark.parametrize(("asked", "given"), [(1, 1), (2, 2), (3, 1), (4, 2)])
def test_direct_tests_of_small_cofactors(owl, asked, given):
    primes = filter(gmpy2.is_prime, range(11, 100))
    cases = [(p, f) for p in primes for f in range(2 * p + 1, 2000 * p, 2 * p) if pow(2, p, f) == 1 and f < 2**p - 1]
    WORK.write_text("".join(line([str(f)], p, asked) for p, f in cases))
    owl()
    assert [(int(result["res2048"], 16), result["residue-type"], result["status"]) for result in results()] == [
        (direct_residue(p, [f], given), given, "P" if gmpy2.is_prime(oracle.modulus(p) // f) else "C") for p, f in cases
    ]


def test_a_direct_test_resumes_from_any_iteration(owl):
    WORK.write_text(line(FACTORS, residue_type=1))
    m, done = oracle.modulus(2699), 0
    power = m // math.prod(map(int, FACTORS)) // 2
    for iters in 1, 7, 92, 333, 50:
        done += iters
        expected = oracle.hex64(gmpy2.powmod(3, power >> (power.bit_length() - done), m))
        assert f"at iteration {done}, res64 {expected}" in owl("-iters", iters).out
    assert f"{done} loaded" in owl().out
    assert [(result["status"], int(result["res64"], 16)) for result in results()] == [("P", 1)]


@pytest.mark.parametrize(("residue_type", "squarings"), [(1, 2687), (2, 2686)])
def test_a_direct_test_keeps_its_shift(owl, residue_type, squarings):
    """(C - 1) / 2 has 2686 bits, and each takes a squaring."""
    WORK.write_text(line(FACTORS[:1], residue_type=residue_type))
    owl("-shift", 345, "-iters", 500)
    assert "keeps its shift of 345" in owl("-shift", 7).out
    (result,) = results()
    assert int(result["res2048"], 16) == direct_residue(2699, FACTORS[:1], residue_type) % 2**2048
    assert result["shift-count"] == 345 * 2**squarings % 2699


def test_a_direct_test_does_not_resume_one_with_other_factors(owl):
    WORK.write_text(line(FACTORS[:1], residue_type=1))
    owl("-iters", 500)
    WORK.write_text(line(FACTORS[:2], residue_type=1))
    owl()
    assert [result["res64"] for result in results()] == ["5e139b569826ebd8"]


def test_a_checkpoint_of_format_1_loads():
    state = checkpoints(Path(), 2699).load(oracle.DATA / "checkpoints" / "prp1-1.bin")
    power = oracle.modulus(2699) // 5399 // 2
    x = gmpy2.powmod(3, power >> (power.bit_length() - 100), oracle.modulus(2699))
    assert (state.factors, state.k, state.x, state.errors, state.shift) == ("5399", 100, x, 0, 0)


@pytest.mark.parametrize("step", [100, 900, 2500])
def test_a_flipped_bit_in_a_direct_test_is_caught(owl, step):
    WORK.write_text(line(FACTORS[:2], residue_type=1))
    owl(device=FaultyDevice(lambda device, operation, value: value ^ 4 if device.steps == step else None))
    assert [(result["res64"], result["errors"]) for result in results()] == [("5e139b569826ebd8", {"gerbicz": 1})]


def test_a_direct_test_on_the_device(owl):
    WORK.write_text(line(["240169"], 10007, residue_type=1))
    owl()
    (result,) = results()
    assert int(result["res2048"], 16) == direct_residue(10007, ["240169"], 1) % 2**2048
    assert result["fft-length"] > 0
