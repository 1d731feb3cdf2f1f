"""Expected results of ranges, by brute force in gmpy2, and a searcher that needs no device."""

from pathlib import Path

import gmpy2

from owl.gpu.backend.engines import Engines
from tests.conftest import results
from tests.tasks.tf.kit import PlainSearchers, brute_force


def primes(low, high):
    return [p for p in range(low, high + 1) if gmpy2.is_prime(p)]


def plug_in(patch, speed=0.0):
    patch(Engines, "searcher", lambda engines, strips, after_error: PlainSearchers().searcher(strips))
    patch(Engines, "search_speed", lambda engines, bits: speed)


def factor_lines(folder=Path()):
    return sorted((folder / "factors.txt").read_text().splitlines()) if (folder / "factors.txt").exists() else []


def assert_each_factor_once(low, high, bits, folder=Path()):
    """Assert that the results cover each exponent's levels up to `bits` once, and that they and factors.txt have each
    factor once."""
    found, exponents = results(folder / "results.txt"), primes(low, high)
    levels = [(r["exponent"], n) for r in found if r["rangecomplete"] for n in range(r["bitlo"], r["bithi"])]
    assert sorted(levels) == [(p, n) for p in exponents for n in range(1, bits)]
    expected = [(p, q) for p in exponents for q in brute_force(p, 1, bits)]
    assert sorted((r["exponent"], int(q)) for r in found for q in r.get("factors", ())) == expected
    assert factor_lines(folder) == sorted(f"M{p} has a factor: {q}" for p, q in expected)
