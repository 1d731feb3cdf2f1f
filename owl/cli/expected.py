"""Gives the working time that a task is expected to take on a card. This opens no device.

Such a time includes the rests of -throttle. `hours.on_the_clock` adds the pauses of -hours."""

from collections.abc import Iterable

from owl.gimps.assignments import Assignment
from owl.gpu.backend.options import MIN_EXPONENT
from owl.gpu.backend.speeds import Source, Speeds, Time
from owl.settings import Settings
from owl.tasks.effort import effort
from owl.tasks.events import Progress
from owl.tasks.kinds import Kinds
from owl.tasks.pm1.bounds import Pm1Options

USUAL_MEMORY = 7 * 2**30  # for P-1 on a card on which owl has not run yet


def expected_time(task: Assignment, card: str, settings: Settings) -> Time | None:
    """Return the time of a whole task, with any P-1 before it, on the card of this name, and where its speed is from.

    Returns None if the card has neither been measured at such work, nor has a shipped speed."""
    speeds = Speeds(card, settings.workers)
    return total(time_left(piece, None, speeds, settings) for piece in Kinds(settings).of(task).pieces(task))


def time_left(piece: Assignment, progress: Progress | None, speeds: Speeds, settings: Settings) -> Time | None:
    """Return the time that a piece still needs, or None if that is not known. A begun stage keeps its own pace."""
    options = Pm1Options(settings.b1, settings.b2, settings.b2_ratio, settings.stage2)
    memory = settings.max_alloc // settings.workers if settings.max_alloc else speeds.memory or USUAL_MEMORY
    later = effort(piece, options, memory, after=progress)
    squarings, k_values, times = later.squarings, later.k_values, list[Time | None]()
    if progress and progress.iteration_time:
        times.append(Time(progress.seconds_left, Source.MEASURED))
    elif progress and progress.total:  # some savefiles have no time
        whole, share = effort(piece, options, memory), max(0, 1 - progress.done / progress.total)
        squarings += share * (whole.squarings - squarings)
        k_values += share * (whole.k_values - k_values)
    if squarings and piece.exponent > MIN_EXPONENT:  # smaller ones take a moment on the CPU
        times.append(_times(squarings, speeds.squaring(piece.exponent), settings))
    if k_values:
        times.append(_times(k_values, speeds.k_value(), settings))
    return total(times)


def total(times: Iterable[Time | None]) -> Time | None:
    """Return the sum, or None if any part is not known. It counts as measured only if all parts are."""
    seconds, source = 0.0, Source.MEASURED
    for time in times:
        if time is None:
            return None
        seconds, source = seconds + time.seconds, source if time.source == Source.MEASURED else time.source
    return Time(seconds, source)


def _times(count: float, each: Time | None, settings: Settings) -> Time | None:
    return each and Time(count * each.seconds * 100 / settings.throttle, each.source)
