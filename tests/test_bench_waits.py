import pytest

from bench import waits
from bench.busy import mean_between
from owl.cli import flags


def test_each_sample_counts_for_its_part_of_the_span():
    samples = [(0.0, 9.0), (1.0, 1.0), (3.0, 0.0), (4.0, 0.5), (9.0, 1.0)]
    assert mean_between(samples, 0.5, 3.5) == pytest.approx((0.5 * 1.0 + 0.5 * 0.5) / 3)


@pytest.mark.parametrize("size", waits.SIZES, ids=lambda size: size.name)
def test_owl_understands_every_row_s_command(size):
    assert all(flags.parse(row.words.split()) for row in waits.rows(size))
