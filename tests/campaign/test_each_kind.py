"""What has gone wrong for the users of other testers, tried on every kind of work through the command."""

import codecs
import itertools
import os
import random
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from gmpy2 import mpz

from owl.errors import DeviceHangError
from owl.gimps import proofs
from owl.gimps.residues import Residues
from owl.gpu.opencl import build, devices
from owl.gpu.tuning import number_type
from owl.storage import locks
from owl.tasks.cert.run import read_start
from owl.tasks.checking.recovery import MAX_FAILURES
from tests import signals
from tests.campaign.kinds import KINDS, POWER, Case
from tests.conftest import assert_refused, finish, results, wait_until
from tests.faults import FaultyDevice, flip, once
from tests.runner.kit import WORK, write_start
from tests.tasks.kit import fail_writes, skip_syncs
from tests.tasks.proof.kit import points, proof_file


@pytest.fixture(params=KINDS)
def case(request, owl, monkeypatch):
    skip_syncs(monkeypatch)
    return Case(request.param, owl, monkeypatch.setattr)


def only(*names):
    return pytest.mark.parametrize("case", names, indirect=True)


def all_but(*names):
    return only(*(name for name in KINDS if name not in names))


def signal_once(name):
    numbers = iter([signal.Signals[name]])
    return lambda value: signal.raise_signal(number) if (number := next(numbers, None)) else None


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGBREAK" if signals.IS_WINDOWS else "SIGHUP"])
def test_a_signal_saves_and_the_next_run_goes_on_from_there(case, name):
    ignored = signal.signal(signal.Signals[name], signal.SIG_DFL)  # under nohup too
    run = case.run(signal_once(name))
    signal.signal(signal.Signals[name], ignored)
    assert (run.status, "Stopped" in run.out) == (0, True)
    case.assert_waiting()
    newest = case.saved()[-1:]
    case.assert_done(run := case.run())
    assert all(path.name in run.out for path in newest)


# The first Ctrl-C comes in the middle of the work, and the second when the save that it asks for is half done.
CTRL_C_TWICE = """
import signal
from pathlib import Path
from tests.campaign.kinds import Case
case, seen = Case({name!r}, None, setattr), Path("seen")
os.fsync = lambda descriptor: None
def mishap(value):
    if not seen.exists():
        seen.write_text(repr(case.contents()))
        for _ in range(1 if case.kind.suffix else 2):
            signal.raise_signal(signal.SIGINT)
def before_rename(event, about):
    if event == "os.rename" and seen.exists() and Path(about[1]).suffix == case.kind.suffix:
        signal.raise_signal(signal.SIGINT)
case.plug_in(mishap)
sys.addaudithook(before_rename)
"""


@all_but("cofactor")
def test_a_second_ctrl_c_quits_at_once_and_loses_no_file(case, spawn):
    run = finish(spawn(*case.flags, before=CTRL_C_TWICE.format(name=case.name)))
    assert (run.status, run.err) == (signals.ENDED_BY_OWN_SIGINT, "")
    assert repr(case.contents()) == Path("seen").read_text()
    case.assert_waiting()
    newest = case.saved()[-1:]
    case.assert_done(run := case.run())
    assert all(path.name in run.out for path in newest)


@all_but("verification")
def test_the_newest_savefile_empty_and_the_next_corrupt(case):
    case.run(signal_once("SIGTERM"))
    *_, third, second, newest = case.saved()
    newest.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-9] + b"corrupted")
    case.assert_done(run := case.run())
    assert all(path.name in run.out for path in (third, second, newest))


@pytest.mark.parametrize("wrong", [lambda value: 0, lambda value: value ^ 1 << 20], ids=["zero", "a bit"])
def test_a_device_that_always_errs_is_given_up_and_harms_no_savefile(case, wrong):
    before = []

    def mishap(value):
        before[:] = before or [case.contents()]
        return wrong(value)

    assert_refused(case.run(mishap), f"{MAX_FAILURES} checks in a row", "faulty")
    assert [case.contents()] == before
    case.assert_waiting()
    case.assert_done(case.run())


def test_a_device_that_errs_at_random_is_given_up_and_a_sound_one_goes_on(case):
    """A search of trial factoring is one value, where any other check spans many."""
    chance, share = random.Random(1), 0.9 if case.kind.machine == "searcher" else 0.3
    run = case.run(lambda value: value ^ 1 << chance.randrange(20, 32) if chance.random() < share else None)
    assert_refused(run, f"{MAX_FAILURES} checks in a row", "faulty")
    case.assert_waiting()
    case.assert_done(case.run())


@only("LL")
def test_a_bit_flipped_in_any_read_back_is_caught_and_redone(case, owl):
    owl("-block", 200, device=(sound := FaultyDevice()))
    for read in range(1, sound.counts["read"] + 1):
        for folder in [*Path().glob("ll-*"), Path("owl-records")]:
            shutil.rmtree(folder)
        Path("results.txt").unlink()
        WORK.write_text(case.line)
        case.assert_done(run := owl("-block", 200, device=FaultyDevice(once(read, flip, "read"))))
        assert run.out.count(" EE ") == 1


def test_a_device_that_hangs_is_named(case, monkeypatch):
    def hang(value):
        raise DeviceHangError("the device has not answered")

    monkeypatch.setattr(os, "_exit", sys.exit)
    with pytest.raises(SystemExit, match="1"):
        case.run(hang)
    assert "has not answered" in Path("gpuowl.log").read_text()
    case.assert_waiting()


@all_but("proof", "TF")
def test_a_transform_that_is_too_small_is_left_for_the_next(case):
    def roundoff(device):
        is_engine = hasattr(device, "engines")
        is_first = len(device.engines if is_engine else device.opened) == 1
        return 0.45 if is_first and is_engine == (case.kind.machine == "engine") else 0.1

    case.assert_done(run := case.run(roundoff=roundoff))
    assert run.out.count("0.45") == 1


@all_but("verification")
def test_work_goes_on_while_the_disk_is_full_and_old_files_survive(case, monkeypatch):
    writes, survivors = itertools.count(), []

    def is_full(path):
        if path.suffix == case.kind.suffix and next(writes) >= 1:
            survivors.append(case.contents())
            return True
        return False

    fail_writes(monkeypatch, is_full)
    case.assert_done(case.run())
    assert len(survivors) > 1
    assert all(len(files) == 1 and files == survivors[0] for files in survivors)


@only("PRP", "cofactor")
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_a_lost_proof_residue_costs_a_power_and_no_result(case, harm):
    case.run(signal_once("SIGTERM"))
    p = case.job.exponent
    harm(Path(f"{p}/proof/{points(p, POWER)[0]}"))
    case.assert_done(case.run(), power=POWER - 1)


@all_but("proof", "stage 1", "polynomial")
def test_an_untidy_file_gives_the_same_result_and_keeps_its_other_lines(case):
    before = codecs.BOM_UTF8 + b"[Worker #1]\r\n# caf\xe9 \r\n\r\nECM2=1,2,1277,-1,50000\r\nPPR=127\r\n"
    WORK.write_bytes(before + f" {case.line.lower().replace(',', ' , ').replace('=', ' = ')} ".encode())
    case.assert_done(run := case.run(), left=before)
    assert [run.out.count(text) for text in ("Skipping", "line 4, ECM2=", "line 5, PPR=")] == [2, 1, 1]


@all_but("proof", "stage 1", "polynomial")
def test_a_line_that_another_program_adds_under_its_lock_as_the_task_ends_stays(case, monkeypatch):
    monkeypatch.setattr(locks, "_QUIET_SECONDS", 0)
    lock = Path("worktodo.txt.lck")

    def append_once_owl_waits():
        wait_until(lambda: f"Waiting for {lock}" in Path("gpuowl.log").read_text())
        with WORK.open("ab") as file:
            file.write(b"\n# added\n")
        lock.unlink()

    def take_the_lock(value):
        while not other.ident:
            with suppress(FileExistsError):
                lock.touch(exist_ok=False)
                other.start()

    other = threading.Thread(target=append_once_owl_waits, daemon=True)
    case.assert_done(case.run(take_the_lock), left=b"# added\n")


LINES = (
    "PRP=1,2,{},-1",
    "Test={}",
    "Cert=1,2,{},-1,50",
    "Pfactor=1,2,{},-1,60,1",
    "Pminus1=1,2,{},-1,9,99",
    "Factor={},20,21",
)


@pytest.mark.parametrize("exponent", [1001, 2**32 + 15, 2**32 + 607, 2**64 + 607])
def test_no_other_number_is_tested_in_the_place_of_a_bad_exponent(owl, exponent):
    for words in ["-prp"], ["-ll"], ["-pm1"], ["-bits", "40,41", "-tf"]:
        assert_refused(owl(*words, exponent), "1001" if exponent == 1001 else "exponent")
    Path(f"M{exponent}.cert").write_bytes(b"\5" * 126)
    WORK.write_text(queue := "\n".join(LINES).replace("{}", str(exponent)))
    run = owl()
    assert (run.status, run.out.count("Skipping"), results(), WORK.read_text()) == (1, len(LINES), [], queue)


@pytest.mark.parametrize("line", [line for line in LINES if not line.startswith(("Test", "Cert"))])
def test_a_quoted_factor_that_does_not_divide_is_refused(owl, line):
    WORK.write_text(line.format(1277) + ',"2555"')
    run = owl()
    assert (run.status, "2555" in run.out.rpartition('"')[2], results()) == (1, True, [])


@only("PRP", "LL")
def test_a_savefile_whose_iteration_is_damaged_is_passed_over(case):
    """Its residue would pass every check, and the test would end at the wrong place."""
    case.run(signal_once("SIGTERM"))
    newest = case.saved()[-1]
    newest.write_bytes(newest.read_bytes().replace(b" k=6", b" k=4"))
    case.assert_done(run := case.run())
    assert "its header says iteration 4" in run.out


def no_device(patch):
    patch(devices, "list_devices", list)
    return "no OpenCL device", "install"


def failed_build(patch):
    patch(build, "source", lambda *files: "#error no good\n")
    for module, cached in (build, build.probe), (number_type, number_type.fp64_cost):  # or later tests would get these
        patch(module, cached.__name__, cached.__wrapped__)
    return "do not build", "update its OpenCL driver"


@pytest.mark.parametrize("trouble", [no_device, failed_build])
@pytest.mark.parametrize("line", [*LINES, "Verify=given.proof"])
def test_without_working_kernels_the_line_stays_and_owl_says_what_to_do(owl, monkeypatch, line, trouble):
    phrases = trouble(monkeypatch.setattr)
    write_start(10007)
    Path("given.proof").write_bytes(proof_file(10007, [9, 81]))
    WORK.write_text(line := line.format(10007))
    assert_refused(owl(), *phrases)
    assert (results(), WORK.read_text()) == ([], line)


@pytest.mark.parametrize("zero_bytes", [1, 4, 8])
def test_leading_zeros_survive_in_proofs_their_residues_and_a_start_value(folder, zero_bytes):
    p = 1279
    residue = mpz(random.Random(zero_bytes).getrandbits(8 * (160 - zero_bytes)))
    proof, residues = proofs.Proof(p, (), residue, (residue + 1,)), Residues(p, folder)
    Path("a.proof").write_bytes(b"".join(proof.parts()))
    Path("a.cert").write_bytes(int(residue).to_bytes(160, "little"))
    residues.save(640, residue)
    assert Path("a.proof").read_bytes() == proof_file(p, [residue, residue + 1])
    assert proofs.load(Path("a.proof")) == proof
    assert residues.load(640) == read_start(Path("a.cert"), p) == residue


@pytest.mark.parametrize(("line", "folder_name"), [("PRP=101", "101"), ("Test=101", "ll-101")])
@pytest.mark.parametrize("is_queued", [False, True])
def test_a_finished_line_is_tidied_after_a_kill_unless_it_is_still_queued(owl, line, folder_name, is_queued):
    WORK.write_text(line)
    owl("-iters", 50)
    Path("owl-101.done").write_text(line + "\r\n")
    WORK.write_text(line * is_queued)
    owl("-cleanup", "-iters", 0)
    assert (Path(folder_name).exists(), Path("owl-101.done").exists()) == (is_queued, False)
