import random
import tracemalloc
from pathlib import Path

import pytest

from owl.errors import DeviceError, OwlError
from owl.gimps import proofs
from owl.stop import Stopped
from owl.tasks.proof.verifier import verify_proof
from tests import oracle
from tests.faults import FaultyDevice, flip
from tests.tasks.kit import DAMAGES, Told, faulty_at_each_step, progress_of
from tests.tasks.proof.kit import proof_file, true_proof

P = 1277
GOOD = true_proof(P, 3)
FACTORS = 5399, 307687, 1187561, 7570504839257, 1987104667810711


def verify(content, device=None, told=None):
    Path("a.proof").write_bytes(content)
    told = told or Told(P)
    verify_proof(Path("a.proof"), device or FaultyDevice(), told, told.stop)
    return told.text


def is_valid(content, device=None):
    try:
        return "is a valid proof" in verify(content, device)
    except DeviceError:
        raise
    except OwlError:
        return False


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (GOOD, f"power 3: res64 {oracle.hex64(oracle.fermat(P))}, 2^1277 - 1 is composite"),
        (true_proof(1279, 1), "is a probable prime"),
        (true_proof(2699, 4, FACTORS[:4]), "res64 52500f9a3dd786fc, the cofactor is composite"),
        (true_proof(2699, 4, FACTORS), "res64 52500f9a3dd786fc, the cofactor is a probable prime"),
        (true_proof(P, 5, version=1), "valid proof of power 5\n"),
        (GOOD.replace(b"NUMBER", b"BASE=3\nNUMBER"), "power 3"),
    ],
    ids=["composite", "prime", "cofactor", "prime cofactor", "version 1", "base line"],
)
def test_good_proofs(folder, content, said):
    assert said in verify(content)
    assert [path.name for path in folder.iterdir()] == ["a.proof"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "does not start with PRP PROOF"),
        (GOOD.replace(b"\n", b"\r\n"), "line ends"),
        (GOOD[:-1], "has 692 bytes, where its header calls for 693"),
        (GOOD + b"\n", "has 694 bytes"),
        (GOOD.replace(b"VERSION=2", b"VERSION=3"), "versions 1 and 2, not 3"),
        (GOOD.replace(b"SIZE=64", b"SIZE=32"), "64 bits, not 32"),
        (GOOD.replace(b"POWER=3", b"POWER=1x2"), "a chain of 2"),
        (GOOD.replace(b"POWER=3", b"POWER=0"), "from 1 to 16"),
        (GOOD.replace(b"POWER=3", b"POWER=999999999"), "from 1 to 16"),
        (GOOD.replace(b"POWER=3", b"POWER=" + b"9" * 5000), "header is damaged"),
        (GOOD.replace(b"NUMBER", b"BASE=5\nNUMBER"), "base 3, not 5"),
        (GOOD.replace(b"M1277", b"3*2^1277+1"), "Mersenne numbers"),
        (GOOD.replace(b"M1277", b"M1275"), "not prime"),
        (GOOD.replace(b"M1277", b"M1277/7"), "7 is not a factor"),
        (GOOD.replace(b"M1277", b"M1199999993"), "calls for 600000059"),
        (GOOD.replace(b"M1277", b"M" + b"7" * 3000), "exponent must be"),
        (proof_file(P, [0, 0, 0]), "zero"),
        (proof_file(P, [9, oracle.modulus(P)]), "zero"),
        (proof_file(P, [9, 2**1279]), "too large"),
        (proof_file(2, [1, 1]), "base itself"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_need_no_device_and_no_memory(content, reason):
    device = FaultyDevice()
    tracemalloc.start()
    try:
        with pytest.raises(OwlError, match=f"a.proof is refused: .*{reason}"):
            verify(content, device)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
    assert device.engines == []


def test_a_missing_file_is_named():
    with pytest.raises(OwlError, match="none cannot be read"):
        proofs.exponent_of(Path("none"))


def test_any_damaged_byte_is_noticed():
    chance, good = random.Random(1), true_proof(101, 2)
    for i in range(len(good)):
        assert not is_valid(good[:i] + bytes([good[i] ^ 1 << chance.randrange(8)]) + good[i + 1 :]), i


def test_a_false_claim_with_true_middles_is_noticed():
    assert not is_valid(true_proof(P, 3, final=9))


def test_middles_that_multiply_to_zero_prove_nothing():
    cofactor = oracle.modulus(2699) // 5399
    assert not is_valid(proof_file(2699, [9, 5399, cofactor]))
    # Modulo 5399 this claim is true, and modulo the cofactor it reads 0 = 0.
    final, middle = (
        oracle.x(2699, k) * cofactor * pow(cofactor, -1, 5399) % oracle.modulus(2699) for k in (2699, 1350)
    )
    assert not is_valid(proof_file(2699, [final, middle], factors=[5399]))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("valid", [True, False])
def test_a_fault_at_any_step_does_not_change_the_verdict(damage, valid):
    content = true_proof(101, 1, final=None if valid else oracle.modulus(101) - oracle.x(101, 101) + 1)
    for device in faulty_at_each_step(
        lambda device: is_valid(content, device), damage, stride=1 + 2 * (damage != "bit")
    ):
        assert is_valid(content, device) == valid


@pytest.mark.parametrize("content", [GOOD, true_proof(P, 3, final=9)], ids=["good", "bad"])
@pytest.mark.parametrize(
    "fault",
    [
        lambda *step: 0,
        lambda *step: 1,
        lambda _, operation, value: 9 if operation == "read" else None,
        lambda _, operation, value: flip(value) if operation == "multiply" else None,
    ],
    ids=["zero", "one", "stuck", "always"],
)
def test_a_broken_device_gives_no_verdict(content, fault):
    with pytest.raises(DeviceError, match="in a row"):
        verify(content, FaultyDevice(fault))


def test_a_stop_is_heeded():
    with pytest.raises(Stopped):
        verify(GOOD, told=Told(P, progress_of("verify", 20)))
