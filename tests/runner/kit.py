"""Tiny tasks of every kind, each with the result that gmpy2 expects of it."""

import hashlib
import itertools
import random
from pathlib import Path
from unittest.mock import Mock

import gmpy2
import pytest

from tests import oracle
from tests.tasks.kit import Killed

WORK = Path("worktodo.txt")
AID = "A" * 32
NO_FACTOR = "B1=10,B2=100;"  # of M1277, which has none that is known


def aid_of(number):
    return f"{number:032X}"


def write_start(p, folder=Path(), squarings=50):
    """Returns the sha3-hash of a Cert of so many squarings."""
    size = (p + 7) // 8
    (folder / f"M{p}.cert").write_bytes(int(oracle.x(p, 20)).to_bytes(size, "little"))
    return hashlib.sha3_256(int(oracle.x(p, 20 + squarings)).to_bytes(size, "little")).digest()[::-1].hex()


def factors_in_level(p, bits):
    candidates = range(2 * p + 1, 2**bits, 2 * p)
    return [str(q) for q in candidates if q.bit_length() == bits and pow(2, p, q) == 1 and gmpy2.is_prime(q)]


def mixed_tasks(count, folder=Path()):
    """Work lines, and for each ID the fields of its one result."""
    exponents = (p for p in itertools.count(101) if gmpy2.is_prime(p))
    small = ((p, min(15, p - 4)) for p in range(11, 90) if gmpy2.is_prime(p))  # these need no device
    lines, expected = [], {}
    for number, p in zip(range(1, count + 1), exponents, strict=False):
        aid = aid_of(number)
        if number % 5 == 0:
            line, fields = f"PRP={aid},1,2,{p},-1,99,0", {"worktype": "PRP-3", "res64": oracle.hex64(oracle.fermat(p))}
        elif number % 5 == 1:
            line, fields = (
                f"DoubleCheck={aid},{p},99,1",
                {"worktype": "LL", "res64": oracle.hex64(oracle.lucas_lehmer(p)[-1])},
            )
        elif number % 5 == 2:
            line, fields = f"Cert={aid},1,2,{p},-1,50", {"worktype": "Cert", "sha3-hash": write_start(p, folder)}
        elif number % 5 == 3:
            common = gmpy2.gcd(gmpy2.powmod(3, 2 * p * 2520, 2**p - 1) - 1, 2**p - 1)  # 2520 = lcm(1, ..., 10)
            line, fields = f"Pminus1={aid},1,2,{p},-1,10,10", {"worktype": "P-1", "status": "F" if common > 1 else "NF"}
        else:
            p, bits = next(small)
            line = f"Factor={aid},{p},{bits - 1},{bits}"
            fields = {"worktype": "TF", "bithi": bits, "factors": factors_in_level(p, bits) or None}
        lines.append(line + "\n")
        expected[aid] = fields | {"exponent": p}
    random.Random(1).shuffle(lines)
    return "".join(lines), expected


def assert_each_once(results, expected):
    assert sorted(result["aid"] for result in results) == sorted(expected)
    for result in results:
        assert {name: result.get(name) for name in expected[result["aid"]]} == expected[result["aid"]]


def summary(results):
    return [(result["exponent"], result["worktype"], result.get("status")) for result in results]


def kill_at(owl, monkeypatch, owner, name, *flags):
    """Run owl until it calls that function."""
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, Mock(side_effect=Killed))
        owl(*flags)
    owl("-version")  # this takes what the killed run has printed
