"""Formats the figures that appear in log lines, on the screen and in -status."""

from itertools import pairwise

from gmpy2 import mpz


def percent(done: int, total: int) -> str:
    """Return a percentage in seven columns. It is rounded down, so that it shows 100.00% only at the end."""
    return f"{10_000 * done // max(total, 1) / 100:6.2f}%"


def duration(seconds: float) -> str:
    """Return days, hours and minutes, as in `1d 03:54`."""
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    return f"{days}d {hours:02}:{minutes:02}"


def short_duration(seconds: float) -> str:
    """Return a time in its two largest units, as in `8s`, `4m 05s`, `3h 54m` or `1d 03h`, for a person to read."""
    whole = max(1, round(seconds))
    for (large, large_unit), (small, small_unit) in pairwise([(86400, "d"), (3600, "h"), (60, "m"), (1, "s")]):
        count, rest = divmod(whole, large)
        if count:
            return f"{count}{large_unit}" + (f" {rest // small:02}{small_unit}" if count < 100 else "")
    return f"{whole}s"


def rough_duration(seconds: float) -> str:
    """Return a time in a single unit, as in `4 min`. Above a few seconds, rounding changes it by under 15%."""
    if seconds < 210:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def error_suffix(errors: int) -> str:
    """Return the count of errors that ends a progress line, or "" if there were none."""
    return f" {errors} errors" if errors else ""


def memory_size(size: int) -> str:
    """Return a number of bytes in KiB or MiB, the unit of -maxAlloc."""
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"


def disk_size(size: int) -> str:
    """Return a number of bytes in decimal units, as in `1.8 GB`."""
    power = min(max((len(str(size)) - 1) // 3, 1), 4)
    return f"{size / 1000**power:,.1f} {'kMGT'[power - 1]}B"


def new_factors(factors: tuple[int, ...]) -> str:
    """Return `the factor 23`, `the factors 23, 89` or `no new factor`."""
    listed = ", ".join(mpz(factor).digits() for factor in factors)
    return f"the factor{'s' if factors[1:] else ''} {listed}" if factors else "no new factor"


def factor_count(found: int, expected: float) -> str:
    """Return a count such as `12 factors found, 10.7 expected`."""
    return f"{found:,} factor{'' if found == 1 else 's'} found, {expected:,.{2 if expected < 10 else 1}f} expected"


def skipped_as_known(exponent: int) -> str:
    return f"{exponent} is skipped, as -known lists a factor of it"
