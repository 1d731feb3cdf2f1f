"""The hours of each day in which owl works, and what they mean for an ETA."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

_DAY = 24 * 60  # minutes
_EXACT_DAYS = 14  # further ahead, an ETA ignores changes of the clock
_TIME = r"([0-9]{1,2})(?:[:.]([0-5][0-9]))?"


@dataclass(frozen=True)
class Hours:
    """A span of local time, in minutes after the midnight before it. So `end` is above a day if it spans midnight."""

    start: int
    end: int

    @classmethod
    def parse(cls, text: str) -> "Hours":
        """Return the hours of a text such as 22:00-07:00 or 22-7. Raises ValueError with advice for the user."""
        found = re.fullmatch(f" *{_TIME} *- *{_TIME} *", text)
        times = [60 * int(found[group]) + int(found[group + 1] or 0) for group in (1, 3)] if found else []
        if not times or max(times) > _DAY:
            raise ValueError("give a start and an end on the 24-hour clock, such as 22:00-07:00")
        start, end = times[0] % _DAY, times[1]
        if start == end:
            raise ValueError("the start and the end must differ; all day is 00:00-24:00")
        return cls(start, end if end > start else end + _DAY)

    def __str__(self) -> str:
        return f"{self.first}-{_spelled(self.end if self.end <= _DAY else self.end - _DAY)}"

    @property
    def first(self) -> str:
        """The start, as in 22:00."""
        return _spelled(self.start)

    @property
    def per_day(self) -> float:
        """The length of the span, in hours."""
        return (self.end - self.start) / 60

    def include(self, moment: float) -> bool:
        """Return True if the local clock is within the hours at that time.time()."""
        local = time.localtime(moment)
        return (60 * local.tm_hour + local.tm_min - self.start) % _DAY < self.end - self.start

    def time_for(self, seconds: float, now: float) -> float:
        """Return the seconds from `now` until owl has worked for so many seconds."""
        daily = 3600 * self.per_day
        skipped_days = max(0.0, seconds // daily - _EXACT_DAYS)
        left = seconds - skipped_days * daily
        midnight = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        for day in range(-1, 2 * _EXACT_DAYS):
            start, end = ((midnight + timedelta(day, minutes=at)).timestamp() for at in (self.start, self.end))
            start = max(start, now)
            if start + left <= end:
                break
            left -= max(0.0, end - start)
        return start + left - now + skipped_days * 60 * _DAY


_in_force: Hours | None = None


@contextmanager
def in_force(hours: Hours | None) -> Iterator[None]:
    """Within the block, have `on_the_clock` allow for these hours, in every thread of this process."""
    global _in_force
    earlier, _in_force = _in_force, hours
    try:
        yield
    finally:
        _in_force = earlier


def on_the_clock(seconds: float) -> float:
    """Return the seconds from now until owl has worked for so many seconds, within the hours that are in force.

    A speed that a running task reports already includes the rests of -throttle. Divide any other estimate by the
    throttle's share first."""
    return _in_force.time_for(seconds, time.time()) if _in_force and seconds > 0 else seconds


def _spelled(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"
