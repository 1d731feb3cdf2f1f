import gmpy2
import pytest

from owl.arithmetic import primes


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 2), (2, 3), (3, 4), (0, 140000), (10**12, 10**12 + 3000)])
def test_the_sieve_finds_the_primes(low, high):
    assert list(primes.between(low, high)) == list(filter(gmpy2.is_prime, range(low + 1, high + 1)))
