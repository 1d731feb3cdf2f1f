import hashlib
import random
import shutil
from pathlib import Path

import pytest
from gmpy2 import mpz, powmod

from owl.errors import DeviceError, OwlError
from owl.gimps.assignments import CertAssignment
from owl.stop import Stopped
from owl.tasks.cert import run as cert
from owl.tasks.checking.schedule import Options
from tests import oracle
from tests.conftest import results
from tests.faults import FaultyDevice, flip
from tests.tasks.kit import DAMAGES, Told, fail_writes, faulty_at_each_step, progress_of, skip_syncs

P, AID = 1277, "A" * 32
START = random.Random(1).getrandbits(P)
START_FILE, FOLDER = Path("start.cert"), Path("states")


@pytest.fixture(autouse=True)
def _quick(folder, monkeypatch):
    skip_syncs(monkeypatch)


def run(squarings, start=START, p=P, device=None, told=None, aid=None, **options):
    if start is not None:
        START_FILE.write_bytes(int(start).to_bytes((p + 7) // 8, "little"))
    told, options = told or Told(p), Options(**{"block": 10, "check_every": 20} | options)
    assignment = CertAssignment(p, aid, squarings)
    return cert.run_cert(assignment, START_FILE, options, device or FaultyDevice(), FOLDER, told, told.stop)


def true_hash(squarings, start=START, p=P):
    final = powmod(start, mpz(1) << squarings, oracle.modulus(p))
    return hashlib.sha3_256(int(final).to_bytes((p + 7) // 8, "little")).digest()[::-1].hex()


def test_the_reference_vector_gives_its_hash():
    result = run(500, oracle.x(10007, 1000), 10007, block=None, check_every=None)
    assert (result.sha3, result.squarings) == ("515652d1b544a724229baf9b3dd0ec2401e2f5950cb41ef38894557ee7eaefb4", 500)


@pytest.mark.parametrize("squarings", [1, 9, 10, 11, 3000])
@pytest.mark.parametrize("start", [1, 2, 3, 4, 2**64, START >> 64, oracle.modulus(P) - 1], ids=range(7))
def test_any_start_value_and_length_give_the_right_hash(start, squarings):
    result = run(squarings, start, check_every=None)
    assert (result.sha3, result.errors) == (true_hash(squarings, start), 0)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "is missing"),
        (b"", "0 bytes, not 160"),
        (b"1" * 161, "161 bytes"),
        (bytes(160), "zero"),
        (b"~" * 160, "large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_start_file_is_refused(content, reason):
    if content is not None:
        START_FILE.write_bytes(content)
    with pytest.raises(OwlError, match=f"start.cert .*{reason}"):
        run(100, start=None)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("resumed", [False, True])
def test_a_fault_at_any_step_changes_no_hash(damage, resumed):
    def attempt(device):
        shutil.rmtree(FOLDER, ignore_errors=True)
        if resumed:
            run(45, iters=20)
        return run(45, device=device)

    outcomes = [attempt(device) for device in faulty_at_each_step(attempt, damage)]
    assert {result.sha3 for result in outcomes} == {true_hash(45)}
    assert any(result.errors for result in outcomes)


@pytest.mark.parametrize("fault", [lambda *step: 0, lambda *step: 1, lambda *step: flip(step[2])])
def test_a_broken_device_harms_no_checkpoint(fault):
    run(300, iters=100)
    saved = {path: path.read_bytes() for path in FOLDER.iterdir()}
    with pytest.raises(DeviceError, match="in a row"):
        run(300, device=FaultyDevice(fault))
    assert {path: path.read_bytes() for path in FOLDER.iterdir()} == saved


def test_it_stops_and_resumes_from_the_third_checkpoint():
    with pytest.raises(Stopped):
        run(300, told=Told(P, progress_of("Cert", 130)))
    empty, corrupt, _ = cert.checkpoints(FOLDER, P).newest_first()
    empty.write_bytes(b"")
    corrupt.write_bytes(corrupt.read_bytes()[:-9] + b"corrupted")
    told = Told(P)
    assert run(300, told=told).sha3 == true_hash(300)
    assert all(phrase in told.text for phrase in ("it is empty", "CRC is wrong", "Cert OK       100 loaded"))


def test_a_checkpoint_of_version_1_is_resumed():
    FOLDER.mkdir()
    shutil.copy(oracle.DATA / "checkpoints/squarings-1.bin", FOLDER / "1277-000000001.cert")
    told = Told(P)
    assert run(300, 12345, told=told).sha3 == true_hash(300, 12345)
    assert "200 loaded" in told.text


@pytest.mark.parametrize(("squarings", "start"), [(300, START + 1), (50, START)], ids=["other start", "shorter"])
def test_the_checkpoints_of_another_cert_are_passed_over(squarings, start):
    run(300, iters=200)
    result = run(squarings, start)
    assert (result.sha3, result.errors) == (true_hash(squarings, start), 0)


@pytest.mark.parametrize(
    "damage", [lambda data: bytes([data[0] ^ 1]) + data[1:], lambda data: data[:50]], ids=["bit", "cut"]
)
def test_a_start_file_that_is_damaged_between_runs_changes_nothing(owl, damage):
    Path("worktodo.txt").write_text(f"Cert={AID},1,2,{P},-1,300\n")
    start_file, data = Path(f"M{P}.cert"), START.to_bytes(160, "little")
    start_file.write_bytes(data)
    dying = FaultyDevice(lambda device, *step: 0 if device.counts["square"] > 150 else None)
    assert owl("-block", 10, "-log", 100, device=dying).status != 0
    start_file.write_bytes(damage(data))
    out = owl().out
    assert "has changed since the Cert began" in out
    assert "100 loaded" in out
    assert [result["sha3-hash"] for result in results()] == [true_hash(300)]
    assert not list(Path().rglob("*.cert*"))


def test_another_assignment_does_not_use_the_copy_of_the_start_value():
    run(300, aid=AID, iters=200)
    assert run(300, START + 1, aid="B" * 32).sha3 == true_hash(300, START + 1)


def test_a_copy_of_the_start_value_of_version_1_is_read():
    FOLDER.mkdir()
    shutil.copy(oracle.DATA / "checkpoints/certstart-1.bin", FOLDER / "1277-000000001.certstart")
    assert run(300, 54321, aid=AID).sha3 == true_hash(300, 12345)


def test_a_full_disk_does_not_stop_it(monkeypatch):
    fail_writes(monkeypatch, lambda path: True)
    assert run(100, aid=AID).sha3 == true_hash(100)
