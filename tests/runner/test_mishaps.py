"""A second mishap that follows a first, such as a kill, costs no result and no proof, and leaves nothing behind."""

import errno
import os
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from owl.runner import ownership, recorder
from owl.storage import locks
from owl.tasks.prp.kind import Prp
from tests.campaign.damage import leave_lock
from tests.conftest import assert_refused, finish, read_until, results
from tests.runner.kit import AID, NO_FACTOR, WORK, aid_of, kill_at
from tests.runner.test_proofs import assert_proven
from tests.tasks.proof.kit import true_proof

RESULTS = Path("results.txt")


@pytest.mark.parametrize("harm", [lambda data: b"", lambda data: data.replace(b"closed", b"clused")])
def test_a_damaged_record_is_restored_from_its_copy(owl, harm):
    WORK.write_text(line := f"PRP={AID},1277\n")
    owl("-cleanup")
    RESULTS.unlink()
    for path in [Path("owl-records/1277.json"), Path("owl-records/1277.copy")] * 2:
        path.write_bytes(harm(path.read_bytes()))
        WORK.write_text(line)
        assert ("has its result already" in owl().out, results()) == (True, [])


def test_deleting_the_record_s_first_file_is_enough_to_repeat_the_work(owl):
    for _ in range(2):
        WORK.write_text(f"Test={AID},1277\n")
        owl("-cleanup")
        Path("owl-records/1277.json").unlink()
    assert len(results()) == 2


def test_a_record_that_was_half_written_is_deleted(owl):
    owl("-ll", 127)
    Path("owl-records/127.json.tmp").write_text("OWL")
    owl()
    assert sorted(path.name for path in Path("owl-records").iterdir()) == ["127.copy", "127.json"]


def test_one_result_though_a_client_without_the_lock_moves_the_file_before_and_after_a_kill(owl, monkeypatch):
    link = os.link

    def link_and_move(source, target):
        link(source, target)
        if Path(source).name == RESULTS.name and not Path("sent").exists():
            RESULTS.rename("sent")

    monkeypatch.setattr(os, "link", link_and_move)
    kill_at(owl, monkeypatch, recorder, "Reported", "-ll", 127)
    RESULTS.rename("sent later")
    owl("-ll", 127)
    assert (len(results("sent")), len(results("sent later")), len(results())) == (0, 1, 0)


def test_without_hard_links_a_client_cannot_take_a_result_before_it_is_noted(owl, monkeypatch):
    """The result of 101 is held back, and is the first to need the lock that the kill at 103 has left."""
    release, taken = locks._release, []

    def release_and_take(lock):
        release(lock)
        if lock.name == "results.txt.lck":
            taken.extend(results())
            RESULTS.unlink(missing_ok=True)

    monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError(errno.EPERM, "no links")))
    monkeypatch.setattr(locks, "_release", release_and_take)
    Path("proof").touch()
    WORK.write_text("PRP=101\nTest=103\n")
    with monkeypatch.context() as patch:
        patch.setattr(locks, "_release", lambda lock: (leave_lock if "results" in lock.name else release)(lock))
        kill_at(owl, monkeypatch, recorder, "Reported", "-proof", 2)
    Path("proof").unlink()
    assert owl("-proof", 2).status == 0
    assert [result["exponent"] for result in taken] == [103, 101]


def test_a_kill_in_the_clean_up_is_not_taken_for_a_wish_to_repeat_the_test(owl, monkeypatch):
    owl("-ll", 101)
    kill_at(owl, monkeypatch, ownership, "_remove_if_empty", "-cleanup")
    assert not [*Path().glob("ll-101/*")]
    assert ("has its result already" in owl("-ll", 101).out, len(results())) == (True, 1)


def test_a_proof_in_a_folder_that_cannot_be_reached_is_not_taken_for_uploaded(owl, monkeypatch):
    kill_at(owl, monkeypatch, Prp, "publish", "-prp", 1277, "-proof", 4)
    Path("proof").rename("away")
    Path("proof").touch()
    assert_refused(owl("-prp", 1277, "-proof", 4), "proof")
    Path("proof").unlink()
    Path("away").rename("proof")
    assert owl("-prp", 1277, "-proof", 4).status == 0
    assert_proven(4)


def test_a_damaged_proof_is_not_taken_for_uploaded_after_a_second_kill(owl, monkeypatch):
    kill_at(owl, monkeypatch, Prp, "publish", "-prp", 1277, "-proof", 4)
    (staged,) = Path("proof").iterdir()
    staged.write_bytes(b"damaged")
    kill_at(owl, monkeypatch, recorder.Recorder, "_reopen", "-prp", 1277, "-proof", 4)
    assert owl("-prp", 1277, "-proof", 4).status == 0
    assert_proven(4)


def test_a_second_test_does_not_take_the_lower_proof_of_the_first(owl):
    for power in 2, 4:
        WORK.write_text(f"PRP={aid_of(power)},1277\n")
        owl("-proof", power)
    assert [result["proof"]["power"] for result in results()] == [2, 4]
    assert Path("proof/1277-4.proof").read_bytes() == true_proof(1277, 4)


def test_residues_on_a_disk_that_was_not_mounted_at_the_end_are_deleted_later(owl, monkeypatch):
    Path("D").mkdir()
    kill_at(owl, monkeypatch, Prp, "publish", "-prp", 1277, "-proof", 4, "-tmpDir", "D")
    Path("D/1277").rename("away")
    assert owl("-tmpDir", "D").status == 0
    Path("away").rename("D/1277")
    assert owl("-tmpDir", "D").status == 0
    assert_proven(4)


def test_a_folder_under_tmp_dir_that_a_kill_left_half_deleted_goes(owl, monkeypatch):
    Path("D").mkdir()
    kill_at(owl, monkeypatch, Prp, "clean_up", "-prp", 1277, "-proof", 4, "-tmpDir", "D")
    shutil.rmtree("D/1277/proof")
    owl()
    assert not [*Path("D").iterdir()]


def test_a_line_that_is_added_after_a_kill_in_the_clean_up_is_a_new_assignment(owl, monkeypatch):
    WORK.write_text("PRP=1277\n")
    kill_at(owl, monkeypatch, Prp, "clean_up")
    WORK.write_text(f"PRP={AID},1277\n")
    owl()
    assert [result.get("aid") for result in results()] == [None, AID]


def test_an_id_that_comes_after_p_minus_1_goes_to_the_test_too(owl, monkeypatch):
    """If an editor saves as owl shortens the line, the file gets both their versions."""
    WORK.write_text(f"{NO_FACTOR}PRP=1,2,1277,-1,60,2\n")
    owl("-iters", 20)
    kill_at(owl, monkeypatch, recorder.Recorder, "_edit_queue")
    WORK.write_text(f"{NO_FACTOR}PRP={AID},1,2,1277,-1,60,2\n{NO_FACTOR}PRP=1,2,1277,-1,60,0\n")
    owl()
    assert [(result["worktype"], result.get("aid")) for result in results()] == [("P-1", None), ("PRP-3", AID)]


def test_savefiles_that_were_set_aside_just_before_a_kill_keep_their_owner(owl, monkeypatch):
    owl("-prp", 1277)
    WORK.write_text(f"PRPDC={AID},1277\n")
    kill_at(owl, monkeypatch, Prp, "begin")
    assert [*Path().glob("1277/finished-1/*")]
    assert "test begins" in owl("-cleanup").out
    assert (len(results()), Path("1277").exists()) == (2, False)


def test_a_half_written_file_does_not_stay_with_a_prime_s_savefiles(owl):
    owl("-ll", 127, "-iters", 50)
    Path("ll-127/127-000000001.errors.tmp").touch()
    owl("-ll", 127)
    assert {path.suffix for path in Path("ll-127").iterdir()} == {".ll"}


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows lets a reader keep writers out")
def test_a_result_waits_while_a_spreadsheet_has_the_results_open(spawn):
    import _winapi

    RESULTS.touch()
    shares_only_reading = 1
    held = _winapi.CreateFile(str(RESULTS), _winapi.GENERIC_READ, shares_only_reading, 0, _winapi.OPEN_EXISTING, 0, 0)
    process = spawn("-prp", 101)
    read_until(process, "Waiting for another program to close results.txt")
    _winapi.CloseHandle(held)
    assert (finish(process).status, len(results())) == (0, 1)
