"""Keeps each card at or below -maxTemp, by lowering the share of the time that it is busy."""

import logging
import math
import time
from dataclasses import dataclass

from owl.errors import OwlError
from owl.gpu.backend.engines import device_numbers
from owl.gpu.backend.sensors import Sensor, SensorError, find_sensor
from owl.runner.hooks import PollingHook
from owl.settings import Settings

LEAST_SHARE = 0.05
# The gains of a proportional-integral controller. Each degree above the limit takes _AT_ONCE off the share, and
# _EACH_POLL more for as long as it lasts. A chip follows its load within seconds, and its cooler within a minute.
_AT_ONCE, _EACH_POLL = 0.025, 0.003
_QUIET_SECONDS = 3600.0  # between two lines on a card's heat

log = logging.getLogger(__name__)


@dataclass
class _Card:
    sensor: Sensor
    share: float
    steady_share: float  # the controller's integral: the share that would hold the card just at the limit
    logged: float = -math.inf
    is_unreadable: bool = False


class HeatLimit(PollingHook):
    poll_seconds = 1.0

    def __init__(self, settings: Settings) -> None:
        self._settings, self._limit, self._most = settings, settings.max_temp or 0, settings.throttle / 100
        self._cards: dict[int | None, _Card] = {}
        self._is_paused = False

    def start(self) -> None:
        """Find each card's sensor. Raises OwlError if one has none."""
        if not self._limit:
            return
        for number in device_numbers(self._settings) or [None]:
            try:
                sensor = find_sensor(number)
                log.info(f"{sensor.card} is at {sensor.read():.0f} C, and eases off above {self._limit} C")
            except SensorError as error:
                raise OwlError(f"-maxTemp: {error}; use -throttle instead") from error
            self._cards[number] = _Card(sensor, self._most, self._most)
        super().start()

    def stop(self) -> None:
        if self._limit:
            super().stop()

    def on_pause(self, reason: str | None) -> None:
        self._is_paused = reason is not None

    def busy_share(self, device: int | None) -> float:
        return self._cards[device].share if device in self._cards else 1.0

    def poll(self) -> None:
        for card in () if self._is_paused else self._cards.values():  # a reading would keep a laptop's card awake
            try:
                self._adjust(card, card.sensor.read())
                card.is_unreadable = False
            except SensorError as error:
                if not card.is_unreadable:
                    log.warning(f"-maxTemp: {error}; it stays {card.share:.0%} busy until its sensor answers again")
                card.is_unreadable = True

    def _adjust(self, card: _Card, degrees: float) -> None:
        excess = degrees - self._limit
        card.steady_share = self._bounded(card.steady_share - _EACH_POLL * excess)
        card.share = self._bounded(card.steady_share - _AT_ONCE * excess)
        if excess > 0 and time.monotonic() - card.logged >= _QUIET_SECONDS:
            card.logged = time.monotonic()
            log.info(f"{card.sensor.card} is at {degrees:.0f} C, and eases off to {card.share:.0%} busy")

    def _bounded(self, share: float) -> float:
        return min(max(share, LEAST_SHARE), self._most)
