import math
import random
from itertools import count

import gmpy2
import pytest
from gmpy2 import mpz

from owl.errors import OwlError
from owl.tasks.pm1 import factors
from owl.tasks.pm1.split import split
from tests.oracle import modulus

M113 = (3391, 23279, 65993, 1868569, 1066818132868207)


@pytest.mark.parametrize(
    ("p", "found", "b1", "b2"),
    [
        (11, (23, 89), 4, 0),
        (67, (193707721, 761838257287), 10000, 0),
        (113, M113, 200, 10**9),
        (190639, (1906391, 7625561), 5, 0),  # both fall at the same prime
        (14461, (578441, 15849257), 4, 137),
        (1000099, (1872347344039, 82815026005984871), 107, 350179),
    ],
)
def test_a_composite_gcd_is_split(p, found, b1, b2):
    assert factors.find(mpz(math.prod(found) * 3**50), p, (), b1, [(b1, b2)] if b2 else []) == found


def test_known_factors_are_left_out():
    rng = random.Random(1)
    for _ in range(10):
        known = rng.sample(M113[:4], rng.randint(1, 4))
        assert factors.find(mpz(math.prod(M113[:4])), 113, known, 200, []) == tuple(
            f for f in M113[:4] if f not in known
        )


@pytest.mark.parametrize("p", [p for p in range(3, 62) if gmpy2.is_prime(p)])
def test_all_of_m_is_split_into_primes_and_m_is_no_factor_of_itself(p):
    found = factors.find(mpz(0), p, (), 10**4, [(10**4, 10**8)])
    assert all(map(gmpy2.is_prime, found))
    assert math.prod(found) == (1 if gmpy2.is_prime(modulus(p)) else modulus(p))


def test_a_composite_that_will_not_split_is_reported_whole():
    hard = (86656268566282183151, 8235109336690846723986161)
    assert math.prod(hard) == modulus(149)
    assert split(modulus(149), 149, 10, [(10, 100)]) == [modulus(149)]


def prime_with(q, after=0):
    """Return a prime f > after, for which f - 1 is q times a number that stage 1 removes."""
    return next(f for k in count(2, 2) if (f := k * q + 1) > after and gmpy2.is_prime(f))


@pytest.mark.parametrize("seed", range(12))
def test_factors_are_separated_wherever_their_primes_lie_in_the_ranges(seed):
    """Some share their prime or have neighbouring ones, and some ranges lie above 10^12."""
    rng, ranges, found = random.Random(seed), [], []
    for _ in range(rng.randint(1, 3)):
        low, length = 10 ** rng.randint(3, 12) * rng.randint(1, 9), 10 ** rng.randint(3, 7)
        ranges.append((low, low + length))
        q = gmpy2.next_prime(low + rng.choice([0, rng.randrange(length - 900), length - 900]))
        found.append(prime_with(q))
        found.append(rng.choice([prime_with(q, after=found[-1]), prime_with(gmpy2.next_prime(q))]))
    assert sorted(split(mpz(math.prod(found)), 101, 1000, sorted(ranges))) == sorted(found)


def test_two_factors_far_into_one_long_stage_2_are_separated():
    found = [prime_with(gmpy2.next_prime(q)) for q in (2 * 10**10, 3 * 10**10)]
    assert sorted(split(mpz(math.prod(found)), 101, 1000, [(1000, 4 * 10**10)])) == sorted(found)


def test_factors_that_stage_2_found_through_multiples_of_their_primes_are_separated():
    found = [prime_with(q) for q in (100003, 200003)]
    assert sorted(split(mpz(math.prod(found)), 101, 1000, [(13 * 100000, 13 * 201000)])) == sorted(found)


def flip_a_bit_in_gcds(monkeypatch, times):
    gcd, calls = gmpy2.gcd, count()
    monkeypatch.setattr(gmpy2, "gcd", lambda a, b: gcd(a ^ 2**70 if next(calls) < times else a, b))


def test_a_flipped_bit_in_the_gcd_loses_no_factor(monkeypatch):
    flip_a_bit_in_gcds(monkeypatch, times=1)
    assert factors.find(mpz(3391 * 3**50), 113, (), 200, []) == (3391,)


def test_a_host_that_gets_every_gcd_wrong_gives_no_result(monkeypatch):
    flip_a_bit_in_gcds(monkeypatch, times=math.inf)
    with pytest.raises(OwlError, match="memory is faulty"):
        factors.find(mpz(3391 * 3**50), 113, (), 200, [])
