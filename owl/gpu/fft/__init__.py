"""Products mod 2^p - 1 by a weighted transform in two passes."""
