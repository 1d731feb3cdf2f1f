"""Faults on the first OpenCL device."""

import pytest

from tests.campaign.device_faults import FAULTS
from tests.campaign.flips import measure
from tests.gpu.kit import shares_builds


@shares_builds
@pytest.mark.parametrize("work", ["LL", "pairing"])
def test_no_fault_is_missed(work):
    tally = measure(work, "fp64:128:1:8", "short", harmful=25)
    assert set(tally) == set(FAULTS)
    assert not any(counts["missed"] for counts in tally.values())
    assert all(tally[fault]["caught"] for fault in ("carries", "lost launches"))
    assert tally["checksum"]["false alarm"]
