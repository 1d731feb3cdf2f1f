"""Shells and editors write to the work file and to worktodo.add without a lock, at the worst moments."""

import itertools
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import gmpy2
import pytest

from owl.gimps.worktodo import Worktodo
from owl.stop import Stop
from owl.storage import renames, sharedfile, writers
from tests.conftest import finish, read_until, results, wait_until
from tests.storage.kit import Mishap, in_a_child, needs_fork
from tests.tasks.kit import skip_syncs

needs_shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
renames_open_files = pytest.mark.skipif(sys.platform == "win32", reason="Windows renames no file that is open")

WORK, ADD = Path("worktodo.txt"), Path("worktodo.add")
LOOKS_OFTEN = "from owl.runner import dispatcher; dispatcher.WAIT_SECONDS = 0.01"


@pytest.fixture(params=["exchange", "links", "plain renames"])
def file_system(request, folder, monkeypatch):
    """Leaves only what a file system offers: NFS and Windows cannot exchange files, and FAT has no links."""

    def no_link(source, target):
        raise PermissionError

    if request.param == "exchange" and sys.platform == "win32":
        pytest.skip("Windows cannot exchange files")
    skip_syncs(monkeypatch)
    if request.param != "exchange":
        monkeypatch.setattr(renames, "_LIBC", None)
    if request.param == "plain renames":
        monkeypatch.setattr(os, "link", no_link)


@pytest.fixture(params=["leases", "no leases"])
def system(request, folder, monkeypatch):
    if request.param == "no leases":
        monkeypatch.setattr(writers, "_ask_the_system", lambda path: None)


def queued(file=None, done=None):
    """Return the exponents in the queue, after taking in additions and removing the line of `done`."""
    file = file or Worktodo(WORK, Stop())
    with file.held():
        file.take_in_additions()
        if done and (line := next(file.lines_of(done), None)):
            file.rewrite({line: b""})
    with file.held():
        return [line.assignment.exponent for line in file.lines()]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def save_in_place(path, text):
    path.write_text(text + (path.read_text() if path.exists() else ""))


def save_by_rename(path, text):
    Path("saved").write_text(text + (path.read_text() if path.exists() else ""))
    Path("saved").replace(path)


def start_afresh():
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    WORK.write_text("101\n103\n")
    ADD.write_text("107\n")


@pytest.mark.parametrize("path", [WORK, ADD], ids=str)
@pytest.mark.parametrize("write", [append, save_in_place, save_by_rename])
def test_a_line_written_before_any_step_is_queued_once(file_system, path, write):
    def try_each_step():
        mishap = Mishap(lambda: write(path, "109\n"))
        for step in itertools.count(1):
            start_afresh()
            mishap.steps_left = step
            queued(done=101)
            if mishap.steps_left > 0:
                break
            assert sorted(queued()) == [103, 107, 109], step
            assert list(Path().iterdir()) == [WORK]
        mishap.steps_left = 0
        assert step > 30

    in_a_child(try_each_step) if hasattr(os, "fork") else try_each_step()


@pytest.mark.parametrize("path", [WORK, ADD], ids=str)
@needs_fork
def test_a_kill_at_any_step_loses_no_line_of_a_shell_that_has_the_file_open(file_system, path):
    for step in itertools.count(1):
        start_afresh()
        with path.open("a") as shell:
            was_killed = in_a_child(lambda: queued(done=101), step)
            shell.write("109\n")
        append(WORK, "113\n")
        if step % 4 == 0:
            in_a_child(queued, step % 23)  # the recovery is killed too
        assert sorted(queued(done=101)) == [103, 107, 109, 113], step
        assert [path for path in Path().iterdir() if ".lck" not in path.name] == [WORK]
        if not was_killed:
            break
    assert step > 30


@pytest.mark.parametrize("path", [WORK, ADD], ids=str)
@pytest.mark.parametrize("mode", ["a", "w"])
@renames_open_files
def test_an_open_file_gives_each_line_when_it_is_complete(system, path, mode):
    file = Worktodo(WORK, Stop())
    with path.open(f"{mode}b", buffering=0) as shell:
        assert (queued(file), path.exists()) == ([], True)
        shell.write(b"101\n103\n127")
        assert queued(file, done=101) == [103]
        assert queued(done=103) == []
        shell.write(b"7\n107")
        assert queued(file) == [1277]
    assert queued(file) == [1277, 107]
    assert WORK.read_text() == "1277\n107\n"


@pytest.mark.parametrize("path", [WORK, ADD], ids=str)
def test_a_line_that_two_commands_write_is_waited_for(folder, monkeypatch, path):
    monkeypatch.setattr(sharedfile, "QUIET_SECONDS", 100)
    file = Worktodo(WORK, Stop())
    append(path, "127")
    os.utime(path, (file._file._created + 1,) * 2)
    second_command = threading.Timer(0.2, append, (path, "7\n"))
    second_command.start()
    assert queued(file) == [1277]
    second_command.join()


@renames_open_files
def test_an_editor_that_is_slow_to_save_in_place_deletes_and_adds_its_lines(folder):
    WORK.write_text("101\n103\n107\n")
    with WORK.open("r+b", buffering=0) as editor:
        assert queued(done=101) == [103, 107]
        editor.truncate()
        assert queued() == [103, 107]
        editor.write(b"109\n101\n107\n")
    assert queued() == [109, 107]


@renames_open_files
def test_where_writers_cannot_be_seen_the_newest_old_files_are_kept(folder, monkeypatch):
    monkeypatch.setattr(writers, "_ask_the_system", lambda path: None)
    monkeypatch.setattr(writers, "_is_open_in_a_process", lambda path: False)
    monkeypatch.setattr(sharedfile, "UNCERTAIN_FILES", 2)
    WORK.write_text("101\n103\n107\n109\n")
    queued(done=101)
    with WORK.open("a") as on_another_host:
        queued(done=103)
        queued(done=107)
        assert len(list(folder.glob(".*/*.old"))) == 2
        on_another_host.write("113\n")
    assert queued() == [109, 113]
    monkeypatch.setattr(sharedfile, "UNCERTAIN_SECONDS", -1)
    assert (queued(), list(Path().iterdir())) == ([109, 113], [WORK])


def test_on_windows_owl_waits_for_an_open_work_file_and_leaves_an_open_add_file(folder, monkeypatch):
    rename, refusals = Path.rename, [PermissionError()] * 2

    def refusing(source, target):
        if source.name == WORK.name and refusals:
            raise refusals.pop()
        return rename(source, target)

    monkeypatch.setattr(sharedfile, "OPEN_FILES_ARE_LOCKED", True)
    monkeypatch.setattr(renames, "_LIBC", None)
    monkeypatch.setattr(Path, "rename", refusing)
    start_afresh()
    with ADD.open("a"):
        assert (queued(done=101), ADD.read_text(), refusals) == ([103], "107\n", [])
    assert queued() == [103, 107]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_a_link_and_a_mode_are_kept(folder):
    Path("real").write_text("101\n103\n")
    Path("real").chmod(0o660)
    WORK.symlink_to("real")
    queued(done=101)
    assert (WORK.is_symlink(), Path("real").read_text(), WORK.stat().st_mode & 0o777) == (True, "103\n", 0o660)


def test_a_rewrite_of_layout_1_is_completed_though_the_work_file_has_no_name(owl):
    (hidden := Path(".worktodo-1.txt.owl-1")).mkdir()
    files = {"1.old": "107\n", "1.seen": "", "1.next": "107\n", "2.old": "101\n103\n", "2.new": "103\n107\n"}
    for name, text in (files | {"2.26a33925ce2cf2ec.commit": "101\n103\n"}).items():
        (hidden / name).write_bytes(text.encode())
    assert owl().status == 0
    assert [result["exponent"] for result in results("results-1.txt")] == [103, 107]
    assert not hidden.exists()


@needs_shell
def test_a_line_that_a_shell_writes_late_is_run(spawn):
    with subprocess.Popen(["sh", "-c", "(read go; echo 1277) > worktodo.add"], stdin=subprocess.PIPE):
        wait_until(ADD.exists)
        process = spawn("-wait", before=LOOKS_OFTEN)
        read_until(process, "Waiting for work")
    wait_until(results)
    assert [result["exponent"] for result in results()] == [1277]


@pytest.mark.parametrize(("place", "reopened", "held"), [(".", WORK, ADD), (".", ADD, WORK), ("pool", ADD, WORK)])
@needs_shell
def test_loops_of_real_shells_lose_no_line_and_double_none(spawn, place, reopened, held):
    Path(place).mkdir(exist_ok=True)
    exponents = [p for p in range(101, 300) if gmpy2.is_prime(p)]
    scripts = [
        f"for p; do echo Test=$p >> {reopened}; sleep 0.02; done",
        f"for p; do printf Test=${{p%?}}; sleep 0.02; echo ${{p#??}}; done >> {held}",
    ]
    pool = ["-pool", place] * (place != ".")
    process = spawn("-wait", "-cleanup", *pool, before=LOOKS_OFTEN)
    read_until(process, "Waiting for work")
    shells = [
        subprocess.Popen(["sh", "-c", script, "sh", *map(str, exponents[n::2])], cwd=place)
        for n, script in enumerate(scripts)
    ]
    threading.Thread(target=process.stdout.readlines).start()
    assert [shell.wait() for shell in shells] == [0, 0]
    process.terminate()
    process.wait()
    assert finish(spawn("-cleanup", *pool)).status == 0
    assert sorted(result["exponent"] for result in results(f"{place}/results.txt")) == exponents
