import pytest

from owl.gpu.backend.bank_costs import costs_of, lanes_for
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.variant import Variant
from tests.cards import Card


@pytest.fixture
def hopper():
    card = Card()
    card.handle.max_compute_units = 132
    return card


def shape(name):
    return parse_fft(name).shape


# Microseconds for a squaring, and for the four products of an output of the polynomial, on an H100 and on an H200.
@pytest.mark.parametrize(
    ("engine", "bank", "measured"),
    [
        ("2048:15:128", "2048:16:128", [(113.5, 770), (104.4, 608)]),
        ("2048:15:128", "fp64+m31:2048:9:128", [(113.5, 835), (104.4, 738)]),
        ("1024:16:64", "1024:9:128", [(31.1, 218)]),
        ("1024:16:64", "fp64+m31:1024:9:64", [(31.1, 223), (30.0, 210)]),
        ("fp32+m31:1024:16:128", "fp32+m31:1024:18:128", [(81.7, 523), (79.0, 472)]),
        ("ntt:1024:16:64", "ntt:1024:9:128", [(91.4, 552)]),
        ("fp32+m61:1024:12:128", "fp32+m61:1024:12:128", [(137.2, 742), (131.9, 678)]),
        ("fp32+m31+m61:1024:16:64", "fp32+m31+m61:1024:16:64", [(107.3, 487)]),
    ],
)
def test_the_costs_are_near_those_that_were_measured_in_each_number_type(hopper, engine, bank, measured):
    costs = costs_of(hopper, shape(bank), Plan(0, shape(engine), Variant()))
    for squaring, output in measured:
        assert output / squaring == pytest.approx(3 * costs.each(1) + costs.product(), rel=0.15)


def test_only_a_transform_that_leaves_the_card_idle_has_lanes_and_waits_for_launches(hopper):
    card, small, large = hopper, shape("256:15:16"), shape("2048:16:128")
    assert [lanes_for(card, Plan(0, each, Variant())) for each in (small, large)] == [32, 1]
    assert lanes_for(card, Plan(0, small, Variant(merged_middle=False))) == 1
    costs = costs_of(card, small, Plan(0, small, Variant()))
    assert costs.product() == costs.launches > 5 * costs.each(32)
    joined = Plan(0, small, Variant(fused_carry=True, join_passes=True, ptx=True))
    assert costs_of(card, small, joined).product() > 2 * costs.product()
    card.memory.cap = 10**8
    assert lanes_for(card, Plan(0, small, Variant())) == 1
    card.memory.cap, card.handle.max_compute_units = 2**33, 8
    costs = costs_of(card, small, Plan(0, small, Variant()))
    assert lanes_for(card, Plan(0, small, Variant())) == 1 and costs.product() > costs.launches
