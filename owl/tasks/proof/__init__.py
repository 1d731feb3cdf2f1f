"""Pietrzak's proof that x[p] = 3^(2^p) mod M, which a small share of the squarings verifies."""
