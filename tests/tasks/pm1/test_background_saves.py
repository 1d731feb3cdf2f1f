import errno
import threading

import pytest

from owl.errors import OwlError
from owl.stop import Stopped
from owl.storage.checkpoints import Checkpoints
from owl.tasks import events
from owl.tasks.pm1 import background_saves
from tests.tasks.pm1.kit import row
from tests.tasks.pm1.test_host_check import flip_after_saves

ROW = row(1409)


@pytest.fixture(autouse=True)
def in_background(monkeypatch, check_always):
    monkeypatch.setattr(background_saves, "LARGE_EXPONENT", 0)


def test_the_work_goes_on_during_a_save_and_every_save_ends_before_the_task(bench, monkeypatch):
    save, checks = Checkpoints.save, threading.Semaphore(0)

    def saving_late(files, state):
        assert checks.acquire(timeout=20)  # the check's event comes after `save` has returned
        save(files, state)

    def watch(event):
        if isinstance(event, events.Checked | events.Stage2Checked):
            checks.release()

    monkeypatch.setattr(Checkpoints, "save", saving_late)
    result = bench.start(ROW.p, ROW.b1, ROW.b2, watch=watch)
    assert bench.saved(ROW.p).high == ROW.b2
    assert result.result().factors == (ROW.factor,)


def test_a_stop_waits_for_the_save(bench):
    with pytest.raises(Stopped):
        bench.run(ROW.p, ROW.b1, ROW.b2, watch=bench.stop_at(events.Stage2Checked, 2))
    assert bench.saved(ROW.p).high == bench.seen(events.Stage2Checked)[-1].covered


def test_a_stop_tells_of_a_save_that_has_failed(bench, monkeypatch):
    def failing(files, state):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Checkpoints, "save", failing)
    with pytest.raises(OwlError, match="unsaved"):
        bench.run(ROW.p, ROW.b1, ROW.b2, watch=bench.stop_at(events.Checked))


@pytest.mark.parametrize("is_last_but_one", [False, True])
def test_a_flip_in_the_host_s_memory_still_leads_back_to_the_savefile(bench, monkeypatch, tmp_path, is_last_but_one):
    bench.run(ROW.p, ROW.b1, ROW.b2)
    product, high = bench.saved(ROW.p).product, bench.seen(events.Stage2Checked)[-2 if is_last_but_one else 0].covered
    bench.folder = tmp_path / "flipped"
    flip_after_saves(monkeypatch, "product", lambda state: state.high == high)
    assert bench.run(ROW.p, ROW.b1, ROW.b2).factors == (ROW.factor,)
    assert bench.log.count("goes back to its last savefile") == 1
    assert bench.saved(ROW.p).product % ROW.factor == product % ROW.factor == 0
