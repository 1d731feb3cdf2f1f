"""Full disks, and files that other programs have open."""

import errno
import itertools
import os
import sys
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from owl.storage import durable
from tests import oracle
from tests.campaign import work
from tests.conftest import assert_refused, finish, read_until, results
from tests.runner.kit import AID
from tests.tasks.proof.kit import true_proof

RES64 = oracle.hex64(oracle.fermat(101))
JOBS = {
    "PRP": lambda place: work.prp(101),
    "Cert": lambda place: work.cert(101, place),
    "P-1, then LL": lambda place: work.pm1_then(work.ll, 101, None),
    "TF": lambda place: work.tf(67, has_factor=False, levels=[20, 21]),
}


class DiskFillingUp:
    """Fails three writes in a row, from the given one on: each opening for writing counts, and each sync."""

    def __init__(self, patch, first_failure):
        self.writes = 0
        self._failing = range(first_failure, first_failure + 3)
        open_file = Path.open
        patch.setattr(os, "fsync", lambda descriptor: self._write())
        patch.setattr(
            Path,
            "open",
            lambda path, mode="r", **how: ("r" not in mode and self._write()) or open_file(path, mode, **how),
        )

    def _write(self):
        self.writes += 1
        if self.writes in self._failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.usefixtures("no_short_levels")
@pytest.mark.parametrize("kind", JOBS)
def test_the_disk_fills_up_at_any_write(owl, folder, monkeypatch, kind):
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0.001)
    for first_failure in itertools.count(1):
        (place := folder / f"at-{first_failure}").mkdir()
        job = JOBS[kind](place)
        (place / "worktodo.txt").write_text(f"# before\n{job.line.format(AID)}\n# after\n")
        with monkeypatch.context() as patch:
            disk = DiskFillingUp(patch, first_failure)
            assert owl("-dir", place, "-proof", 2).status == 0
        found = results()
        assert len(found) == len(job.results)
        for result, fields in zip(found, job.results, strict=True):
            assert {name: result.get(name) for name in fields} == fields
        powers = [result["proof"]["power"] for result in found if "proof" in result]
        assert [path.read_bytes() for path in place.glob("proof/*")] == [true_proof(101, power) for power in powers]
        assert (place / "worktodo.txt").read_text() == "# before\n# after\n"
        assert not list(place.glob("*.lck"))
        assert all(oracle.is_true_savefile(path, 101) for path in place.glob("101/*.prp"))
        if disk.writes < first_failure:
            break
    assert first_failure > 15


@pytest.mark.skipif(sys.platform != "linux", reason="needs the file size limit of another process")
def test_half_a_result_is_taken_back_and_written_whole_when_there_is_room(spawn):
    old = "x" * 999 + "\n"
    Path("results.txt").write_text(old)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1100, resource.RLIM_INFINITY))"
    process = spawn("-prp", 101, before=f"{limit}\nfrom owl.storage import durable; durable.RETRY_SECONDS = 1")
    read_until(process, "Waiting for room")
    assert Path("results.txt").read_text() == old
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    assert finish(process).status == 0
    Path("new.txt").write_text(Path("results.txt").read_text().removeprefix(old))
    assert [result["res64"] for result in results("new.txt")] == [RES64]


def test_ending_with_work_unsaved_is_a_failure(owl, folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    old = oracle.write_savefile(folder, 101, 20, 10)
    assert owl("-prp", 101, "-iters", 0).status == 0  # the test now has its record
    monkeypatch.setattr(os, "fsync", full)
    assert_refused(owl("-prp", 101, "-iters", 50), "unsaved")
    assert list(old.parent.iterdir()) == [old]
    assert oracle.is_true_savefile(old, 101)


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_replacing_keeps_a_link_and_a_mode(folder):
    Path("real").write_text("old")
    Path("real").chmod(0o660)
    Path("link").symlink_to("real")
    durable.replace(Path("link"), b"new")
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o660)


def test_a_file_that_is_briefly_held_open_is_still_replaced(tmp_path, monkeypatch):
    refusals, rename = [PermissionError(), PermissionError()], type(tmp_path).replace

    def held(temp, path):
        if refusals:
            raise refusals.pop()
        return rename(temp, path)

    monkeypatch.setattr(type(tmp_path), "replace", held)
    durable.replace(tmp_path / "file", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"


@pytest.mark.parametrize("has_full_sync", [True, False])
def test_macos_syncs_through_the_drives_cache_where_it_can(folder, monkeypatch, has_full_sync):
    fcntl = Mock(**{"fcntl.side_effect": None if has_full_sync else OSError(errno.ENOTSUP, "not on this disk")})
    monkeypatch.setitem(sys.modules, "fcntl", fcntl)
    monkeypatch.setattr(durable, "sys", Mock(platform="darwin"))
    monkeypatch.setattr(os, "fsync", fsync := Mock())
    durable.replace(Path("file"), b"old")
    durable.append(Path("file"), b"new")
    assert {call.args[1] for call in fcntl.fcntl.call_args_list} == {fcntl.F_FULLFSYNC}
    assert fcntl.fcntl.call_count >= 2
    assert fsync.call_count == (0 if has_full_sync else fcntl.fcntl.call_count)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_the_new_content_of_a_private_file_is_never_readable_by_others(tmp_path, monkeypatch):
    (path := tmp_path / "config.txt").touch(0o600)
    modes, write = [], durable.write

    def watched(temp, *parts, sync):
        write(temp, *parts, sync=sync)
        modes.append(temp.stat().st_mode & 0o777)

    monkeypatch.setattr(durable, "write", watched)
    durable.replace(path, b"a password")
    assert (modes, path.read_bytes()) == ([0o600], b"a password")
