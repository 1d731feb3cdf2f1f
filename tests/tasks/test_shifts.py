import random
import shutil
from pathlib import Path

import pytest

from owl.gimps.assignments import LlAssignment, PrpAssignment
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.tasks.checking.schedule import Options
from owl.tasks.ll import run as ll
from owl.tasks.prp import run as prp
from owl.tasks.shifts import Shift
from tests import oracle
from tests.conftest import assert_refused, results
from tests.faults import FaultyDevice
from tests.tasks.kit import DAMAGES, Told, faulty_at_each_step, skip_syncs

P = 1277
UNPROVED = {"LL": ("-ll", P), "PRP": ("-prp", P, "-proof", 0)}
RES64 = {"LL": oracle.hex64(oracle.lucas_lehmer(P)[-1]), "PRP": oracle.hex64(oracle.fermat(P))}
FOLDERS = {"LL": Path(f"ll-{P}"), "PRP": Path(str(P))}
each_test = pytest.mark.parametrize("test", UNPROVED)


def last_shift(test, start):
    """Return what Prime95 reports: it doubles the shift in each of LL's p - 2 squarings, or of PRP's p."""
    return start * 2 ** (P - 2 if test == "LL" else P) % P


def reported():
    return [(result["res64"], result["shift-count"]) for result in results()]


def test_the_shift_of_the_check_is_the_sum_of_those_of_its_factors():
    chance = random.Random(1)
    for p, block in [(127, 7), (127, 14), *((P, chance.randrange(2, 3000)) for _ in range(50))]:  # 2^7 = 1 mod 127
        start, k = chance.randrange(p), block * chance.randrange(20)
        assert Shift(p, start).of_check(k, block) == sum(start * 2**i for i in range(0, k, block)) % p


@each_test
@pytest.mark.parametrize("start", [0, 1, 345, P - 2, P - 1, P, 10**9])
def test_any_shift_gives_the_same_residue(owl, test, start):
    assert owl(*UNPROVED[test], "-shift", start).status == 0
    assert reported() == [(RES64[test], last_shift(test, start))]
    assert not [*Path().glob("*/*.shift")]


@each_test
def test_a_test_without_a_proof_gets_a_random_shift(owl, test):
    for _ in range(4):
        owl(*UNPROVED[test])
        shutil.rmtree(FOLDERS[test])
    residues, shifts = zip(*reported(), strict=True)
    assert residues == (RES64[test],) * 4
    assert all(0 < shift < P for shift in shifts) and len(set(shifts)) == 4


def test_a_proof_is_the_same_with_a_shift_and_has_none_by_default(owl):
    owl("-prp", P, "-proof", 3)
    owl("-prp", P, "-proof", 3, "-shift", 345)
    assert reported() == [(RES64["PRP"], 0), (RES64["PRP"], 690)]
    assert results()[0]["proof"] == results()[1]["proof"]


@each_test
def test_the_device_works_on_shifted_values_and_the_savefiles_are_unshifted(folder, test):
    seen = set()
    device, told = FaultyDevice(lambda device, operation, value: seen.add(value)), Told(P)
    for _ in range(2):  # the second resumes
        if test == "LL":
            files, values = LlSavefiles(folder, P), oracle.lucas_lehmer(P)
            ll.run_ll(LlAssignment(P), Options(100, 10, 50, 345), device, files, told, told.stop)
        else:
            files, values = Savefiles(folder, P), [oracle.x(P, k) for k in range(201)]
            prp.run_prp(PrpAssignment(P), prp.PrpOptions(100, 10, 50, 345, 0), device, files, told, told.stop)
    m, state = oracle.modulus(P), files.newest()
    assert all((values[k] << 345 * 2**k % P) % m in seen for k in range(201))
    assert values[199] not in seen
    if test == "LL":
        assert (state.k, state.residue) == (200, values[200])
    else:
        assert (state.res64, state.check) == (values[200] % 2**64, pow(3, sum(2**k for k in range(0, 200, 10)), m))


@each_test
@pytest.mark.parametrize(("start", "later"), [(345, ()), (345, ("-shift", 0)), (0, ()), (0, ("-shift", 7))])
def test_a_test_keeps_the_shift_that_it_began_with(owl, test, start, later):
    owl(*UNPROVED[test], "-shift", start, "-iters", 300, "-block", 100)
    assert (f"keeps its shift of {start}" in owl(*UNPROVED[test], *later).out) == bool(later)
    assert reported() == [(RES64[test], last_shift(test, start))]


@each_test
@pytest.mark.parametrize(("saved_k", "start"), [(300, 345), (400, 0)], ids=["its own", "another program went on"])
def test_a_shift_of_version_1_holds_as_far_as_it_was_used(owl, test, saved_k, start):
    owl(*UNPROVED[test], "-shift", 0, "-iters", saved_k, "-block", 100)
    shutil.copy(oracle.DATA / "checkpoints" / "shift-1.bin", FOLDERS[test] / f"{P}-000000001.shift")
    owl(*UNPROVED[test])
    assert reported() == [(RES64[test], last_shift(test, start))]


@each_test
def test_a_new_test_does_not_inherit_a_shift(owl, test):
    owl(*UNPROVED[test], "-shift", 345, "-iters", 600, "-block", 100)
    for path in FOLDERS[test].glob(f"*.{test.lower()}"):
        path.unlink()
    owl(*UNPROVED[test], "-shift", 0, "-iters", 300)
    owl(*UNPROVED[test])
    assert reported() == [(RES64[test], 0)]


@each_test
def test_only_another_shift_repeats_a_finished_test(owl, test):
    for flags in ("-shift", 5), ("-shift", 5), (), ("-shift", 6):
        assert owl(*UNPROVED[test], *flags).status == 0
    assert reported() == [(RES64[test], last_shift(test, start)) for start in (5, 6)]


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_shifted_prp_test_survives_a_fault_at_any_step(folder, monkeypatch, damage):
    skip_syncs(monkeypatch)
    monkeypatch.setattr(prp, "CONFIRM_LIMIT", 0)

    def attempt(device):
        shutil.rmtree("101", ignore_errors=True)
        options, told = prp.PrpOptions(block=10, check_every=50, shift=37, proof_power=0), Told(101)
        return prp.run_prp(PrpAssignment(101), options, device, Savefiles(Path("101"), 101), told, told.stop)

    assert {attempt(device).res2048 for device in faulty_at_each_step(attempt, damage)} == {oracle.fermat(101)}


@pytest.mark.parametrize("value", ["-1", "x", "1.5"])
def test_a_bad_shift_is_refused(owl, value):
    assert_refused(owl("-ll", P, "-shift", value), "-shift")
