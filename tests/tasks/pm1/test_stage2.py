import math
import random
import shutil
from contextlib import suppress
from itertools import count

import gmpy2
import pytest
from gmpy2 import mpz

from owl.arithmetic import exact
from owl.arithmetic.exact import ExactBank, ExactBankFactory, ExactEngine
from owl.errors import DeviceError, OutOfMemoryError
from owl.stop import Stop, Stopped
from owl.tasks import events
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import res64
from owl.tasks.pm1 import MAX_B1, stage2
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.plans import Polynomial
from owl.tasks.pm1.polynomial import PolynomialSweep
from owl.tasks.pm1.state import State, savefiles
from owl.tasks.pm1.sweep import PRODUCT, Span
from tests.faults import flip, once
from tests.tasks.pm1.kit import METHODS, FaultyBankFactory, primes_in, row, stage_1

ROW = row(1409)
SLOT_BYTES = 177


def test_the_polynomial_method_gives_the_reference_values():
    bank = ExactBank(1409, 24)
    span = Span(stage_1(1409, 61), 61, 285, 300)
    sweep = PolynomialSweep(bank, Polynomial(ExactBankFactory().offer(1409), stride=30, ring=16), span, lambda: None)
    assert list(sweep.steps()) == [315]
    h_0, h_4, y_10 = 3, 7, 8 + (10 - 4)
    expected = [0xC11A7B3FA9ADEBEB, 0xAE607283055CB749, 0x5FC04BD979599003]
    assert [res64(bank.read(slot)) for slot in (h_0, h_4, y_10)] == expected


@pytest.mark.parametrize("seed", range(20))
def test_the_polynomial_method_gives_the_same_product_in_any_number_of_lanes(seed):
    rng = random.Random(seed)
    low, (stride, ring) = rng.choice([2, 500, 10**6]), rng.choice([(6, 16), (30, 16), (90, 32), (210, 64), (210, 128)])
    span, products = Span(stage_1(1409, 61), 61, low, low + rng.randrange(1, 150 * stride)), set()
    for lanes in 1, rng.randint(2, 6), rng.randint(7, 32):
        banks = FaultyBankFactory(lanes=lanes)
        plan = Polynomial(banks.offer(1409), stride, ring)
        bank = banks.bank(1409, plan.slots, plan.filter)
        list(PolynomialSweep(bank, plan, span, lambda: None).steps())
        products.add(bank.read(PRODUCT))
    assert len(products) == 1


class Tracer:
    """Replaces M by a modulus with a prime factor for each q, mod which x has order q. The product then shows which q
    were covered."""

    def __init__(self, monkeypatch, qs):
        self.primes = {q: next(f for k in count(2**30 + q) if gmpy2.is_prime(f := 2 * k * q + 1)) for q in qs}
        n = math.prod(self.primes.values(), start=mpz(2) ** 127 - 1)  # mod the last factor, x has a large order
        self.x = mpz(1) + n // (2**127 - 1)
        for q, f in self.primes.items():
            root = next(r for base in count(2) if (r := gmpy2.powmod(base, (f - 1) // q, f)) != 1)
            self.x += (root - 1) * (n // f) * gmpy2.invert(n // f, f)
        self.x, self.exponent = self.x % n, n.bit_length()
        monkeypatch.setattr(exact, "reduce", lambda value, exponent: mpz(value) % n)

    def missed(self, state):
        return [
            q
            for q, f in self.primes.items()
            if state.product % f and any(low < q <= high for low, high in state.ranges)
        ]

    def run(self, state, b2, method, slots, folder, checks):
        """Run stage 2 to its end, or for so many checks, and return the saved state."""
        stop, banks = Stop(), FaultyBankFactory(most_bytes=slots * ((self.exponent + 7) // 8))
        seen = count(1)

        def report(event):
            assert not isinstance(event, events.CheckFailed)
            stop.requested |= isinstance(event, events.Stage2Checked) and next(seen) == checks

        checkpointer = Checkpointer(savefiles(folder, self.exponent), report, stop)
        plan = Planner(self.exponent, banks, method).best(state.high, b2)
        with suppress(Stopped):
            stage2.Stage2(self.exponent, state, b2, plan, method, banks, checkpointer, lambda: False).run()
        return checkpointer.files.newest()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("b1", "b2"), [(1, 2), (1, 3), (2, 7), (4, 5), (6, 11), (1, 400), (100, 101), (114, 126)])
def test_the_least_primes_and_the_shortest_spans_are_covered(monkeypatch, tmp_path, method, b1, b2):
    tracer = Tracer(monkeypatch, primes_in(b1, b2))
    state = tracer.run(State(b1, 0, tracer.x).for_stage_2(b1), b2, method, 100, tmp_path, None)
    assert (state.high, tracer.missed(state)) == (b2, [])


@pytest.mark.parametrize("seed", range(8))
def test_every_checkpoint_is_a_true_b2_under_any_mixture_of_plans(monkeypatch, tmp_path, check_always, seed):
    rng = random.Random(seed)
    b1 = rng.choice([2, 30, 10**6, 10**12])
    b2 = b1 + 2000
    tracer = Tracer(monkeypatch, primes_in(b1, b2)[:: 1 if b1 > 30 else 2])
    state = State(min(b1, MAX_B1), 0, tracer.x).for_stage_2(b1)
    assert len(tracer.missed(State(b1, 0, tracer.x, low=b1, high=b2, product=state.product))) == len(tracer.primes)
    while state.high < b2:
        method = METHODS[seed % 2] if seed < 4 else rng.choice(METHODS)
        slots = rng.randint(5 if method == "pairing" else 22, 70)
        last, state = state, tracer.run(state, b2, method, slots, tmp_path, rng.choice([1, 1, 4]))
        assert last.high < state.high <= b2
        assert tracer.missed(state) == []


@pytest.mark.parametrize("seed", range(6))
def test_the_ranges_of_a_state_are_covered_after_any_mixture_of_lines_and_stops(
    monkeypatch, tmp_path, check_always, seed
):
    rng, b1 = random.Random(seed), 10**6
    tracer = Tracer(monkeypatch, primes_in(b1, b1 + 2000))
    state, asked = State(b1, 0, tracer.x), set()
    for _ in range(8):
        low = b1 + rng.randrange(1500)
        high, checks = low + rng.randrange(1, 500), rng.choice([1, None])
        state = state.for_stage_2(low)
        if state.high < high:
            state = tracer.run(state, high, rng.choice(METHODS), rng.randint(22, 40), tmp_path, checks)
        if not checks:
            asked.update(range(low + 1, high + 1))
        assert tracer.missed(state) == []
        assert asked <= {n for start, end in state.ranges for n in range(start + 1, end + 1)}


@pytest.mark.parametrize("method", METHODS)
def test_a_resume_from_each_checkpoint_finds_the_factor(bench, tmp_path, check_always, method):
    copies = []

    def watch(event):
        if isinstance(event, events.Stage2Checked):
            copies.append(shutil.copytree(bench.folder, tmp_path / str(len(copies))))

    bench.run(ROW.p, ROW.b1, ROW.b2, method=method, watch=watch)
    assert len(copies) > 2
    for number, bench.folder in enumerate(copies):
        covered = bench.saved(ROW.p).high
        banks = ExactBankFactory((25 + 7 * number) * SLOT_BYTES)
        result = bench.run(ROW.p, ROW.b1, ROW.b2, method=METHODS[number % 2], banks=banks, factory=None)
        assert (result.b2, result.factors) == (ROW.b2, (ROW.factor,))
        assert [plan.low for plan in bench.plans()] == [covered] * (covered < ROW.b2)


@pytest.mark.parametrize("method", METHODS)
def test_any_fault_is_caught_and_redone(bench, tmp_path, method):
    small = row(3203)
    bench.run(small.p, small.b1, 0)
    stage_1_folder = bench.folder

    def run(banks, name):
        bench.folder = shutil.copytree(stage_1_folder, tmp_path / name)
        return bench.run(small.p, small.b1, small.b2, banks=banks, method=method)

    run(healthy := FaultyBankFactory(), "healthy")
    product = bench.saved(small.p).product
    for operation, steps in healthy.counts.items():
        for step in random.Random(1).sample(range(1, steps + 1), min(steps, 25)):
            result = run(FaultyBankFactory(once(step, flip, operation)), f"{operation}{step}")
            assert (result.factors, result.errors) == ((small.factor,), 1)
            assert gmpy2.gcd(bench.saved(small.p).product, 2**small.p - 1) == gmpy2.gcd(product, 2**small.p - 1)


@pytest.mark.parametrize("method", METHODS)
def test_a_failed_check_goes_back_one_interval(bench, tmp_path, check_always, method):
    bench.run(ROW.p, ROW.b1, ROW.b2, banks=(healthy := FaultyBankFactory()), method=method)
    saved = [event.covered for event in bench.seen(events.Stage2Checked)]
    bench.folder, banks = tmp_path / "faulty", FaultyBankFactory(once(healthy.counts["terms"], flip, "terms"))
    assert bench.run(ROW.p, ROW.b1, ROW.b2, banks=banks, method=method).factors == (ROW.factor,)
    assert [(event.k, event.back_to) for event in bench.seen(events.CheckFailed)] == [(saved[-1], saved[-2])]
    assert [bank.words for bank in banks.opened] == [1024, 1024]


@pytest.mark.parametrize("method", METHODS)
def test_high_roundoff_moves_up_a_size_and_loses_no_work(bench, check_always, method):
    banks = FaultyBankFactory(roundoff=lambda banks: 0.45 if len(banks.opened) == 1 else 0.1)
    result = bench.run(ROW.p, ROW.b1, ROW.b2, banks=banks, method=method)
    assert (result.factors, result.errors) == ((ROW.factor,), 0)
    assert [bank.words for bank in banks.opened] == [1024, 2048]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stuck", [0, 1, 12345])
def test_a_dead_bank_overwrites_no_checkpoint(bench, method, stuck):
    banks = FaultyBankFactory(lambda banks, operation, value: stuck)
    with pytest.raises(DeviceError, match="checks in a row"):
        bench.run(ROW.p, ROW.b1, ROW.b2, banks=banks, method=method)
    assert (bench.saved(ROW.p).x, bench.saved(ROW.p).product) == (stage_1(ROW.p, ROW.b1), None)
    assert all(bank.closed for bank in banks.opened)


@pytest.mark.parametrize(("method", "slots"), [(None, 5), (None, 30), ("pairing", 9), ("polynomial", 22)])
def test_a_failed_allocation_is_planned_again_with_less(bench, method, slots):
    result = bench.run(ROW.p, ROW.b1, ROW.b2, banks=FaultyBankFactory(really_fit=slots), method=method)
    assert result.factors == (ROW.factor,)
    plans = [plan.slots for plan in bench.plans()]
    assert len(plans) == bench.log.count("again with less memory") + 1 > 1
    assert plans[-1] <= slots


def test_stage_2_is_planned_again_if_stage_1_has_changed_the_number_type(bench):
    """An engine whose kernels fail goes on in another type. Its slots have another size, and it has other rings."""

    class Banks(FaultyBankFactory):
        lengths = (80,)

        def rings(self, exponent):
            return self.lengths

        def bank(self, exponent, slots, filter=None, above=0):
            assert filter.ring in self.lengths
            return super().bank(exponent, slots, filter, above)

    def in_another_type(exponent, above=0, features=None):
        banks.lengths, banks._most_bytes = (64,), 100 * SLOT_BYTES
        return ExactEngine(exponent)

    banks = Banks()
    result = bench.run(ROW.p, ROW.b1, ROW.b2, factory=in_another_type, banks=banks, method="polynomial")
    assert (result.factors, len(banks.opened), len(bench.plans())) == ((ROW.factor,), 1, 2)


def test_if_nothing_can_be_allocated_there_is_no_result_and_stage_1_is_kept(bench):
    with pytest.raises(OutOfMemoryError, match="another program"):
        bench.run(ROW.p, ROW.b1, ROW.b2, banks=FaultyBankFactory(really_fit=4))
    assert bench.run(ROW.p, ROW.b1, ROW.b2, factory=None).factors == (ROW.factor,)


def test_the_fft_size_stays_the_same_if_no_larger_one_fits(bench, check_always):
    class Tight(FaultyBankFactory):
        def offer(self, exponent, degree=0, above=0):
            return ExactBankFactory(0).offer(exponent) if above else super().offer(exponent)

    banks = Tight(roundoff=lambda banks: 0.45 if len(banks.opened) == 1 else 0.1)
    assert bench.run(ROW.p, ROW.b1, ROW.b2, banks=banks).factors == (ROW.factor,)
    assert [bank.words for bank in banks.opened] == [1024, 1024]
