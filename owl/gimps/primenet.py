"""PrimeNet's kinds of work, and its limits on names."""

from dataclasses import dataclass

from owl.errors import OwlError

MAX_NAME = 20
LL_WITHOUT_SHIFT = 106  # the preference for LL double-checks, of a program that does not shift its residues
ANONYMOUS = "ANONYMOUS"


@dataclass(frozen=True)
class Work:
    preference: int  # PrimeNet's number for it
    description: str
    exponent: int  # a typical one, for estimates


# By their names in -work.
WORK = {
    "first": Work(150, "first tests, which can find a new prime", 148777061),
    "double": Work(155, "double-checks by PRP, with a proof", 89796247),
    "ll": Work(101, "double-checks by LL, which need no disk for proofs", 89796247),
    "record": Work(152, "first tests of numbers that would be the largest known prime", 148777061),
    "100m": Work(153, "first tests of numbers with 100 million digits", 332200007),
    "pm1": Work(4, "P-1 factoring, for one card only", 160000003),
}


def require_name(flag: str, name: str) -> None:
    """Raise OwlError unless PrimeNet and AutoPrimeNet take this as the name of a user or a computer."""
    if not 1 <= len(name) <= MAX_NAME:
        raise OwlError(f"{flag} {name[:100]!r}: PrimeNet takes from 1 to {MAX_NAME} characters")
    if "%" in name or not name.isprintable() or name != name.strip():  # prime.ini cannot hold these
        raise OwlError(f"{flag} {name!r}: AutoPrimeNet takes no %, no control character and no space at either end")
