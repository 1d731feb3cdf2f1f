"""P-1 factoring of M = 2^p - 1.

Each prime factor is f = 2kp + 1. P-1 finds it if k is a product of prime powers up to B1 (stage 1), times at most one
prime up to B2 (stage 2). Start reading at `run.py`."""

from owl.tasks.pm1.bounds import MAX_B1, MAX_B2, Pm1Options, check_limits
from owl.tasks.pm1.plans import Method
from owl.tasks.pm1.run import run_pm1
from owl.tasks.pm1.state import State, savefiles

__all__ = ["MAX_B1", "MAX_B2", "Method", "Pm1Options", "State", "check_limits", "run_pm1", "savefiles"]
