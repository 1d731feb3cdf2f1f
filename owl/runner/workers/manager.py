"""Starts the workers of a run, and passes messages to and from them.

Each worker is a process, which can be ended and replaced: to free its card for a pause, or after a reset of the driver.
Only a task that needs no device, and is all that the run does, stays in this process."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Self

from owl.display import Board
from owl.errors import DeviceHangError
from owl.gpu.backend.engines import device_numbers
from owl.gpu.backend.known_device import KnownDevice
from owl.gpu.backend.options import MIN_EXPONENT
from owl.runner.hooks import Hooks
from owl.runner.workers.messages import (
    Happened,
    HeldUp,
    Logged,
    Lost,
    Message,
    Opened,
    Reply,
    Request,
    SetShare,
    Setup,
    Start,
)
from owl.runner.workers.process import WorkerProcess, may_fork
from owl.runner.workers.worker import Worker
from owl.settings import Settings
from owl.stop import Stop
from owl.tasks.events import Progress

SHARE_SECONDS = 0.5  # between two looks at the share of the time that each device may be busy
_OPENING_POLL_SECONDS = 0.002
_MAX_PROGRESS_GAP = 60.0  # a longer time between two reports of progress does not count as work
_HELD_UP_SECONDS = 600.0  # the time that a worker has to show progress after such a wait


def needs_process(settings: Settings) -> bool:
    """Return False if the run is one task that is too small for a device."""
    exponent = settings.prp or settings.ll or settings.pm1
    return not (isinstance(exponent, int) and exponent <= MIN_EXPONENT)


@dataclass
class _Place:
    """What lasts of a worker from one of its processes to the next."""

    settings: Settings
    running: Worker | WorkerProcess | None = None
    device: KnownDevice | None = None  # once it has opened one
    share: float = 1.0  # as last sent
    working_time: float = 0.0
    last_progress: float = -math.inf
    last_held_up: float = -math.inf


class Workers:
    """Enter it before the folder is locked and before any thread starts, so that a single worker can be forked."""

    def __init__(self, settings: Settings, board: Board, hooks: Hooks, stop: Stop) -> None:
        self._board, self._hooks, self._stop = board, hooks, stop
        self._replies: SimpleQueue[Reply] = SimpleQueue()
        # The devices take turns, so that with two workers on each, workers 0 and 1 are on different ones.
        each = [replace(settings, devices=(number,)) for number in device_numbers(settings)] or [settings]
        each *= settings.workers
        if (settings.tasks and not settings.exponent_range) or settings.iters is not None:  # one worker's task
            each = [replace(each[0], workers=1)]
        self._places = [*map(_Place, each)]
        self._has_processes = len(self) > 1 or needs_process(settings)
        self._processes: list[WorkerProcess] = []  # all that may still be alive
        self._forked: WorkerProcess | None = None  # until it gets its settings

    def __enter__(self) -> Self:
        if self._has_processes and len(self) == 1 and may_fork():
            self._forked = self._new_process(0, is_forked=True)
        return self

    def __exit__(self, *failure: object) -> None:
        if self._forked:
            self._forked.kill()

    def __len__(self) -> int:
        return len(self._places)

    def name(self, worker: int) -> str:
        device = self._places[worker].settings.device
        return f"worker {worker}" + ("" if device is None else f" (device {device})")

    def work(self, dispatch: Callable[[], None]) -> None:
        """Start the workers, call `dispatch`, and end them when it returns."""
        closing = threading.Event()
        threading.Thread(target=self._send_shares, args=(closing,), daemon=True).start()
        try:
            (self._work_in_processes if self._has_processes else self._work_in_this_process)(dispatch)
        finally:
            closing.set()

    def send(self, worker: int, request: Request) -> None:
        """Pass on a request. If the worker has no process, Start gives it one, and any other request is dropped."""
        place = self._places[worker]
        if place.running is None and isinstance(request, Start):
            self._set_up(worker)
        if running := place.running:
            running.request(request)

    def kill(self, worker: int) -> None:
        """End the worker's process, if it has one, so that it writes no more files and leaves its device."""
        if isinstance(process := self._places[worker].running, WorkerProcess):
            self._places[worker].running = None
            process.kill()

    def is_running(self, worker: int) -> bool:
        return self._places[worker].running is not None

    def have_left_devices(self) -> bool:
        """Return True if no worker's process is alive."""
        return all(process.has_ended for process in self._processes)

    def can_restart(self, worker: int) -> bool:
        """Return True if the worker has had a device, which may work for a new process. -iters would count anew."""
        place = self._places[worker]
        return self._has_processes and place.device is not None and place.settings.iters is None

    def take_working_time(self, worker: int) -> float:
        """Return the seconds for which the worker has made progress since the last call."""
        place = self._places[worker]
        seconds, place.working_time = place.working_time, 0.0
        return seconds

    def is_held_up(self, worker: int) -> bool:
        """Return True if the worker has lately been waiting for something other than its device, such as a disk."""
        return time.monotonic() - self._places[worker].last_held_up < _HELD_UP_SECONDS

    def next_reply(self, timeout: float) -> Reply | None:
        try:
            return self._replies.get(timeout=timeout)
        except Empty:
            return None

    def _receive(self, worker: int, message: Message) -> None:
        """Queue a reply. Events bypass the dispatcher, which may be waiting for a lock."""
        place, now = self._places[worker], time.monotonic()
        if isinstance(message, Happened):
            if isinstance(message.event, Progress):
                place.working_time += min(now - place.last_progress, _MAX_PROGRESS_GAP)
                place.last_progress = now
                self._board.advance(message.job, message.event)
            self._hooks.notify(message.exponent, message.event)
        elif isinstance(message, Opened):
            place.device = message.device
        elif isinstance(message, HeldUp):
            place.last_held_up = now
        elif not isinstance(message, Logged):
            self._replies.put(message)

    def _send_shares(self, closing: threading.Event) -> None:
        """Tell each worker when its share changes. This too must not wait for the dispatcher."""
        while not closing.wait(SHARE_SECONDS):
            for worker, place in enumerate(self._places):
                if self._hooks.busy_share(place.settings.device) != place.share:
                    self._send_share(worker)

    def _send_share(self, worker: int) -> None:
        place = self._places[worker]
        place.share = self._hooks.busy_share(place.settings.device)
        self.send(worker, SetShare(place.share))

    def _work_in_this_process(self, dispatch: Callable[[], None]) -> None:
        """Run the worker on the main thread, where signals arrive, and `dispatch` on another."""
        self._places[0].running = worker = Worker(self._places[0].settings, self._stop, partial(self._receive, 0))
        worker.open_device()
        self._send_share(0)
        failures = []

        def dispatch_then_end() -> None:
            try:
                dispatch()
            except BaseException as failure:
                failures.append(failure)
                self._stop.requested = True
            worker.request(None)

        dispatcher = threading.Thread(target=dispatch_then_end, daemon=True)
        dispatcher.start()
        worker.serve()
        dispatcher.join()
        if failures:
            raise failures[0]

    def _work_in_processes(self, dispatch: Callable[[], None]) -> None:
        try:
            for worker in range(len(self)):
                self._set_up(worker)
            if len(self) == 1:
                self._wait_for_named_device()
            dispatch()
        finally:
            for process in self._processes:
                process.request(None)
            for process in self._processes:
                if not process.wait():
                    process.kill()
                if not process.wait():
                    raise DeviceHangError(f"{self.name(process.number)} is stuck in its driver")

    def _wait_for_named_device(self) -> None:
        """Raise the worker's error if it cannot open the device that -device names, before any task is begun."""
        place = self._places[0]
        while place.settings.device is not None and place.device is None:
            self._stop.raise_if_requested()
            if isinstance(reply := self.next_reply(_OPENING_POLL_SECONDS), Lost):
                raise reply.error

    def _set_up(self, worker: int) -> None:
        """Give the worker the forked process or a new one, and send that its settings."""
        place = self._places[worker]
        process, self._forked = self._forked or self._new_process(worker), None
        process.request(Setup(place.settings, place.device))
        place.running = process
        self._send_share(worker)

    def _new_process(self, worker: int, is_forked: bool = False) -> WorkerProcess:
        process = WorkerProcess(worker, partial(self._receive, worker), is_alone=len(self) == 1, is_forked=is_forked)
        self._processes = [*(other for other in self._processes if not other.has_ended), process]
        return process
