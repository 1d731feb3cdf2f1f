"""The iterations whose residues a proof is built from. The next lower power uses every second one of them."""

import math

MAX_POWER = 13
DEFAULT_FROM = 1_000_000  # the smallest exponent that gets a proof by default
LEAST_USUAL_POWER = 5  # Prime95 makes none lower
QUICK_SQUARINGS = 1_000_000  # a lower power is still worth having if it is verified in this many
_POWER_10_FROM = 106_500_000


def spans(squarings: int, power: int) -> list[int]:
    """Return the number of squarings that the claim covers at each level of the proof. Each level halves it."""
    return [-(-squarings >> level) for level in range(power + 1)]


def points(exponent: int, power: int) -> list[int]:
    """Return the 2^power - 1 iterations whose residues the proof needs, in order. Each is a sum of later spans."""
    sums = [0]
    for span in spans(exponent, power)[1:]:
        sums += [k + span for k in sums]
    return sorted(sums[1:])


def in_building_order(exponent: int, power: int) -> list[int]:
    """Return the points in the order in which a proof is built from them: those that each power adds to the last."""
    return [k for level in range(power) for k in points(exponent, level + 1)[::2]]


def highest_power(exponent: int) -> int:
    """Return the highest power whose points are distinct and below the exponent."""
    return max(power for power, span in enumerate(spans(exponent, MAX_POWER)) if span > power)


def default_power(exponent: int) -> int:
    """Return the power to use if -proof is not given.

    Building costs 2^power powerings and verifying p / 2^power squarings, so 2^power grows as the square root of p."""
    return 0 if exponent < DEFAULT_FROM else 10 + math.floor(math.log(exponent / _POWER_10_FROM, 4))


def worthwhile(exponent: int, power: int) -> int:
    """Return `power` if a proof that was lowered to it is still worth making, or else 0.

    A proof is verified twice, here and as a Cert, so at power 1 it costs as much as the second test that it saves."""
    return power if power >= LEAST_USUAL_POWER or exponent >> power <= QUICK_SQUARINGS else 0
