"""Keeps the speeds that a worker's tasks report, from which later tasks get their expected times."""

import math
import time

from owl.gpu.backend.engines import Engines
from owl.gpu.backend.options import MIN_EXPONENT
from owl.gpu.backend.speeds import Measurements
from owl.tasks.events import Checked, Event, Progress

KEEP_SECONDS = 5.0  # between writes
WARM_UP_SECONDS = 3.0  # the first pieces of a bit level are too short to time


class Speedometer:
    """Listens to the events of one task. `busy` is the share of the time in which the device works."""

    def __init__(self, engines: Engines, exponent: int, busy: float = 1.0) -> None:
        self._engines, self._exponent, self._busy = engines, exponent, busy
        self._stage, self._due = "", -math.inf

    def note(self, event: Event) -> None:
        now = time.monotonic()
        match event:
            case Progress(stage=stage) if stage != self._stage:
                self._stage, self._due = stage, now + WARM_UP_SECONDS * bool(event.tf_speed)
            case Progress(tf_speed=speed) if speed and now >= self._due:
                self._keep(Measurements(tf_speed=speed / self._busy), now)
            case Checked(iteration_time=seconds) if self._exponent > MIN_EXPONENT and now >= self._due:
                self._keep(Measurements({self._exponent: seconds * self._busy}), now)

    def _keep(self, measurements: Measurements, now: float) -> None:
        self._engines.keep_speed(measurements)
        self._due = now + KEEP_SECONDS
