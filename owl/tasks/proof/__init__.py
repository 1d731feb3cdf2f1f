"""Pietrzak's proof that x[p] = 3^(2^p) mod M. Verifying it takes only a small share of the test's squarings."""
