"""How long a squaring takes."""

from collections.abc import Callable


def estimate_iteration_time(
    seconds_for: Callable[[int], float], enough_seconds: float, most_times: int = 2**30
) -> float:
    """By ever longer runs, of which the last counts. The first has two squarings, so that the carry between runs."""
    times = 2
    while (seconds := seconds_for(times)) < enough_seconds and times < most_times:
        times = min(10 * times, most_times)
    return seconds / times
