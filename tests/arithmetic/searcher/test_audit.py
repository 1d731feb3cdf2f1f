import random
from dataclasses import replace

import gmpy2
import pytest

from owl.arithmetic.searcher import CLASSES, FEWER_CLASSES, FEWEST_CLASSES, classes, level
from owl.arithmetic.searcher.audit import audit
from owl.arithmetic.searcher.primes import Sieve, deepest
from owl.arithmetic.searcher.selftest import KNOWN
from tests.tasks.tf.kit import divisors, plain_findings, survivors

P, FACTOR = 53143919, 101065926208417043231593
K = FACTOR // (2 * P)
STRIP = range(K - 9000 * CLASSES, K + 1000 * CLASSES, CLASSES)
CORRECT = plain_findings({P: [STRIP]})
OTHERS = [hit for hit in CORRECT.hits if hit[1] != K]


def unsieved_hit():
    k = next(k for k in STRIP if (2 * k * P + 1) % 61 == 0)
    return P, k, pow(2, 1 - P, 2 * k * P + 1) % 2**32


def test_a_correct_search_passes_and_gives_its_factor():
    assert audit({P: [STRIP]}, CORRECT) == [(P, FACTOR)]


@pytest.mark.parametrize(
    "changes",
    [
        {"sieved": CORRECT.sieved - 1},
        {"tested": CORRECT.tested * 4 // 5},
        {"tested": CORRECT.tested * 6 // 5},
        {"hits": OTHERS[::3]},
        {"hits": [*CORRECT.hits, OTHERS[0]]},
        {"hits": [*OTHERS[1:], (P, OTHERS[0][1], OTHERS[0][2] ^ 2**17)]},
        {"hits": [*OTHERS[1:], (P, OTHERS[0][1], 2)]},
        {"hits": [*OTHERS, unsieved_hit()]},
    ],
    ids=["skipped", "oversieved", "undersieved", "lost hits", "twice", "wrong power", "false factor", "wrong root"],
)
def test_each_fault_is_caught(changes):
    assert audit({P: [STRIP]}, replace(CORRECT, **changes)) is None


def test_a_sieve_that_misses_with_its_large_primes_is_caught():
    """The sieve is right up to 2^16, and the count of survivors is right for 2^20."""
    strips, caught = {P: [STRIP]}, []
    for depth in 2**20, 2**16:
        hits = [(P, k, pow(2, 1 - P, 2 * k * P + 1) % 2**32) for k in survivors(P, STRIP, depth)][:2000]
        findings = replace(CORRECT, depth=2**20, tested=len(hits), most_mark=2**32 - 1, hits=hits)
        caught.append(audit(strips, findings) is None)
    assert caught == [False, True]


@pytest.mark.parametrize("modulus", [CLASSES, FEWER_CLASSES, FEWEST_CLASSES])
def test_survivors_are_as_many_as_expected_at_the_deepest_sieve(modulus):
    rng = random.Random(3)
    for bits in (36, 39, 42, 45):
        p = int(gmpy2.next_prime(rng.randrange(100, 1000)))
        strips = [strip[:20_000] for strip in classes(p, level(p, bits), modulus)[:40]]
        sieve = Sieve.of({p: strips}, depth := deepest({p: strips}))
        count = sum(len(survivors(p, strip, depth)) for strip in strips)
        assert count == pytest.approx(sieve.surviving_share(modulus) * sum(map(len, strips)), rel=0.01)


def test_the_many_factors_of_many_exponents_are_not_taken_for_surplus_samples():
    exponents = list(filter(gmpy2.is_prime, range(101, 9000)))
    strips = {p: classes(p, range(1, 61), FEWEST_CLASSES) for p in exponents}
    expected = [(p, q) for p in exponents for q in divisors(p, range(1, 61))]
    assert len(expected) > 300
    assert audit(strips, plain_findings(strips)) == expected


def test_the_sieving_primes_exclude_the_exponent_and_the_factors():
    left_out = set(filter(gmpy2.is_prime, range(7, 2**15))) - set(Sieve.of({113: []}, 2**15).primes.tolist())
    assert left_out == {113, 3391, 23279}


def test_the_known_factors_are_factors():
    assert all(pow(2, p, factor) == 1 for p, factor in KNOWN)
