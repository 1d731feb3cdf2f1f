"""The rotation of logs, and the readers of old ones."""

import random
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from owl.gimps import logfiles
from owl.gimps.history import History
from owl.gimps.logs import LoggedIterations
from owl.storage import durable

LOG = Path("gpuowl.log")
FILLER = "2027-01-01 10:00:00 nothing of interest\n" * 30


@pytest.fixture(autouse=True)
def _small(folder, monkeypatch):
    monkeypatch.setattr(logfiles, "MAX_BYTES", 1000)
    monkeypatch.setattr(logfiles, "KEPT_BYTES", 300)


def add(text, path=LOG):
    durable.append(path, text.encode())
    logfiles.rotate_if_long(path, nullcontext())


def test_the_newest_lines_stay_whole_and_in_order():
    rng, written = random.Random(1), ""
    for number in range(400):
        add(line := f"{number} {'x' * rng.randrange(60)}\n")
        written += line
        assert min(len(written), 200) <= LOG.stat().st_size <= 1000
        assert f"\n{written}".endswith("\n" + "".join(path.read_text() for path in logfiles.all_in(Path())))
    assert len(logfiles.old_in(Path())) == logfiles.KEPT_FILES


def test_a_log_that_cannot_be_replaced_stays_as_it_is(monkeypatch):
    monkeypatch.setattr(durable, "replace", Mock(side_effect=PermissionError))
    with pytest.raises(PermissionError):
        add(FILLER)
    assert (LOG.read_text(), logfiles.old_in(Path())) == (FILLER, [])


def test_readers_find_lines_that_have_moved():
    add('10:00 {"exponent":101,"status":"C"}\n10:00 1277 OK 400 1.0%; 00000000000000ab\n')
    add('10:00 {"exponent":103,"status":"C"}\n')
    history = History([])
    assert history.results(101)
    add(FILLER)
    assert "exponent" not in LOG.read_text()
    assert history.results(103) == [{"exponent": 103, "status": "C"}]
    assert LoggedIterations(Path(), 1277, "OK").confirms(400, 0xAB)


def test_owl_rotates_every_log_of_its_folder(owl):
    for name in "gpuowl.log", "gpuowl-1.log":
        Path(name).write_text(FILLER)
    owl("-prp", 101)
    assert [path.name for path in logfiles.old_in(Path())] == ["gpuowl.1.log", "gpuowl-1.1.log"]
    assert "Written to results.txt" in "".join(path.read_text() for path in logfiles.all_in(Path()))
