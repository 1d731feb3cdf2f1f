"""-primenet: runs the user's AutoPrimeNet beside the queue, and watches that it sends what owl has found.

owl itself never talks to PrimeNet. The two programs share only files."""

from contextlib import ExitStack
from pathlib import Path

from owl.gpu.backend.engines import device_numbers
from owl.runner.hooks import Hook, Hooks
from owl.runner.primenet.alerts import Alerts
from owl.runner.primenet.supervisor import Supervisor
from owl.runner.primenet.warning import AutoPrimeNetWarning
from owl.runner.primenet.watch import Watch
from owl.settings import Settings
from owl.tasks.events import Event


def hook(settings: Settings) -> Hook:
    """Return the hook for these settings. A run of one task needs no AutoPrimeNet."""
    if not settings.primenet:
        return AutoPrimeNetWarning(settings)
    return Hook() if settings.tasks or settings.iters is not None else PrimeNet(settings, settings.primenet)


def count_workers(settings: Settings) -> int:
    return max(len(device_numbers(settings)), 1) * settings.workers


class PrimeNet(Hook):
    def __init__(self, settings: Settings, program: Path) -> None:
        alerts = Alerts()
        supervisor = Supervisor(settings, program, count_workers(settings), alerts)
        self._parts = Hooks([supervisor, Watch(supervisor, settings.user, alerts)])
        self._running = ExitStack()

    def start(self) -> None:
        self._running.enter_context(self._parts)

    def on_event(self, exponent: int, event: Event) -> None:
        self._parts.notify(exponent, event)

    def delays_exit(self) -> bool:
        return self._parts.delays_exit()

    def stop(self) -> None:
        self._running.close()
