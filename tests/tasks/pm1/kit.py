"""Helpers for P-1's tests: known factors, fake banks, and a runner."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import gmpy2
from gmpy2 import mpz

from owl.arithmetic.engine import Health
from owl.arithmetic.exact import ExactBank, ExactBankFactory, ExactEngine
from owl.arithmetic.spectrum_bank import Costs, Offer
from owl.errors import OutOfMemoryError
from owl.gimps.assignments import Pm1Assignment
from owl.stop import Stop
from owl.tasks.pm1 import Pm1Options, run_pm1
from owl.tasks.pm1.state import savefiles
from owl.tasks.pm1.sweep import PRODUCT
from tests.oracle import modulus, rows
from tests.tasks.kit import log_of

METHODS = ("pairing", "polynomial")
GB = 10**9


class Row(NamedTuple):
    p: int
    factor: int
    b1: int
    b2: int


class LoggedPlan(NamedTuple):
    low: int
    high: int
    slots: int


ROWS = [Row(*map(int, row.values())) for row in rows("pm1.csv")]


def row(p):
    return next(row for row in ROWS if row.p == p)


def primes_in(low, high):
    return [q for q in range(low + 1, high + 1) if gmpy2.is_prime(q)]


def stage_1(p, b1):
    return gmpy2.powmod(3, 2 * p * math.lcm(*range(1, b1 + 1)), modulus(p))


def exact_source(exponent, above=0, features=None):
    return ExactEngine(exponent)


@dataclass
class Bench:
    """Runs P-1 in one folder, and keeps the events of the last run. `watch` sees each as it comes."""

    folder: Path
    events: list = field(default_factory=list)

    def start(self, p, b1=None, b2=None, *, factory=exact_source, banks=None, watch=None, line=None, **options):
        self.events, self.stop = [], Stop()

        def report(event, events=self.events):
            events.append(event)
            if watch:
                watch(event)

        assignment = Pm1Assignment(p, b1=b1, b2=b2, **(line or {}))
        return run_pm1(
            assignment, Pm1Options(**options), factory, banks or ExactBankFactory(), self.folder, report, self.stop
        )

    def run(self, *bounds, **details):
        return self.start(*bounds, **details).result()

    def stop_at(self, kind, count=1):
        """Return a `watch` that requests a stop once so many events of this type have come."""

        def watch(event):
            self.stop.requested |= len(self.seen(kind)) >= count

        return watch

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def log(self):
        return log_of(self.events)

    def plans(self):
        """Return the plans of stage 2 that were logged."""
        found = re.findall(r"P-1 stage 2 from (\d+) to (\d+) .*: (\d+) buffers", self.log)
        return [LoggedPlan(*map(int, numbers)) for numbers in found]

    def saved(self, p):
        return savefiles(self.folder, p).newest()


class SizesOnlyBankFactory:
    """Gives the sizes of a real card, but opens no bank. Its FFTs are 1/8 apart, and hold 18.1 bits a word, or fewer
    with a filter."""

    def __init__(self, most_bytes):
        self.most_bytes = most_bytes

    def rings(self, exponent):
        return sorted(m << k for m in (2, 3) for k in range(3, 11))

    def offer(self, exponent, degree=0, above=0):
        least = max(exponent / (18.1 - math.log2(2 * degree + 1) / 4), above + 1)
        words = min(m << k for m in range(8, 16) for k in range(9, 25) if m << k >= least)
        costs = Costs().times(words / self.offer(exponent).words if degree or above else 1)
        return Offer(words, 8 * words, 24 * words, max(self.most_bytes // (8 * words) - 3, 0), costs)


class FaultyBankFactory(ExactBankFactory):
    """Opens banks whose every read and written value passes through `fault(factory, operation, value)`.

    Their checksum notices any change. A bank of more than `really_fit` slots cannot be allocated."""

    def __init__(
        self, fault=lambda *_: None, roundoff=lambda banks: 0.1, really_fit=math.inf, most_bytes=2**22, lanes=1
    ):
        super().__init__(most_bytes)
        self.lanes = lanes
        self.fault, self.roundoff, self.really_fit = fault, roundoff, really_fit
        self.counts = Counter()
        self.opened = []

    @property
    def steps(self):
        return self.counts.total()

    def offer(self, exponent, degree=0, above=0):
        return replace(super().offer(exponent), lanes=self.lanes)

    def bank(self, exponent, slots, filter=None, above=0):
        assert all(bank.closed for bank in self.opened)
        assert slots <= self.offer(exponent).most_slots
        if slots > self.really_fit:
            raise OutOfMemoryError("another program has the memory")
        self.opened.append(_FaultyBank(self, exponent, slots, filter, above + 1024))
        return self.opened[-1]


class _FaultyBank:
    """Injects the faults, and asserts that no slot is read before it is written."""

    def __init__(self, banks, exponent, slots, filter, words):
        self._banks, self._inner, self._filter = banks, ExactBank(exponent, slots), filter
        self.exponent, self.slots, self.words = exponent, slots, words
        self._written = set()
        self.closed = self._has_erred = False

    def _step(self, operation, value):
        self._banks.counts[operation] += 1
        wrong = self._banks.fault(self._banks, operation, value)
        self._has_erred |= wrong not in (None, value)
        return value if wrong is None else mpz(wrong)

    def _finish(self, operation, targets, sources):
        assert self._written.issuperset(sources)
        assert min(targets) >= 0
        self._written.update(targets)
        for slot in targets:
            self._inner.write(slot, self._step(operation, self._inner.read(slot)))

    def read(self, slot):
        assert slot in self._written
        return self._step("read", self._inner.read(slot))

    def write(self, slot, value):
        self._inner.write(slot, value)
        self._finish("write", [slot], [])

    def copy(self, slot, source):
        self._inner.copy(slot, source)
        self._finish("copy", [slot], [source])

    def multiply(self, slot, first, factors):
        assert factors
        self._inner.multiply(slot, first, factors)
        sources = [part for factor in factors for part in (factor if isinstance(factor, tuple) else [factor])]
        self._finish("terms" if slot == PRODUCT else "multiply", [slot], [first, *sources])

    def multiply_each(self, slots, firsts, factors):
        for slot, first, factor in zip(slots, firsts, factors, strict=True):
            self.multiply(slot, first, [factor])

    def multiply_polynomials(self, product, f, g):
        assert len(product) == len(f) + len(g) - 1 <= self._filter.degree + 1
        self._inner.multiply_polynomials(product, f, g)
        self._finish("tree", product, [*f, *g])

    def filter(self, ring, h, first, count):
        n = len(h) - 1
        assert (n, len(ring)) == (self._filter.degree, self._filter.ring)
        assert 0 < count <= len(ring) - 2 * n
        self._inner.filter(ring, h, first, count)
        window = [ring[m % len(ring)] for m in range(first - n, first + count + n)]
        self._finish("filter", window[:count], [*window, *h])

    def health(self):
        return Health(self._banks.roundoff(self._banks), self._has_erred)

    def close(self):
        self.closed = True
