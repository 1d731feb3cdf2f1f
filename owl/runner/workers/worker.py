"""One worker: it runs a job at a time, and tells how each goes."""

import logging
import math
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from queue import Empty, SimpleQueue

from owl import display
from owl.gimps.results import Pm1Result, TfResult
from owl.gpu.backend.engines import Engines
from owl.runner.workers.messages import Advanced, Cancel, Ended, Freed, GoOn, LevelDone, Message, Request, Start
from owl.runner.workers.run import run
from owl.settings import Settings
from owl.stop import Stop, Stopped
from owl.tasks import events

_PROGRESS_SECONDS = 0.2
_POLL_SECONDS = 0.5  # Windows delivers no signal during a wait

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, stop: Stop, tell: Callable[[Message], None]) -> None:
        self._settings = settings
        self._engines = Engines(settings, stop)
        self._stop = stop
        self._tell = tell
        self._orders: SimpleQueue[Start | GoOn | None] = SimpleQueue()
        self._stops: dict[int, Stop] = {}
        self._gcds: set[Future[Pm1Result]] = set()

    def open_device(self) -> None:
        """If one is named, so that a wrong number shows at once."""
        if self._settings.device is not None:
            self._engines.open()

    def order(self, order: Request) -> None:
        """From any thread."""
        if isinstance(order, Cancel):
            self._stops.get(order.job, Stop()).requested = True
            return
        if isinstance(order, Start):
            self._stops[order.job] = Stop(self._stop)
        self._orders.put(order)

    def serve(self) -> None:
        while isinstance(start := self._next_order(), Start):
            try:
                with display.into(start.log):
                    self._do(start)
            except Exception as error:
                self._tell(Ended(start.job, error))
            del self._stops[start.job]

    def _do(self, start: Start) -> None:
        self._stop.raise_if_requested()
        report, stop = self._reporter(start), self._stops[start.job]
        outcome = run(start.assignment, start.optional, self._settings, self._engines, report, stop)
        if isinstance(outcome, Future):
            self._await(start.job, outcome)
        elif isinstance(outcome, Generator):
            self._hand_in(start.job, outcome)
        else:
            self._tell(Ended(start.job, outcome))

    def _await(self, job: int, future: Future[Pm1Result]) -> None:
        def tell_outcome(done: Future[Pm1Result]) -> None:
            error = done.exception()
            self._tell(Ended(job, error if isinstance(error, Exception) else done.result()))

        # One task's GCD goes on beside the next task. Any more would pile up behind a device that outruns the host.
        self._gcds = {gcd for gcd in (*self._gcds, future) if not gcd.done()}
        while len(self._gcds) > 1 and not self._stop.requested:
            self._gcds = wait(self._gcds, _POLL_SECONDS, FIRST_COMPLETED).not_done
        if not future.done():
            self._tell(Freed(job))
        future.add_done_callback(tell_outcome)

    def _hand_in(self, job: int, levels: Generator[TfResult, None, None]) -> None:
        with closing(levels):
            for result in levels:
                self._tell(LevelDone(job, result))
                if (answer := self._next_order()) is None:
                    self._orders.put(None)
                    raise Stopped
                if answer != GoOn(wanted=True):
                    break
        self._tell(Ended(job, None))

    def _next_order(self) -> Start | GoOn | None:
        while True:
            try:
                return self._orders.get(timeout=_POLL_SECONDS)
            except Empty:
                continue

    def _reporter(self, start: Start) -> events.Report:
        exponent, told, stage = start.assignment.exponent, -math.inf, ""

        def report(event: events.Event) -> None:
            nonlocal told, stage
            if event == events.STOPPING and not self._stop.requested:
                return  # the runner has said why this one job ends
            if not isinstance(event, events.Progress):
                with display.into(start.log):  # as a task's own threads report too
                    log.info(f"{exponent} {display.describe(event)}")
            elif event.stage != stage or time.monotonic() - told >= _PROGRESS_SECONDS:
                told, stage = time.monotonic(), event.stage
                self._tell(Advanced(start.job, event))

        return report
