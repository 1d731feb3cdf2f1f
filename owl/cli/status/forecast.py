"""Gives each piece of a folder's queue its expected time, by dealing the tasks out to the workers as owl would."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from owl.cli.expected import time_left, total
from owl.cli.status.tasks import Row, Task, WorkFile
from owl.display.lines import squaring_time
from owl.display.snapshot import Card, Snapshot
from owl.gimps.assignments import CertAssignment
from owl.gpu.backend.card_names import card_names
from owl.gpu.backend.speeds import Source, Speeds, Time
from owl.settings import Settings


@dataclass
class _Worker:
    speeds: Speeds
    busy: float = 0.0  # the seconds of work that it has been dealt
    is_certain: bool = True  # whether all of that work has a known time


def cards_of(settings: Settings, now: Snapshot, has_work: bool) -> list[Card]:
    """Return the card of each worker: as owl has them or last had them here, or else as OpenCL lists them."""
    if now.is_running and now.cards:
        return now.cards
    names = {card.device: card.name for card in now.cards}
    asked = [] if settings.devices == "all" else settings.devices
    if names and names.keys() >= set(asked):
        names = {number: names[number] for number in asked or names}
    else:
        names = card_names(settings) if has_work else {}
    return [Card(worker, *card) for worker, card in enumerate([*names.items()] * settings.workers)]


def forecast(
    files: Sequence[WorkFile], others: Sequence[Row], cards: Sequence[Card], settings: Settings
) -> Time | None:
    """Fill in the times of all rows. Return the working time until the folder's own queue ends, if that is known.

    A pool's tasks get a time but no end, as other owls take them too."""
    sharing = Counter(card.device for card in cards)
    workers: dict[int | None, _Worker] = {
        card.worker: _Worker(Speeds(card.name, sharing[card.device])) for card in cards
    } or {0: _Worker(Speeds(""))}
    own = [task for file in files if not file.is_of_pool for task in file.tasks]
    for row in [*others, *(row for task in own for row in task.rows)]:
        if (progress := row.entry.progress) and (worker := workers.get(row.entry.worker)):
            busy = settings.throttle / 100  # a running task's speed includes the rests
            worker.speeds.observe(row.entry.exponent, squaring_time(progress) * busy, progress.tf_speed / busy)

    for row in others:
        if (progress := row.entry.progress) and progress.iteration_time:
            row.left, row.ends = Time(progress.seconds_left, Source.MEASURED), progress.seconds_left
            if worker := workers.get(row.entry.worker):
                worker.busy += progress.seconds_left
    exponent_free: dict[int, float] = {}  # an exponent goes to one worker at a time
    for task in sorted(own, key=lambda task: _place(task, settings)):
        running = (workers.get(row.entry.worker) for row in task.rows if row.entry.worker is not None)
        worker = next(running, None) or min(workers.values(), key=lambda worker: worker.busy)
        exponent = task.assignment.exponent
        worker.busy = max(worker.busy, exponent_free.get(exponent, 0.0))
        for row in task.rows:
            row.left = _time_left(row, worker, settings)
            worker.busy += row.left.seconds if row.left else 0.0
            worker.is_certain &= row.left is not None
            row.ends = worker.busy if worker.is_certain else None
        exponent_free[exponent] = worker.busy
    for row in (row for file in files if file.is_of_pool for task in file.tasks for row in task.rows):
        row.left = _time_left(row, next(iter(workers.values())), settings)

    everything = total(row.left for task in own for row in task.rows)
    return everything and Time(max(worker.busy for worker in workers.values()), everything.source)


def _place(task: Task, settings: Settings) -> tuple[bool, bool, int]:
    """Return a key that sorts tasks into the order in which they run: running ones, then Certs, then the rest."""
    is_running = any(row.state == "running" for row in task.rows)
    exponent = task.assignment.exponent if settings.smallest_first else 0
    return not is_running, not isinstance(task.assignment, CertAssignment), exponent


def _time_left(row: Row, worker: _Worker, settings: Settings) -> Time | None:
    assert row.piece
    return time_left(row.piece, row.entry.progress, worker.speeds, settings)
