"""owl tests Mersenne numbers 2^p - 1 on GPUs."""

__version__ = "0.2.0"
