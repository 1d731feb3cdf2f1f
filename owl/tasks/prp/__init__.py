"""The probable-prime test, of a Mersenne number or of its cofactor."""
