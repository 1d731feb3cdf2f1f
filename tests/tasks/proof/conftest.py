import pytest

from owl.tasks.prp import run as prp
from tests.tasks.kit import skip_syncs


@pytest.fixture(autouse=True)
def _quick_and_with_no_help_from_gmpy2(folder, monkeypatch):
    skip_syncs(monkeypatch)
    monkeypatch.setattr(prp, "CONFIRM_LIMIT", 0)
