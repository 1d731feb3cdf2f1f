import pytest

from owl.tasks.checking import schedule
from tests.tasks.pm1.kit import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "savefiles")


@pytest.fixture
def check_always(monkeypatch):
    monkeypatch.setattr(schedule, "seconds_between_checks", lambda passed, failed: 0.0)
