"""Estimates how long a squaring takes."""

from collections.abc import Callable

from owl.throttle import uninterrupted


@uninterrupted()
def estimate_iteration_time(
    seconds_for: Callable[[int], float], enough_seconds: float, max_times: int = 2**30
) -> float:
    """Return the seconds for one squaring, where `seconds_for(n)` times n of them.

    It times longer and longer runs, until one takes `enough_seconds` or has `max_times` squarings. The first run has
    two, so that it includes the carry between squarings."""
    times = 2
    while (seconds := seconds_for(times)) < enough_seconds and times < max_times:
        times = min(10 * times, max_times)
    return seconds / times
