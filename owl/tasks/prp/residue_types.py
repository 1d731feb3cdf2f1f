"""Prime95's residue types: what a PRP test reports of x[k] = 3^(2^k) mod M, and which values mean a probable prime.

| Type | Residue                           | A probable prime has |
| 1    | 3^(M-1)       = x[p] / 9          | 1                    |
| 2    | 3^((M-1) / 2) = x[p-1] / 3        | 1 or -1              |
| 3    | 3^(M+1)       = x[p]              | 9                    |
| 4    | 3^((M+1) / 2) = x[p-1]            | 3 or -3              |
| 5    | that of type 1, for known factors | see below            |

Known factors with the product F leave the cofactor C = M / F. If C is prime, 3^(M-1) = 3^(F (C-1)) 3^(F-1) = 3^(F-1)
mod C, which is what type 5 tests. The other types need another computation for a cofactor: see `cofactor`."""

import math
from collections.abc import Callable, Sequence

from gmpy2 import mpz

from owl.arithmetic.exact import divide, reduce
from owl.gimps.assignments import PrpAssignment
from owl.tasks.prp.cofactor import exact_power_of_3


def squarings(assignment: PrpAssignment) -> int:
    """Return the k of the last x[k] that the test needs."""
    return assignment.exponent - 1 if assignment.residue_type in (2, 4) else assignment.exponent


def evaluate(assignment: PrpAssignment, last: mpz, check_stop: Callable[[], None]) -> tuple[mpz, bool]:
    """Return the residue to report, given the last x[k], and True if the number tested is a probable prime."""
    p = assignment.exponent
    match assignment.residue_type:
        case 2:
            return divide(last, 3, p), last in (3, reduce(-3, p))
        case 3:
            return last, last == reduce(9, p)
        case 4:
            return last, last in (3, reduce(-3, p))
    residue = divide(last, 9, p)
    return residue, is_probable_prime(residue, p, assignment.factors, check_stop)


def is_probable_prime(residue: mpz, exponent: int, factors: Sequence[int], check_stop: Callable[[], None]) -> bool:
    """Return True if residue = 3^(M-1) mod M shows the cofactor, or with no factors M, to be a probable prime."""
    product = math.prod(factors)
    difference = residue - exact_power_of_3(product - 1, exponent, check_stop)
    return bool(reduce(difference * product, exponent) == 0)  # C divides n if M divides n F
