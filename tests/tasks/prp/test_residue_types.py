from pathlib import Path

import gmpy2
import pytest

from tests import oracle
from tests.conftest import results

WORK = Path("worktodo.txt")


def residue(p, residue_type):
    m = oracle.modulus(p)
    return gmpy2.powmod(3, {1: m - 1, 2: (m - 1) // 2, 3: m + 1, 4: (m + 1) // 2}[residue_type], m)


@pytest.mark.parametrize(
    ("residue_type", "res64", "has_proof"),
    [(2, "7422023be95d39ca", False), (3, "42d83c4febe2bc55", True), (4, "5c6606b3bc17ad5f", False)],
)
def test_m1277(owl, residue_type, res64, has_proof):
    WORK.write_text(f"PRP=1,2,1277,-1,99,0,3,{residue_type}\n")
    assert owl("-proof", 2).status == 0
    (result,) = results()
    assert (result["status"], result["res64"], result["residue-type"]) == ("C", res64, residue_type)
    assert int(result["res2048"], 16) == residue(1277, residue_type)
    assert ("proof" in result, WORK.read_text()) == (has_proof, "")


def test_each_type_of_each_small_exponent_has_its_own_result(owl):
    cases = [(p, residue_type) for p in range(3, 132) if gmpy2.is_prime(p) for residue_type in (1, 2, 3, 4)]
    WORK.write_text("".join(f"PRP=1,2,{p},-1,99,0,3,{residue_type}\n" for p, residue_type in cases))
    owl()
    assert [(r["exponent"], r["residue-type"], int(r["res2048"], 16), r["status"]) for r in results()] == [
        (p, residue_type, residue(p, residue_type), "P" if gmpy2.is_prime(oracle.modulus(p)) else "C")
        for p, residue_type in cases
    ]
