import errno
import os
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from owl.stop import Stop, Stopped
from owl.storage import durable, locks
from owl.storage.locks import locked
from tests.conftest import finish, read_until, results, wait_until
from tests.tasks.kit import failing_once

WORK, LOCK = Path("worktodo.txt"), Path("worktodo.txt.lck")
NAMES_A_WAIT_AT_ONCE = "from owl.storage import locks; locks._QUIET_SECONDS = 0"


def impatient():
    stop = Stop()
    stop.requested = True
    return stop


@pytest.mark.parametrize("has_links", [True, False])
def test_a_lock_is_signed_exclusive_and_leaves_nothing(folder, monkeypatch, has_links):
    def no_link(source, target):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", no_link)
    with locked(WORK, impatient()):
        assert f"host={socket.gethostname()} pid={os.getpid()} " in LOCK.read_text()
        with pytest.raises(Stopped), locked(WORK, impatient()):
            pass
        assert LOCK.exists()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EEXIST], ids=errno.errorcode.get)
def test_a_lock_is_never_unsigned_where_there_are_links(owl, monkeypatch, code):
    """A kill would leave it for good."""
    WORK.write_text("101\n")
    touched = []
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0)
    monkeypatch.setattr(os, "link", failing_once(os.link, code))
    monkeypatch.setattr(Path, "touch", lambda path, **how: touched.append(path))
    assert owl().status == 0
    assert (len(results()), touched) == (1, [])


def test_a_lock_that_cannot_be_signed_is_given_up(folder, monkeypatch):
    monkeypatch.setattr(os, "link", failing_once(os.link, errno.EPERM))
    monkeypatch.setattr(durable, "move", failing_once(durable.move, errno.ENOSPC))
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
    LOCK.write_text(f"owl host={socket.gethostname()} pid={pid} started=1\n")
    assert "left by an owl that was killed" in owl().out
    assert len(results()) == 1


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
from owl import display
verdict = display.verdict
display.verdict = lambda result: (result.exponent == 101 and open("worktodo.txt.lck", "x").close()) or verdict(result)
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
