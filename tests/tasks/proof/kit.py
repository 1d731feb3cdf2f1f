"""Proofs from gmpy2 and their definition alone, and a PRP test that makes one."""

import hashlib
import zlib
from functools import cache
from pathlib import Path

from gmpy2 import powmod

from owl.gimps.assignments import PrpAssignment
from owl.gimps.residues import Residues
from owl.gimps.savefiles import Savefiles
from owl.tasks.proof import places
from owl.tasks.prp.run import PrpOptions, run_prp
from tests import oracle
from tests.faults import FaultyDevice
from tests.tasks.kit import Told


def point(total, power, i):
    return sum(-(-total // 2**j) for j, bit in enumerate(f"{i:0{power}b}", 1) if bit == "1")


def points(p, power):
    return [point(p, power, i) for i in range(1, 2**power)]


def proof_file(p, residues, factors=(), version=2):
    number = "/".join(map(str, (p, *factors)))
    header = f"PRP PROOF\nVERSION={version}\nHASHSIZE=64\nPOWER={len(residues) - 1}\nNUMBER=M{number}\n"
    return header.encode() + b"".join(to_bytes(p, residue) for residue in residues)


@cache
def true_proof(p, power, factors=(), version=2, final=None):
    total, m = p if version == 2 else -(-p // 2**power) * 2**power, oracle.modulus(p)

    def fold(lo, hi, hs):
        mid = (lo + hi) // 2
        if not hs:
            return oracle.x(p, point(total, power, mid))
        return powmod(fold(lo, mid, hs[1:]), hs[0], m) * fold(mid, hi, hs[1:]) % m

    residues, hs = [final or oracle.x(p, total)], []
    digest = hashlib.sha3_256(to_bytes(p, residues[0])).digest()
    for _ in range(power):
        residues.append(fold(0, 2**power, hs))
        digest = hashlib.sha3_256(digest + to_bytes(p, residues[-1])).digest()
        hs.append(int.from_bytes(digest[:8], "little"))
    return proof_file(p, residues, factors, version)


def to_bytes(p, residue):
    return int(residue).to_bytes((p + 7) // 8, "little")


def residue_file(p, residue, crc_first=True):
    words = int(residue).to_bytes((p + 31) // 32 * 4, "little")
    crc = zlib.crc32(words).to_bytes(4, "little")
    return crc + words if crc_first else words + crc


def prp(p, power, device=None, told=None, factors=(), block=10, **options):
    told = told or Told(p)
    options = PrpOptions(block=block, proof_power=power, **options)
    savefiles = Savefiles(Path(str(p)), p)
    return run_prp(PrpAssignment(p, factors=factors), options, device or FaultyDevice(), savefiles, told, told.stop)


def hand_over(result, home=Path(), tmp_dirs=()):
    p, folder = result.exponent, Path(str(result.exponent))
    if result.proof:
        assert places.stage(p, result.proof, home, may_be_sent=False)
        places.publish(p, result.proof, home)
    places.discard(Residues(p, folder, tmp_dirs), folder, home)


def assert_proven(result, power, factors=()):
    """The result is right, and names the true proof of that power, which alone is waiting."""
    p, waiting = result.exponent, {path.name: path.read_bytes() for path in Path("proof-tmp").glob("*")}
    assert result.res2048 == oracle.fermat(p) % 2**2048
    if not power:
        assert (result.proof, waiting) == (None, {})
        return
    expected = true_proof(p, power, factors)
    assert (result.proof.power, result.proof.md5) == (power, hashlib.md5(expected).hexdigest())
    assert waiting == {f"{p}-{power}.proof": expected}
