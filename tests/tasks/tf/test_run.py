import math
import random
from dataclasses import replace
from itertools import count
from pathlib import Path

import gmpy2
import pytest

from owl.arithmetic.searcher import classes, level
from owl.errors import DeviceError
from owl.gimps.assignments import TfAssignment
from owl.gimps.results import TfResult
from owl.stop import Stop, Stopped
from owl.tasks.events import CheckFailed, Progress
from owl.tasks.tf import TfOptions, ghz_days, run_tf, saved_progress, sweep
from owl.tasks.tf.goals import Position, goals
from owl.tasks.tf.run import progress_notice
from owl.tasks.tf.split import prime_factors
from tests import oracle
from tests.tasks.kit import Killed, log_of, says
from tests.tasks.tf.kit import PlainSearchers, brute_force, run

pytestmark = pytest.mark.usefixtures("folder", "no_short_levels")

FIXTURE = oracle.DATA / "checkpoints" / "tf-1.bin"  # not written by owl
P, FACTOR = 10007, 60282169  # k = 3012. Its other small factor is 240169
LONG = TfAssignment(200363, None, 31, 32)  # 3165735401, in class 3280 of 4620
WORK = Path("work")


@pytest.fixture
def small_pieces(monkeypatch):
    def of(size):
        monkeypatch.setattr(sweep, "FIRST_PIECE", size)
        monkeypatch.setattr(sweep, "PIECE_SECONDS", 0)

    return of


def after(searches, action):
    calls = count(1)
    return PlainSearchers(lambda findings: action(findings) if next(calls) == searches else findings)


def kill(findings):
    raise Killed


def test_levels_and_classes_hold_every_possible_factor_once():
    rng = random.Random(1)
    for _ in range(40):
        p = int(gmpy2.next_prime(rng.randrange(100, 2 ** rng.randrange(8, 32))))
        bits = (2 * p).bit_length() + rng.randrange(15)
        ks = [k for k in range(1, 2**15) if (2 * k * p + 1).bit_length() == bits]
        assert list(level(p, bits)) == ks
        live = [k for k in ks if (q := 2 * k * p + 1) % 8 in (1, 7) and all(q % n for n in (3, 5, 7, 11))]
        strips = classes(p, level(p, bits))
        assert len(strips) == 960
        assert sorted(k for strip in strips for k in strip) == live


@pytest.mark.parametrize("p", [2, 3, 7, 11, 23, 29, 59, 97, 101, 113, 131, 179, 239, 1013, 10007, 4294967291])
def test_low_levels_equal_brute_force(p):
    top = p.bit_length() + 15
    results = run(TfAssignment(p, None, 0, top), after_factor="never")
    assert [r.bit_lo for r in results] == [0, *(r.bit_hi for r in results[:-1])]
    assert results[-1].bit_hi == top
    for result in results:
        assert result.range_complete
        assert list(result.factors) == brute_force(p, result.bit_lo, result.bit_hi)


def test_a_tiny_number_is_factored_to_any_level():
    results = run(TfAssignment(67, None, 1, 70), after_factor="never")
    assert {r.bit_hi: r.factors for r in results if r.factors} == {28: (193707721,), 40: (761838257287,)}


def test_every_tiny_number_is_factored_completely():
    for p in filter(gmpy2.is_prime, range(100)):
        assert math.prod(prime_factors(2**p - 1, p)) == 2**p - 1


def test_levels_below_the_least_candidate_are_complete():
    assert run(TfAssignment(P, None, 1, 9)) == [TfResult(P, 1, 9, True, ())]


def test_the_search_ends_with_the_level_of_a_new_factor():
    assert run(TfAssignment(P, None, 16, 30))[-1] == TfResult(P, 17, 18, True, (240169,))
    assert run(TfAssignment(P, None, 16, 30, (240169,)))[-1] == TfResult(P, 25, 26, True, (FACTOR,))


def test_stopping_at_the_class_leaves_the_range_incomplete(small_pieces):
    small_pieces(1)
    factory = PlainSearchers()
    expected = [TfResult(LONG.exponent, 31, 32, False, (3165735401,))]
    assert run(LONG, factory, after_factor="class") == expected
    assert factory.searched[-1].start % 4620 == 3280
    assert run(LONG, after(1, kill), after_factor="class") == expected


def test_a_composite_candidate_is_split_and_known_parts_are_left_out():
    told = []
    assert run(TfAssignment(113, None, 26, 27), events=told)[0].factors == (3391, 23279)
    assert f"finds the factor 3391, k = 15, which divides the candidate {3391 * 23279}\n" in log_of(told)
    assert run(TfAssignment(113, None, 26, 27, (3391,)), folder=Path("other"))[0].factors == (23279,)


@pytest.mark.parametrize(
    ("p", "factors"),
    [(113, [3391, 23279, 65993, 1868569]), (67, [193707721, 761838257287]), (1000099, [1872347344039])],
)
def test_a_divisor_is_split_into_its_primes(p, factors):
    assert prime_factors(math.prod(factors), p) == set(factors)


@pytest.mark.parametrize(
    ("low", "high", "factors"),
    [(3012, 3012, (FACTOR,)), (13, 3011, ()), (3013, 6000, ()), (1, 3012, (240169, FACTOR))],
)
def test_a_span_of_k_counts_both_ends_and_is_never_complete(low, high, factors):
    (result,) = run(TfAssignment.of_span(P, low, high))
    assert (result.factors, result.range_complete) == (factors, False)


@pytest.mark.parametrize("size", [1, 7, 500])
def test_stops_anywhere_lose_nothing_and_redo_nothing(small_pieces, size):
    small_pieces(size)
    rng, searched, results = random.Random(size), [], None
    while results is None:
        stop = Stop()
        factory = after(
            rng.randrange(1, 2 + 300 // size), lambda found, stop=stop: setattr(stop, "requested", True) or found
        )
        try:
            results = run(LONG, factory, stop=stop)
        except Stopped:
            assert 0 <= saved_progress(WORK, LONG).done < saved_progress(WORK, LONG).total
        assert not factory.is_open
        searched += [k for strip in factory.searched for k in strip]
    assert results == [TfResult(LONG.exponent, 31, 32, True, (3165735401,))]
    assert searched == [k for strip in classes(LONG.exponent, level(LONG.exponent, 32)) for k in strip]


def test_a_factor_survives_a_kill(small_pieces):
    small_pieces(100)
    told, factory = [], PlainSearchers()
    factory.tamper = lambda found: kill(found) if "finds the factor" in log_of(told) else found
    with pytest.raises(Killed):
        run(LONG, factory, events=told)
    again = PlainSearchers()
    assert run(LONG, again)[0].factors == (3165735401,)
    assert all(strip.start % 4620 > 3280 for strip in again.searched)


def clean_up(folder, assignment):
    goals(assignment)[0].checkpoints(folder).remove()


def test_a_finished_level_gives_its_result_again_until_it_is_cleaned_up():
    assignment = TfAssignment(P, None, 22, 24)
    levels = run_tf(assignment, TfOptions(), PlainSearchers(), WORK, lambda event: None, Stop())
    first = next(levels)
    assert next(run_tf(assignment, TfOptions(), after(1, kill), WORK, lambda event: None, Stop())) == first
    next(levels)
    clean_up(WORK, assignment)
    assert [path.suffix for path in WORK.iterdir()] == [".tf24"]
    clean_up(WORK, TfAssignment.of_span(P, 1, 5))
    assert list(WORK.iterdir())
    clean_up(WORK, TfAssignment(P, None, 23, 24))
    assert not list(WORK.iterdir())


def test_version_1_resumes_past_a_damaged_checkpoint():
    WORK.mkdir()
    (WORK / "10007-000000001.tf26").write_bytes(FIXTURE.read_bytes())
    (WORK / "10007-000000002.tf26").write_bytes(FIXTURE.read_bytes().replace(b"700", b"900"))
    told, factory = [], PlainSearchers()
    assert run(TfAssignment(P, None, 25, 26), factory, events=told) == [TfResult(P, 25, 26, True, (FACTOR,))]
    assert factory.searched == [strip for strip in classes(P, level(P, 26))[700:] if strip]
    assert told[0].text.startswith("passes over")
    assert "resumes at class 700/960" in told[1].text
    assert [event.errors for event in told if isinstance(event, Progress)] == [2]


def test_a_search_that_fails_its_check_is_redone():
    told = []
    assert run(LONG, after(1, lambda found: replace(found, hits=[])), events=told)[0].factors == (3165735401,)
    assert sum(isinstance(event, CheckFailed) for event in told) == 1


def test_a_device_that_always_errs_is_given_up():
    factory = PlainSearchers(lambda found: None)
    with pytest.raises(DeviceError, match="5 checks in a row"):
        run(LONG, factory)
    assert not factory.is_open


def test_the_first_progress_line_waits_until_the_speed_is_known(small_pieces, monkeypatch):
    small_pieces(100)
    told, factory = [], PlainSearchers()
    monkeypatch.setattr(
        "owl.tasks.tf.run.clock", lambda: 100 * factory.is_open + sum(isinstance(e, Progress) for e in told)
    )
    run(LONG, factory, events=told)
    (line,) = filter(says("s/class"), told)
    assert sum(isinstance(event, Progress) for event in told[: told.index(line)]) == 6


def test_the_credit_and_its_daily_rate_follow_primenets_formula():
    assert ghz_days(50_000_000, 69, 70) == pytest.approx(2.39127673)
    line = progress_notice(Position(77, pace=0.895), 480.5, ghz_days(148777061, 76, 77)).text
    assert line == "TF 76-77 class 480/960  50.05%; 0.895 s/class, 10344.1 GHz-d/day; ETA 0d 00:07"
