"""Tests and times the cards for -setup, and recommends a kind of work."""

from owl.cli.commands.devices import each_device
from owl.cli.expected import expected_time
from owl.gimps import worklines
from owl.gimps.primenet import WORK
from owl.gpu.backend import measuring
from owl.settings import Settings
from owl.stop import Stop

CPU_EXPONENT = 1300021  # a CPU would need many minutes at a real size
FIRST_TEST_DAYS, DOUBLE_CHECK_DAYS = 30, 60  # the longest that are recommended, as assignments expire
_LINES = {"pm1": "Pfactor=1,2,{},-1,78,1", "ll": "DoubleCheck={},99,1"}
_PRP_LINE = "PRP=1,2,{},-1,99,0"


def check_cards(settings: Settings, stop: Stop) -> list[str]:
    """Check and time each device, and return their names. Raises DeviceError if one gives a wrong answer."""
    names = []
    for factory in each_device(settings, stop):
        name, exponent = factory.device.name, WORK["double"].exponent if factory.device.is_gpu else CPU_EXPONENT
        print(f"Testing {name}, which may take a minute or two...", flush=True)
        microseconds = measuring.bench(factory, exponent)["us"]
        print(f"The self-test has passed. A squaring at {exponent} takes {microseconds:.0f} us.")
        if not factory.device.is_gpu:
            print("This is no GPU, and far too slow for real work. Is your card's OpenCL driver installed?")
        names.append(name)
    stop.raise_if_requested()
    return names


def days_of(work: str, cards: list[str], settings: Settings) -> float | None:
    """Return the days on the clock that a typical task takes on the slowest card, or None if that is not known."""
    task = worklines.parse(_LINES.get(work, _PRP_LINE).format(WORK[work].exponent))
    assert task
    times = [expected_time(task, card, settings) for card in cards]
    if not all(times):
        return None
    share = settings.hours.per_day / 24 if settings.hours else 1
    return max(time.seconds for time in times if time) / share / 86400


def recommended(days: dict[str, float | None], workers: int) -> str:
    """Return the most valuable work that ends in good time, or else the shortest."""
    for work, most in ("first", FIRST_TEST_DAYS), ("double", DOUBLE_CHECK_DAYS):
        if (needed := days[work]) is not None and needed <= most:
            return work
    return "pm1" if workers == 1 else "double"
