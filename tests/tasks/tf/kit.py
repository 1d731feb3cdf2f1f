"""Helpers for trial factoring without a device: brute force, and a searcher built on numpy and gmpy2."""

from dataclasses import dataclass, field
from pathlib import Path

import gmpy2
import numpy as np

from owl.arithmetic.searcher import CLASSES, SAMPLES, Findings
from owl.arithmetic.searcher.primes import LEAST_DEPTH, sieving_primes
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
    for prime in sieving_primes(p, depth).tolist():
        alive[-(2 * strip.start * p + 1) * pow(2 * p * CLASSES, -1, prime) % prime :: prime] = False
    return [strip[j] for j in np.flatnonzero(alive).tolist()]


def plain_findings(p, strips, samples=SAMPLES):
    ks = [k for strip in strips for k in survivors(p, strip, LEAST_DEPTH)]
    most_mark = min(2**32 * samples // max(1, len(ks)), 2**32 - 1)
    powers = ((k, int(gmpy2.powmod(2, 1 - p, 2 * k * p + 1))) for k in ks)
    hits = [(k, x % 2**32) for k, x in powers if (x - 2) * gmpy2.invert(2 * k * p + 1, 2**32) % 2**32 <= most_mark]
    return Findings(sum(map(len, strips)), LEAST_DEPTH, len(ks), most_mark, hits)


@dataclass
class PlainSearchers:
    """A searcher that is also its own factory. `tamper(findings)` may replace the outcome of each search."""

    tamper: object = None
    searched: list = field(default_factory=list)  # the strips
    is_open: bool = False

    def __call__(self, exponent, span):
        assert not self.is_open
        self.exponent, self.is_open = exponent, True
        return self

    def search(self, strips, samples=SAMPLES):
        self.searched += strips
        findings = plain_findings(self.exponent, strips, samples)
        return self.tamper(findings) if self.tamper else findings

    def close(self):
        self.is_open = False


def run(assignment, factory=None, after_factor="level", folder=Path("work"), events=None, stop=None):
    report = (lambda event: None) if events is None else events.append
    options = TfOptions(after_factor)
    return list(run_tf(assignment, options, factory or PlainSearchers(), folder, report, stop or Stop()))
