"""Keeps the speeds that a worker's tasks report, from which later tasks get their expected times."""

import math
import time

from owl.gpu.backend.engines import Engines
from owl.gpu.backend.options import MIN_EXPONENT
from owl.gpu.backend.speeds import Measurements
from owl.tasks.events import Checked, Event, Progress
from owl.throttle import THROTTLE

KEEP_SECONDS = 5.0  # between writes
WARM_UP_SECONDS = 3.0  # the first pieces of a bit level are too short to time


class Speedometer:
    """Listens to the events of one task. A throttled device's speeds are not kept, as its clocks rise and fall."""

    def __init__(self, engines: Engines, exponent: int) -> None:
        self._engines, self._exponent = engines, exponent
        self._stage, self._due = "", -math.inf
        self._rested = THROTTLE.rested

    def note(self, event: Event) -> None:
        now = time.monotonic()
        match event:
            case Progress(stage=stage) if stage != self._stage:
                self._stage, self._due = stage, now + WARM_UP_SECONDS * bool(event.tf_speed)
            case Progress(tf_speed=speed) if speed and now >= self._due:
                self._keep(Measurements(tf_speed=speed), now)
            case Checked(iteration_time=seconds) if self._exponent > MIN_EXPONENT and now >= self._due:
                self._keep(Measurements({self._exponent: seconds}), now)

    def _keep(self, measurements: Measurements, now: float) -> None:
        if THROTTLE.rested == self._rested:
            self._engines.keep_speed(measurements)
        self._due = now + KEEP_SECONDS
