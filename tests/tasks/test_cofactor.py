from pathlib import Path

import gmpy2
import pytest

from tests import oracle
from tests.conftest import results
from tests.faults import FaultyDevice

WORK = Path("worktodo.txt")
FACTORS = ["5399", "307687", "1187561", "7570504839257", "1987104667810711"]  # of M2699; what is left is prime


def line(factors, p=2699):
    return f'PRP=N/A,1,2,{p},-1,99,0,3,5,"{",".join(factors)}"\n'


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
    assert owl().out.count("not written twice") == 2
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
