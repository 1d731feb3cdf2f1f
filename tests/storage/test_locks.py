import errno
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from owl.stop import Stop, Stopped
from owl.storage import durable, locks, renames, signatures
from owl.storage.locks import locked
from tests.conftest import finish, read_until, results, wait_until
from tests.storage.kit import killed_at_each_step
from tests.tasks.kit import failing_once

WORK, LOCK = Path("worktodo.txt"), Path("worktodo.txt.lck")
NAMES_A_WAIT_AT_ONCE = "from owl.storage import locks; locks._QUIET_SECONDS = 0"


def impatient():
    """Return a Stop that turns any wait into Stopped."""
    stop = Stop()
    stop.requested = True
    return stop


@pytest.fixture(params=["links", "renames that keep the target", "plain renames"])
def file_system(request, folder, monkeypatch):
    """Leaves only what a file system offers: FAT has no links, and under FUSE it has only plain renames."""

    def no_link(source, target):
        raise PermissionError

    if request.param != "links":
        monkeypatch.setattr(os, "link", no_link)
    if request.param == "plain renames":
        monkeypatch.setattr(renames, "_LIBC", None)


def signature_in(lock):
    return (lock / "owner" if lock.is_dir() else lock).read_text()


def test_a_lock_is_signed_exclusive_and_leaves_nothing(folder, file_system):
    with locked(WORK, impatient()):
        assert f"host={socket.gethostname()} pid={os.getpid()} " in signature_in(LOCK)
        with pytest.raises(Stopped), locked(WORK, impatient()):
            pass
        with pytest.raises(FileExistsError):  # as AutoPrimeNet tries it
            os.open(LOCK, os.O_CREAT | os.O_EXCL)
    assert list(folder.iterdir()) == []


def test_a_lock_that_appears_at_the_last_moment_is_not_replaced(folder, file_system):
    LOCK.touch()
    assert not locks._take(LOCK)
    assert (list(Path().iterdir()), LOCK.read_text()) == ([LOCK], "")


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_kill_at_any_step_leaves_no_unsigned_lock(folder, file_system):
    def lock_and_unlock():
        with locked(WORK, Stop()):
            pass

    left_behind = 0
    for _ in killed_at_each_step(lock_and_unlock):
        if LOCK.exists():
            left_behind += 1
            assert signatures.is_alive(signature_in(LOCK)) is False
        with locked(WORK, impatient()):
            locks.sweep(WORK, impatient())
        assert list(folder.iterdir()) == []
    assert left_behind


def test_the_signature_is_on_the_disk_before_the_lock_has_its_name(folder, monkeypatch):
    """Or a power cut could leave an empty lock, which looks like another program's."""
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_size, LOCK.exists())))
    with locked(WORK, impatient()):
        assert synced == [(LOCK.stat().st_size, False)]


def test_an_owl_whose_lock_was_broken_leaves_the_next_holders_alone(folder):
    with locked(WORK, impatient()):
        LOCK.unlink()
        LOCK.touch()
    assert LOCK.exists()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EEXIST], ids=errno.errorcode.get)
def test_a_lock_is_never_unsigned_where_there_are_links(owl, monkeypatch, code):
    """After a kill, nobody could remove it."""
    WORK.write_text("101\n")
    touched = []
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0)
    monkeypatch.setattr(os, "link", failing_once(os.link, code))
    monkeypatch.setattr(Path, "touch", lambda path, **how: touched.append(path))
    assert owl().status == 0
    assert (len(results()), touched) == (1, [])


def test_a_lock_is_released_though_the_disk_is_full_at_first(folder, file_system, monkeypatch):
    """Otherwise owl would wait for ever for its own lock."""
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0)
    with locked(WORK, Stop()):
        monkeypatch.setattr(Path, "rename", failing_once(Path.rename, errno.ENOSPC))
    assert not [*folder.iterdir()]


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_a_lock_that_kills_have_left_on_a_lock_is_swept(folder, depth):
    Path(f"{WORK}{'.lck' * depth}").write_text(signatures.signature().replace("started=", "started=1"))
    locks.sweep(WORK, impatient())
    assert not [*folder.iterdir()]


def test_a_lock_that_cannot_be_signed_is_given_up(folder, file_system, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing_once(os.fsync, errno.ENOSPC))
    with pytest.raises(OSError, match="refused"), locked(WORK, impatient()):
        pass
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("content", ["", "owl host=elsewhere pid=999999999 started=1\n"])
def test_the_lock_of_another_program_or_host_is_waited_for(folder, content):
    LOCK.write_text(content)
    with pytest.raises(Stopped), locked(WORK, impatient()):
        pass
    assert LOCK.read_text() == content


@pytest.mark.parametrize("pid", [999999999, os.getpid()], ids=["gone", "reused"])
def test_the_lock_of_a_dead_owl_is_broken(owl, pid):
    WORK.write_text("101\n")
    LOCK.write_bytes(f"owl host={socket.gethostname()} pid={pid} started=1\n".encode())
    assert "left by an owl that was killed" in owl().out
    assert len(results()) == 1


def test_a_dead_owls_lock_on_an_add_file_that_has_gone_is_removed(owl):
    WORK.write_text("101\n")
    Path("worktodo.add.lck").write_bytes(f"owl host={socket.gethostname()} pid=999999999 started=1\n".encode())
    assert owl().status == 0
    assert not list(Path().glob("*.lck"))


def test_only_what_dead_owls_left_beside_a_lock_is_swept(folder):
    host = socket.gethostname()
    kept = {f"{LOCK}.{host}.{os.getpid()}.tmp", f"{LOCK}.elsewhere.999999999.tmp", f"{LOCK}.notes"}
    for name in *kept, f"{LOCK}.{host}.999999999.tmp", f"{LOCK}.lck.{host}.999999999.tmp", f"{LOCK}.lck":
        Path(name).write_text(f"owl host={host} pid=999999999 started=1\n")
    locks.sweep(WORK, impatient())
    assert {path.name for path in folder.iterdir()} == kept


@pytest.mark.parametrize(("content", "is_broken"), [("", False), ("owl host=elsewhere pid=1 started=1\n", True)])
def test_only_an_owls_lock_is_broken_for_its_age(folder, monkeypatch, content, is_broken):
    monkeypatch.setattr(locks, "ABANDONED_SECONDS", -1)
    LOCK.write_text(content)
    with suppress(Stopped), locked(WORK, impatient()):
        pass
    assert LOCK.exists() != is_broken


def test_a_lock_is_kept_fresh_while_its_holder_waits_for_another(folder):
    Path("results.txt.lck").touch()
    with locked(WORK, impatient()):
        os.utime(LOCK, (0, 0))
        with pytest.raises(Stopped), locked(Path("results.txt"), impatient()):
            pass
        assert LOCK.stat().st_mtime > 0


def test_a_line_added_under_the_lock_as_a_task_ends_is_not_lost(spawn):
    WORK.write_text("101\n")
    lock_as_the_task_ends = """
from owl.tasks.prp.kind import Prp
verdict = Prp.verdict
Prp.verdict = lambda prp, end: (end.exponent == 101 and open("worktodo.txt.lck", "x").close()) or verdict(prp, end)
"""
    process = spawn(before=NAMES_A_WAIT_AT_ONCE + lock_as_the_task_ends)
    read_until(process, "Waiting for worktodo.txt.lck")
    WORK.write_text(WORK.read_text() + "103\n")
    LOCK.unlink()
    assert finish(process).status == 0
    assert [result["exponent"] for result in results()] == [101, 103]


def test_the_results_file_is_locked_too(spawn):
    Path("results.txt.lck").touch()
    process = spawn("-prp", 101, before=NAMES_A_WAIT_AT_ONCE)
    read_until(process, "Waiting for results.txt.lck")
    assert results() == []
    Path("results.txt.lck").unlink()
    wait_until(lambda: process.poll() == 0)
    assert len(results()) == 1


def test_a_lock_is_given_up_though_windows_refuses_while_others_read_it(folder, monkeypatch):
    unlink, refused = Path.unlink, set()

    def held(path, missing_ok=False):
        if path not in refused:
            refused.add(path)
            raise PermissionError
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", held)
    with locked(WORK, Stop()):
        assert list(Path().iterdir()) == [LOCK]
    assert not LOCK.exists()


def test_another_programs_lock_is_never_opened(folder, monkeypatch):
    LOCK.touch()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, *rest, **named: pytest.fail(f"{path} was opened"))
        locks.sweep(WORK, impatient())
        with pytest.raises(Stopped), locked(WORK, impatient()):
            pass
