import json
from pathlib import Path

import gmpy2
import pytest

from owl.gimps import primes
from owl.runner import discoveries
from tests.conftest import results
from tests.display.terminal import Terminal

NEW = "NEW MERSENNE PRIME: 2^1279 - 1 is a probable prime"


@pytest.fixture
def unknown_1279(monkeypatch):
    monkeypatch.setattr(primes, "KNOWN", tuple(p for p in primes.KNOWN if p != 1279))


def test_the_known_primes():
    assert [p for p in range(2300) if gmpy2.is_prime(p) and gmpy2.is_prime(2**p - 1)] == [*primes.KNOWN[:17]]
    assert all(map(gmpy2.is_prime, primes.KNOWN))
    assert (len({*primes.KNOWN}), [*primes.KNOWN], sum(primes.KNOWN)) == (52, sorted(primes.KNOWN), 716504643)


def test_a_new_prime_is_announced_and_stays_in_status(owl, unknown_1279):
    run = owl("-prp", 1279)
    assert NEW in run.out and f"It has {len(str(2**1279 - 1))} digits" in run.out and "owl -ll 1279" in run.out
    assert results(discoveries.FILE) == results()
    Path("results.txt").unlink()
    assert NEW in owl("-status").out.splitlines()[:4]
    assert json.loads(owl("-status", "-json").out)["new_primes"] == [{"exponent": 1279, "is_proven": False}]
    assert NEW in owl("-prp", 101).out
    owl("-ll", 1279)
    assert json.loads(owl("-status", "-json").out)["new_primes"] == [{"exponent": 1279, "is_proven": True}]


def test_a_new_prime_stays_on_the_screen(owl, unknown_1279, monkeypatch):
    Path("worktodo.txt").write_text("PRP=1279\nPRP=1277\n")
    terminal = Terminal().plug_in(monkeypatch)
    owl()
    lines = terminal.lines
    above = {lines[number - 1] for number, line in enumerate(lines) if line.startswith("M1277")}
    assert above == {"NEW MERSENNE PRIME 2^1279 - 1: owl -status says what to do"}
    assert any("NEW MERSENNE PRIME" in line for line in lines[-5:])


def test_a_file_that_cannot_be_written_holds_no_result_up(owl, unknown_1279):
    discoveries.FILE.mkdir()
    assert (owl("-prp", 1279).status, len(results())) == (0, 1)
    assert NEW in owl("-status").out


@pytest.mark.parametrize(
    ("line", "said", "listed"),
    [
        ("PRP=1279", "2^1279 - 1 is a known Mersenne prime: number 15 of 52", "known prime"),
        ("Test=127", "2^127 - 1 is a known Mersenne prime: number 12 of 52", "known prime"),
        ('PRP=1,2,67,-1,"193707721"', "It is not a Mersenne prime", "cofactor is a probable prime"),
    ],
)
def test_other_primes_are_not_taken_for_new_ones(owl, line, said, listed):
    Path("worktodo.txt").write_text(line)
    run, status = owl().out, owl("-status").out
    assert said in run and listed in status
    assert "NEW" not in run + status and not discoveries.FILE.exists()


def test_a_prime_among_sent_results_of_any_program(owl):
    odd = [{"status": "P", "exponent": bad} for bad in (None, [1], "1e9", "9" * 5000, -1)]
    lines = [{"status": "P", "exponent": "1279"}, {"status": "P", "exponent": "148777061"}, *odd]
    Path("results_sent.txt").write_text('"P"\n' + "\n".join(map(json.dumps, lines)))
    assert json.loads(owl("-status", "-json").out)["new_primes"] == [{"exponent": 148777061, "is_proven": False}]
