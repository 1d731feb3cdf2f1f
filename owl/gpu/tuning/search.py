"""Searches for the fastest plan, one family of changes at a time. It knows nothing of devices."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Generic, TypeVar

from owl.errors import DeviceError
from owl.gpu.tuning.timing import Timing

LEAST_GAIN = 0.005  # timings of one build differ by this much from one engine to the next
FIRST_TRIES = 2  # the changes tried of each family, before any family is tried in full
BUILD_SECONDS = 8.0  # allowed for a build while none has been seen to take longer
MARGIN = 1.5
LOOK_AHEAD = 6  # the plans that are built while an earlier one is timed

Plan = TypeVar("Plan")  # of the transform or of trial factoring


@dataclass(frozen=True)
class Trial(Generic[Plan]):
    plan: Plan
    outcome: Timing | DeviceError
    is_best: bool = False  # so far


def search(
    start: Plan,
    families: Sequence[Callable[[Plan], Iterable[Plan]]],
    measure: Callable[[Plan], Timing],
    as_built: Callable[[Plan], object] = lambda plan: plan,
    prepare: Callable[[Iterable[Plan]], None] = lambda plans: None,
) -> Iterator[Trial[Plan]]:
    """Yield each trial, that of `start` first, until no single change gains anything. Nothing is measured before it
    is asked for. A plan for which `measure` raises DeviceError is rejected, unless it is `start`.
    Of plans that are equal `as_built`, only one is tried. Before each trial, `prepare` gets the plans that come next
    unless that trial wins."""

    def changes(family: Callable[[Plan], Iterable[Plan]], tries: int | None) -> list[Plan]:
        return list(islice((plan for plan in family(best) if as_built(plan) != as_built(best)), tries))

    def look_ahead(plans: Iterable[Plan], place: int, tries: int | None) -> None:
        """Prepare the first untried of `plans`, of the families from `place` on, and of the next round."""
        later = (*((family, tries) for family in families[place:]), *((family, None) for family in families))
        upcoming = chain(plans, (plan for each in later for plan in changes(*each)))
        prepare(islice((plan for plan in upcoming if as_built(plan) not in tried), LOOK_AHEAD))

    best, tried = start, {as_built(start)}
    look_ahead([], 0, FIRST_TRIES)
    to_beat = measure(start)
    yield Trial(best, to_beat, is_best=True)
    for tries in chain([FIRST_TRIES], repeat(None)):
        before = best
        for place, family in enumerate(families):
            for plan in (plans := changes(family, tries)):
                if as_built(plan) in tried:
                    continue
                tried.add(as_built(plan))
                look_ahead(plans, place + 1, tries)
                try:
                    timing = measure(plan)
                    if _beats(timing, to_beat):  # perhaps only because something else was using the device then
                        to_beat = min(to_beat, measure(best), key=lambda timing: timing.seconds)
                except DeviceError as error:
                    yield Trial(plan, error)
                    continue
                if _beats(timing, to_beat):
                    best, to_beat = plan, timing
                yield Trial(plan, timing, is_best=best is plan)
        if tries is None and best is before:
            return


def _beats(timing: Timing, other: Timing) -> bool:
    return 1 - timing.seconds / other.seconds > max(LEAST_GAIN, timing.spread + other.spread)


def within(
    seconds: float, trials: Iterator[Trial[Plan]], build_seconds: float, clock: Callable[[], float]
) -> Iterator[Trial[Plan]]:
    """Yield trials until the next might not end within the time. The first needs no build, but any other may,
    and may time the best plan again."""
    last = clock()
    deadline, costs = last + seconds, []
    for trial in trials:
        yield trial
        now = clock()
        costs.append(now - last)
        last = now
        if now + max(2 * costs[0] + max(BUILD_SECONDS, MARGIN * build_seconds), MARGIN * max(costs)) > deadline:
            return
