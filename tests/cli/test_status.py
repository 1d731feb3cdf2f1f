import json
import re
import shutil
from pathlib import Path

import pytest

from owl.display import snapshot
from tests import oracle
from tests.conftest import finish, wait_until
from tests.runner.kit import WORK

FORMAT_1 = oracle.DATA / "status" / "format-1.json"
HELD = """
import time
from owl.display import board
from owl.tasks.events import Progress
from owl.tasks.pm1 import kind as pm1_kind
from tests import oracle
board.SNAPSHOT_SECONDS = 0.02
pm1_kind.run_pm1 = lambda *arguments: arguments[-2](Progress("P2", 250, 1000, 9.6, errors=2)) or time.sleep(999)
"""


def rows(ran):
    assert (ran.status, ran.err) == (0, "")
    return [" ".join(line.split()) for line in ran.out.splitlines()]


def test_an_empty_folder_stays_empty(owl, folder):
    assert {"worktodo.txt: no tasks", "results.txt: no results"} <= {*rows(owl("-status"))}
    assert list(folder.iterdir()) == []


def test_a_folder_that_may_not_be_read_hides_no_other_task(owl, monkeypatch):
    def refusing(path, exists=Path.exists):
        if path.parent.name == "101":
            raise PermissionError(13, "Permission denied", "101")
        return exists(path)

    WORK.write_text("101\n103\n")
    monkeypatch.setattr(Path, "exists", refusing)
    assert {"cannot use 101: Permission denied", "103 PRP queued 1s"} <= {*rows(owl("-status"))}


def test_the_queue_errors_and_results_behind_any_lock(owl, spawn, folder):
    owl("-tf", 67, "-bits", "27,28")
    owl("-prp", 1277, "-iters", 640)
    with Path("results.txt").open("a") as file:
        file.write('[1]\n{"exponent":"[red]\\u001b","errors":{"gerbicz":3},"factors":5}\n{"cut')
    WORK.write_text("PRP=1277\nFactor=67,20,30\nECM2=[b]\nCert=1,2,127,-1,50\n" + "Test=127\n" * 30)
    for name in "worktodo.txt.lck", "results.txt.lck":
        Path(name).touch()
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    shown = rows(finish(spawn("-status", before="sys.modules['pyopencl'] = None")))
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    assert re.search(r"^1277 PRP begun PRP 50.11% \d+ us/it 1s$", "\n".join(shown), re.MULTILINE)
    assert {"worktodo.txt: 32 tasks", "67 TF 20-30 queued", "and 12 more", "[red] done 3"} <= {*shown}
    assert "worktodo.txt line 3 cannot be run, ECM2=[b]: owl does not run ECM" in shown
    assert any(row.endswith("M127.cert is missing") for row in shown)
    assert any(row.endswith("67 TF factor 193707721 bitlo=27 bithi=28") for row in shown)


def test_a_run_is_followed_and_its_kill_is_noticed(owl, spawn):
    WORK.write_text("Verify=none\nPRP=1,2,1277,-1,60,2\n")
    process = spawn(before=HELD)
    wait_until(lambda: "1277 P-1 on worker 0 P2 25.00% 2h 00m 2" in rows(owl("-status")))
    shown = rows(owl("-status"))
    assert shown[0].startswith("An owl is working")
    assert any("Verify line is left in the queue" in row for row in shown)
    process.kill()
    finish(process)
    shown = rows(owl("-status"))
    assert shown[0].startswith("No owl")
    assert {"1277 P-1 begun P2 25.00% 2h 00m 2", "1277 PRP queued 1s"} <= {*shown}


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_the_page_is_the_same_in_a_code_page_of_windows(spawn, folder, encoding):
    (place := folder / "Zoë 素").mkdir()
    (place / WORK).write_text("103\n")
    before = f"sys.stdout.reconfigure(encoding={encoding!r})"
    shown = rows(finish(spawn("-status", "-dir", place, before=before, encoding=encoding)))
    assert shown[0].endswith("Zoë \\u7d20")
    assert "103 PRP queued 1s" in shown


def test_format_1_from_another_host(owl):
    shutil.copy(FORMAT_1, snapshot.FILE)
    shown = rows(owl("-status"))
    assert shown[0].startswith("No owl")
    assert "82997591 Cert begun Cert 50.00% 100 us/it 1m 00s" in shown


def test_a_damaged_file_is_no_obstacle(owl):
    valid = json.loads(FORMAT_1.read_text())
    entry = valid["entries"][0]
    texts = ["", "[" * 10**5, "[]", *(json.dumps(valid | {name: 1e999}) for name in valid)]
    texts += [json.dumps(valid | {"entries": [entry | {"progress": entry["progress"] | {"pace": 1e999}}]})]
    for text in texts:
        snapshot.FILE.write_text(text)
        assert rows(owl("-status"))
    assert owl("-prp", 101).status == 0


def test_a_status_that_cannot_be_stored_leaves_no_temp(folder):
    snapshot.FILE.mkdir()
    with pytest.raises(OSError, match="owl-status"):
        snapshot.store(snapshot.Snapshot())
    assert [path.name for path in folder.glob("owl-status*")] == [snapshot.FILE.name]
