"""Helpers for trial factoring without a device: brute force, and a searcher built on numpy and gmpy2."""

from dataclasses import dataclass, field
from pathlib import Path

import gmpy2
import numpy as np

from owl.arithmetic.searcher import SAMPLES, Findings, size_of
from owl.arithmetic.searcher.primes import LEAST_DEPTH, Sieve
from owl.stop import Stop
from owl.tasks.tf import TfOptions, run_tf
from tests.oracle import rows

VECTORS = [tuple(map(int, row.values())) for row in rows("tf.csv")]  # p, factor, bit_lo, bit_hi


def divisors(p, ks):
    return [q for k in ks if gmpy2.powmod(2, p, q := 2 * k * p + 1) == 1]


def brute_force(p, bit_lo, bit_hi):
    """Return the prime factors between those powers of two."""
    ks = range(max(1, 2**bit_lo // (2 * p) - 1), 2**bit_hi // (2 * p) + 2)
    return [q for q in divisors(p, ks) if 2**bit_lo < q < 2**bit_hi and gmpy2.is_prime(q) and q.bit_length() < p]


def survivors(p, strip, depth):
    alive = np.ones(len(strip), bool)
    for prime in Sieve.of({p: [strip]}, depth).primes.tolist():
        if strip.step % prime:
            alive[-(2 * strip.start * p + 1) * pow(2 * p * strip.step, -1, prime) % prime :: prime] = False
    return [strip[j] for j in np.flatnonzero(alive).tolist()]


def plain_findings(strips, samples=SAMPLES):
    ks = [(p, k) for p, own in strips.items() for strip in own for k in survivors(p, strip, LEAST_DEPTH)]
    most_mark, hits = min(2**32 * samples // max(1, len(ks)), 2**32 - 1), []
    for p, k in ks:
        x = int(gmpy2.powmod(2, 1 - p, q := 2 * k * p + 1))
        if (x - 2) * gmpy2.invert(q, 2**32) % 2**32 <= most_mark:
            hits.append((p, k, x % 2**32))
    return Findings(size_of(strips), LEAST_DEPTH, len(ks), most_mark, hits)


@dataclass
class PlainSearchers:
    """A searcher that is also its own factory. `tamper(findings)` may replace the outcome of each search."""

    tamper: object = None
    searched: list = field(default_factory=list)  # the strips
    is_open: bool = False
    speed: float = 0.0

    def searcher(self, strips, after_error=False):
        assert not self.is_open
        self.is_open = True
        return self

    def search_speed(self, bits):
        return self.speed

    def search(self, strips, samples=SAMPLES):
        self.searched += [strip for own in strips.values() for strip in own]
        findings = plain_findings(strips, samples)
        return self.tamper(findings) if self.tamper else findings

    def close(self):
        self.is_open = False


def run(assignment, factory=None, after_factor="level", folder=Path("work"), events=None, stop=None):
    report = (lambda event: None) if events is None else events.append
    options = TfOptions(after_factor)
    return list(run_tf(assignment, options, factory or PlainSearchers(), folder, report, stop or Stop()))
