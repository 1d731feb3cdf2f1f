from dataclasses import dataclass

import pytest

from owl.storage.checkpoints import Checkpoints


@dataclass(frozen=True)
class Count:
    n: int


@pytest.fixture
def series(tmp_path):
    return Checkpoints(tmp_path, 101, "pm1", Count)


@pytest.mark.parametrize(("kept", "expected"), [(None, 3), (1, 3), (3, 3), (7, 7)])
def test_the_newest_files_are_kept_and_at_least_three(series, kept, expected):
    if kept:
        series.kept = kept
    for n in range(10):
        series.save(Count(n))
    assert [series.load(path).n for path in series.newest_first()] == [*range(9, 9 - expected, -1)]


@pytest.mark.parametrize("action", ["save", "keep_only_newest", "remove"])
def test_only_files_of_the_series_are_deleted(series, tmp_path, action):
    others = {"103-000000001.pm1", "103-000000001.pm1.tmp", "101-notes.pm1.tmp", "notes.pm1.tmp", "101-1.cert.tmp"}
    for name in *others, "101-000000009.pm1.tmp":
        (tmp_path / name).touch()
    getattr(series, action)(*[Count(1)] * (action == "save"))
    assert {path.name for path in {*tmp_path.iterdir()} - {*series.newest_first()}} == others


def test_files_marked_as_bad_go_only_with_the_whole_series(series, tmp_path):
    (bad := tmp_path / "101-000000001.pm1.bad").touch()
    series.save(Count(1))
    assert bad.exists()
    series.remove()
    assert list(tmp_path.iterdir()) == []


def test_an_old_file_that_is_being_read_fails_no_save_and_goes_later(series):
    series.save(Count(0))
    with series.newest_first()[0].open("rb"):
        for n in range(1, 5):
            series.save(Count(n))
    series.save(Count(5))
    assert [series.load(path).n for path in series.newest_first()] == [5, 4, 3]
