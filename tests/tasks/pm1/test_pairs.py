import math
import random
from itertools import islice

import pytest
from gmpy2 import mpz

from owl.arithmetic import primes
from owl.tasks.pm1 import MAX_B2, strides
from owl.tasks.pm1.pairs import babies, pair_up
from owl.tasks.pm1.plans import Pairing
from owl.tasks.pm1.sweep import Span
from tests.tasks.pm1.kit import primes_in


@pytest.mark.parametrize("seed", range(30))
def test_every_prime_is_in_one_term(seed):
    rng = random.Random(seed)
    stride, low = rng.choice([6, 12, 30, 42, 210, 2310]), int(10 ** rng.uniform(0, 7))
    high = low + int(10 ** rng.uniform(0, 5.4))
    plan = Pairing(None, stride, int(strides.half_totient(stride) * rng.choice([1, 1.5, 2.5, 12])), 1)
    js = babies(plan)
    assert len(set(js)) == plan.babies
    rows = list(pair_up(plan, Span(mpz(3), low, low, high)))
    assert [k for k, _ in rows] == list(range(rows[0][0], rows[-1][0] + 1))
    assert {j for _, row in rows for j in row} <= set(js)
    covered = {abs(k * stride + sign * j) for k, row in rows for j in row for sign in (1, -1)}
    wanted = [q for q in primes_in(low, high) if stride % q]
    assert covered.issuperset(wanted)
    assert sum(len(row) for _, row in rows) <= len(wanted)


@pytest.mark.parametrize(
    ("stride", "stored", "span"),
    [(30, 8, 10**6), (210, 24, 10**6), (420, 372, 3 * 10**6), (840, 1152, 3 * 10**6), (210, 192, 20000)],
)
def test_as_many_primes_pair_as_the_planner_expects(stride, stored, span):
    low, plan = 10**7, Pairing(None, stride, stored, 1)
    terms = sum(len(js) for _, js in pair_up(plan, Span(mpz(3), 1, low, low + span)))
    expected = plan.terms_per_prime(math.log(low), span / stride)
    assert terms / len(list(primes.between(low, low + span))) == pytest.approx(expected, rel=0.025)


def test_pairing_yields_its_first_terms_without_sieving_the_whole_range():
    rows = list(islice(pair_up(Pairing(None, 210, 24, 1), Span(mpz(3), 1000, 1000, MAX_B2)), 2))
    assert [k for k, _ in rows] == [5, 6]
