"""Trial factoring of M = 2^p - 1. Each factor is q = 2kp + 1, and every k of a bit level is tested, class by class."""

from owl.tasks.tf.goals import ghz_days
from owl.tasks.tf.run import AfterFactor, TfOptions, run_tf, saved_progress

__all__ = ["AfterFactor", "TfOptions", "ghz_days", "run_tf", "saved_progress"]
