import pytest

from tests.cards import Card


@pytest.fixture
def card(monkeypatch, tmp_path, caplog):
    caplog.set_level("INFO")
    return Card().plug_in(monkeypatch, tmp_path)
