"""From the residues to a published proof."""

import hashlib
from itertools import count
from pathlib import Path

import pytest

from owl.errors import DeviceError, OutOfMemoryError, OwlError
from owl.gimps.residues import Residues
from owl.stop import Stopped
from owl.tasks.proof.places import discard
from tests import oracle
from tests.faults import FaultyDevice, flip
from tests.tasks.kit import Told, fail_writes, faulty_at_each_step, progress_of, says
from tests.tasks.proof.kit import assert_proven, hand_over, points, prp, residue_file, true_proof

P = 1277


def published():
    return {path.name: path.read_bytes() for path in Path("proof").glob("*")}


def once_building(fault, **more):
    """A device that errs only from the building of the proof on, and the report that tells it when."""
    told = Told(P)
    device = FaultyDevice(lambda *step: fault(*step) if "builds its proof" in told.text else None, **more)
    return device, told


@pytest.mark.parametrize(
    ("p", "power", "size", "md5"),
    [(10007, 4, 6309, "a262b6cffa03662880aca28206f635ff"), (9941, 3, 5025, "0855fb05e8cd23471f199dbe92b11c44")],
    ids=["as PRPLL builds it", "as PrMers does"],
)
def test_the_proofs_of_other_programs_come_out_byte_for_byte(p, power, size, md5):
    result = prp(p, power, block=100)
    assert (result.proof.md5, published()) == (md5, {})
    hand_over(result)
    content = published()[f"{p}-{power}.proof"]
    assert (len(content), hashlib.md5(content).hexdigest()) == (size, md5)
    assert {path.suffix for path in Path(str(p)).iterdir()} == {".prp"}
    assert list(Path("proof-tmp").iterdir()) == []


@pytest.mark.parametrize(("power", "block"), [(1, 10), (2, 639), (5, 11), (6, 1000), (7, 5000)])
def test_any_power_with_any_block(power, block):
    assert_proven(prp(P, power, block=block), power)


def test_a_cofactor_proof_names_the_factors_and_spares_an_earlier_proof():
    hand_over(prp(2699, 3))
    result = prp(2699, 3, factors=(5399, 307687))
    assert_proven(result, 3, (5399, 307687))
    hand_over(result)
    assert sorted(published().values()) == sorted([true_proof(2699, 3), true_proof(2699, 3, (5399, 307687))])


@pytest.mark.parametrize(("i", "power"), [(5, 3), (2, 2), (12, 1), (8, 0)])
@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (Path.unlink, "lacks residues"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "lacks residues"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9] + b"corrupted"), "its CRC is wrong"),
        (lambda path: path.write_bytes(residue_file(P, 0)), "is zero"),
        (lambda path: path.write_bytes(residue_file(P, 12345)), "one of its residues is wrong"),
    ],
    ids=["missing", "short", "corrupt", "zero", "wrong"],
)
def test_a_bad_residue_gives_a_lower_power(i, power, harm, said):
    prp(P, 4, iters=1270)
    harm(path := Path(f"{P}/proof/{points(P, 4)[i - 1]}"))
    told = Told(P)
    assert_proven(prp(P, 4, told=told), power)
    assert said in told.text
    assert told.text.count("is of no use") == told.text.count(f"{path} is of no use")


@pytest.mark.parametrize("content", [b"corrupted".ljust(164), residue_file(P, 12345)], ids=["corrupt", "wrong"])
@pytest.mark.parametrize(("i", "power"), [(5, 3), (2, 0)])
def test_a_bad_residue_gives_no_proof_that_is_slow_to_verify(monkeypatch, i, power, content):
    monkeypatch.setattr("owl.tasks.proof.points.QUICK_SQUARINGS", 200)
    prp(P, 4, iters=1270)
    Path(f"{P}/proof/{points(P, 4)[i - 1]}").write_bytes(content)
    assert_proven(prp(P, 4), power)


@pytest.mark.parametrize("damage", ["bit", "zero"])  # a middle of the other sign may make another valid proof
def test_a_fault_at_any_step_of_building_and_verifying(damage):
    prp(101, 3, iters=100)

    def run(device):
        assert_proven(prp(101, 3, device), 3)
        for path in [*Path("proof-tmp").iterdir(), *Path("101").glob("*.verify")]:
            path.unlink()

    for device in faulty_at_each_step(run, damage, stride=29):
        run(device)


def test_a_fault_that_depends_on_the_words_is_not_blamed_on_a_residue():
    unlucky = oracle.x(P, points(P, 3)[2])
    device, told = once_building(lambda _, operation, value: flip(value) if value == unlucky else None)
    assert_proven(prp(P, 3, device, told), 3)
    assert "again, as the last did not verify" in told.text


@pytest.mark.parametrize("fault", [lambda *step: 0, lambda *step: 9, lambda *step: flip(step[2])])
def test_a_device_that_breaks_at_the_end_costs_neither_result_nor_proof(fault):
    with pytest.raises(DeviceError, match="in a row"):
        prp(P, 3, *once_building(fault))
    assert not Path("proof-tmp").exists()
    assert_proven(prp(P, 3), 3)


def test_a_device_out_of_memory_costs_no_result():
    device, told = once_building(lambda *step: 0)

    def factory(exponent, above=0):
        if above:
            raise OutOfMemoryError("the device is full")
        return device(exponent)

    assert_proven(prp(P, 3, factory, told), 0)
    assert "gets no proof: the device is full" in told.text


def test_memory_that_is_taken_for_a_moment_costs_no_proof():
    device, told = once_building(lambda *step: 0)

    def factory(exponent, above=0):
        if device.engines:
            raise OutOfMemoryError("another program has it")
        return device(exponent)

    with pytest.raises(OutOfMemoryError):
        prp(P, 3, factory, told)
    assert_proven(prp(P, 3), 3)


@pytest.mark.parametrize(
    "stop_at",
    [progress_of("PRP", 700), says("builds its proof"), progress_of("proof", 4)],
    ids=["test", "start of build", "build"],
)
def test_a_stop_is_heeded_at_once(stop_at):
    device, asked = FaultyDevice(), []
    told = Told(P, lambda event: stop_at(event) and not asked.append(device.steps))
    with pytest.raises(Stopped):
        prp(P, 4, device, told)
    assert device.steps - asked[0] < 500
    assert_proven(prp(P, 4), 4)


def test_a_verification_is_resumed():
    with pytest.raises(Stopped):
        prp(P, 1, told=Told(P, progress_of("verify", 300)))
    told = Told(P)
    assert_proven(prp(P, 1, told=told), 1)
    assert "verify OK       300 loaded" in told.text


def test_a_proof_waits_for_room_and_makes_some(monkeypatch):
    tries = count()
    fail_writes(monkeypatch, lambda path: path.suffix == ".proof" and next(tries) < 3)
    assert_proven(prp(P, 4), 4)
    assert sorted(int(path.name) for path in Path(f"{P}/proof").iterdir()) == points(P, 3)


def test_a_proof_that_cannot_be_stored_is_not_lost():
    Path("proof-tmp").touch()
    with pytest.raises(OwlError, match=r"1277-3\.proof cannot be written"):
        prp(P, 3)
    Path("proof-tmp").unlink()
    assert_proven(prp(P, 3), 3)


def test_a_waiting_proof_is_kept_whatever_the_flags_unless_it_is_damaged():
    prp(P, 4)
    assert_proven(prp(P, 2), 4)
    assert_proven(prp(P, 0), 4)
    path = Path("proof-tmp/1277-4.proof")
    path.write_bytes(path.read_bytes()[:-9] + b"corrupt\0\0")
    assert_proven(prp(P, 4), 4)


def test_proofs_may_go_to_a_shared_folder_where_only_one_s_own_are_touched(folder):
    Path("pool").mkdir()
    result, _ = prp(101, 2, home=Path("pool")), prp(1013, 2, home=Path("pool"))
    hand_over(result, home=Path("pool"))
    assert sorted(path.as_posix() for path in Path("pool").glob("*/*")) == [
        "pool/proof-tmp/1013-2.proof",
        "pool/proof/101-2.proof",
    ]
    discard(Residues(1013, Path("1013")), Path("1013"), Path("pool"))
    assert [path.name for path in Path("pool").glob("*/*")] == ["101-2.proof"]
    assert not Path("1013/proof").exists()
