"""The known Mersenne primes, and what a result that says "prime" means beside them."""

from enum import Enum
from typing import Any

KNOWN = (
    *(2, 3, 5, 7, 13, 17, 19, 31, 61, 89, 107, 127, 521, 607, 1279, 2203, 2281, 3217, 4253, 4423, 9689, 9941, 11213),
    *(19937, 21701, 23209, 44497, 86243, 110503, 132049, 216091, 756839, 859433, 1257787, 1398269, 2976221, 3021377),
    *(6972593, 13466917, 20996011, 24036583, 25964951, 30402457, 32582657, 37156667, 42643801, 43112609, 57885161),
    *(74207281, 77232917, 82589933, 136279841),
)


class Prime(Enum):
    """What a result has found to be prime. The values are its words in a list of results."""

    NEW = "NEW PRIME"
    KNOWN = "known prime"
    COFACTOR = "cofactor is a probable prime"


def prime_in(result: dict[str, Any]) -> Prime | None:
    """Return what the result has found to be prime, or None. It may be any program's."""
    if result.get("status") != "P":
        return None
    if result.get("known-factors"):
        return Prime.COFACTOR
    exponent = exponent_in(result)
    return None if exponent is None else Prime.KNOWN if exponent in KNOWN else Prime.NEW


def exponent_in(result: dict[str, Any]) -> int | None:
    """Return the result's exponent, which some programs put in quotes, or None if it has none."""
    text = str(result.get("exponent"))
    return int(text) if text.isdecimal() and len(text) < 20 else None


def is_new(result: dict[str, Any]) -> bool:
    """Return True if the result says that a Mersenne number is prime which is not known to be."""
    return prime_in(result) is Prime.NEW


def headline(result: dict[str, Any]) -> str | None:
    """Return a sentence on the prime that the result has found, or None if it has found none."""
    exponent = exponent_in(result)
    match prime_in(result):
        case Prime.NEW:
            verdict = "prime" if result.get("worktype") == "LL" else "a probable prime"
            return f"NEW MERSENNE PRIME: 2^{exponent} - 1 is {verdict}"
        case Prime.KNOWN:
            return f"2^{exponent} - 1 is a known Mersenne prime: number {KNOWN.index(exponent) + 1} of {len(KNOWN)}"
        case Prime.COFACTOR:
            return f"The cofactor of 2^{exponent} - 1 is a probable prime. It is not a Mersenne prime"
    return None
