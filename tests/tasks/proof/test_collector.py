"""Which power a proof gets, and the residues on their way to the disk."""

import errno
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import gmpy2
import pytest

from owl.errors import OwlError
from owl.tasks.proof import points as owls
from owl.tasks.proof.collector import Collector
from owl.tasks.proof.places import ProofOptions, make_residue_folder
from tests import oracle
from tests.conftest import PATIENCE_SECONDS
from tests.faults import FaultyDevice
from tests.tasks.kit import Told, fail_writes, faulty_at_each_step, progress_of
from tests.tasks.proof.kit import assert_proven, hand_over, points, prp, residue_file

P = 1277
RESIDUES = Path("1277/proof")


def stored(folder=RESIDUES):
    return {int(path.name): path.read_bytes() for path in folder.glob("*")}


def true_residues(p, power, up_to=P):
    return {k: residue_file(p, oracle.x(p, k)) for k in points(p, power) if k <= up_to}


def set_free_disk(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free()))


def test_the_published_points():
    assert owls.points(9941, 3) == [1243, 2486, 3729, 4971, 6214, 7457, 8700]


@pytest.mark.parametrize("p", [3, 5, 7, 11, 13, 17, 37, 101, 1277, 100003, 1199999993])
def test_points_rise_and_stay_below_the_exponent(p):
    power = owls.highest_power(p)
    assert owls.points(p, power) == points(p, power) == sorted(set(points(p, power)))
    assert points(p, power)[-1] < p


@pytest.mark.parametrize(
    ("p", "gigabytes", "power", "said"),
    [
        (999983, 999, 0, ""),
        (1000003, 999, 6, "power 6 needs 9.3 MB"),
        (136279841, 999, 10, "power 10 needs 17.7 GB"),
        (136279841, 10, 8, "too little room"),
        (136279841, 0.01, 0, "gets no proof"),
        (1199999993, 999, 11, "power 11 needs 309.5 GB"),
    ],
)
def test_the_default_power_follows_the_exponent_and_the_disk(monkeypatch, p, gigabytes, power, said):
    set_free_disk(monkeypatch, lambda: int(gigabytes * 1e9))
    told = Told(p)
    assert Collector(p, 0, Path(str(p)), ProofOptions(), told).power == power
    assert said in told.text


def test_a_power_that_was_asked_for_starts_on_any_disk(monkeypatch):
    set_free_disk(monkeypatch, lambda: 10**9)
    told = Told(136279841)
    assert Collector(136279841, 0, Path("136279841"), ProofOptions(10), told).power == 10
    assert "room for 1.0 GB; the power drops if the disk fills" in told.text


def test_a_power_too_high_for_the_exponent_is_lowered():
    told = Told(101)
    assert_proven(prp(101, 9, told=told), 4)
    assert "lowered to power 4: the exponent is too small" in told.text


@pytest.mark.parametrize("power", [None, 0])
def test_no_proof_leaves_no_trace(folder, power):
    assert_proven(result := prp(P, power), 0)
    hand_over(result)
    assert {path.suffix for path in folder.glob("*/*")} == {".prp", ".shift"}
    assert [path.name for path in folder.iterdir()] == [str(P)]


def test_residues_are_stored_as_prpll_stores_them_for_one_read_and_one_write_each():
    plain, proving = FaultyDevice(), FaultyDevice()
    prp(P, 0, plain, iters=1000, shift=0)
    shutil.rmtree(str(P))
    prp(P, 4, proving, iters=1000)
    assert stored() == true_residues(P, 4, up_to=1000)
    assert proving.counts - plain.counts == {"read": len(stored()), "write": len(stored())}


def test_the_squarings_go_on_past_a_slow_disk_but_a_savefile_waits_for_it(monkeypatch):
    passed, order = threading.Event(), []

    def slow(path):
        assert path.suffix or passed.wait(PATIENCE_SECONDS)
        order.append(path.name)

    fail_writes(monkeypatch, slow)
    told = Told(P, lambda event: progress_of("PRP", 700)(event) and passed.set())
    prp(P, 3, told=told, iters=700, check_every=700)
    assert order == ["160", "320", "480", "639", "1277-000000700.prp"]


@pytest.mark.parametrize("crc_first", [True, False])
def test_the_residues_of_another_program_are_used(folder, crc_first):
    oracle.write_savefile(folder, P, 800, 100)
    RESIDUES.mkdir()
    for k in true_residues(P, 5, up_to=800):
        (RESIDUES / str(k)).write_bytes(residue_file(P, oracle.x(P, k), crc_first))
    assert_proven(prp(P, 4), 4)


@pytest.mark.parametrize(("k", "power"), [(50, 4), (100, 3), (300, 2), (600, 1), (700, 0), (1270, 0)])
def test_a_savefile_without_residues_gets_the_best_power_left(folder, k, power):
    oracle.write_savefile(folder, P, k, 10)
    told = Told(P)
    assert_proven(prp(P, 4, told=told), power)
    assert (f"lacks residues from before iteration {k}" in told.text) == (power < 4)


@pytest.mark.parametrize(
    ("percent", "asked", "power"), [(2, None, 5), (4, None, 0), (40, None, 0), (40, 10, 0), (10, 2, 2), (40, 2, 0)]
)
def test_a_large_test_is_not_lowered_to_a_proof_that_takes_days_to_verify(percent, asked, power):
    p = 136279841
    told = Told(p)
    assert Collector(p, p * percent // 100, Path(str(p)), ProofOptions(asked), told).power == power
    assert ("gets no proof" in told.text) == (power == 0)


def test_tmp_dir_takes_the_residues_from_any_run_on(folder):
    elsewhere = {"tmp_dirs": (folder / "big disk" / "owl",)}
    prp(P, 3, iters=500)
    make_residue_folder(P, *elsewhere["tmp_dirs"])
    result = prp(P, 3, **elsewhere)
    assert stored() == true_residues(P, 3, up_to=500)
    assert stored() | stored(folder / "big disk/owl/1277/proof") == true_residues(P, 3)
    assert_proven(result, 3)
    hand_over(result, **elsewhere)
    assert not RESIDUES.exists()
    assert list(elsewhere["tmp_dirs"][0].iterdir()) == []


def test_a_tmp_dir_that_cannot_be_made_is_refused_at_the_start():
    Path("file").touch()
    with pytest.raises(OwlError, match="cannot use file"):
        make_residue_folder(P, Path("file"))


@pytest.mark.parametrize("damage", ["bit", "zero"])
def test_a_fault_at_any_step_leaves_only_true_residues(damage):
    """Steps include each read-back of a residue, and the write that follows it."""

    def run(device):
        shutil.rmtree("101", ignore_errors=True)
        prp(101, 3, device, iters=100, check_every=30)

    for device in faulty_at_each_step(run, damage):
        run(device)
        assert stored(Path("101/proof")) == true_residues(101, 3)


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EIO])
@pytest.mark.parametrize(("i", "power"), [(1, 3), (6, 2), (12, 1), (8, 0)])
def test_a_residue_that_cannot_be_written_lowers_the_power(monkeypatch, number, i, power):
    fail_writes(monkeypatch, lambda path: path.name == str(points(P, 4)[i - 1]), number)
    told = Told(P)
    assert_proven(prp(P, 4, told=told), power)
    assert "could not be written" in told.text


def test_a_disk_that_fills_up_gives_the_highest_power_that_fits(folder, monkeypatch):
    def free():
        return 33 * len(residue_file(P, 0)) - sum(path.stat().st_size for path in RESIDUES.glob("*"))

    set_free_disk(monkeypatch, free)
    assert_proven(prp(P, 6), 4)
    assert stored() == true_residues(P, 4)


def test_every_small_exponent_at_its_highest_power():
    for p in filter(gmpy2.is_prime, range(3, 80)):
        assert_proven(result := prp(p, 13), owls.highest_power(p))
        hand_over(result)
