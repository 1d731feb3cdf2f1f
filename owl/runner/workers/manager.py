"""The workers of a run: one in this process, or a process for each of several."""

import threading
from collections.abc import Callable
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Protocol

from owl.display import Board
from owl.errors import DeviceHangError
from owl.gpu.backend.engines import device_numbers
from owl.runner.workers.messages import Advanced, Logged, Message, Reply, Request
from owl.runner.workers.process import WorkerProcess
from owl.runner.workers.worker import Worker
from owl.settings import Settings
from owl.stop import Stop


class Member(Protocol):
    def order(self, order: Request) -> None: ...


class Workers:
    def __init__(self, settings: Settings, board: Board, stop: Stop) -> None:
        self._board = board
        self._stop = stop
        self._news: SimpleQueue[Reply] = SimpleQueue()
        self._members: list[Member] = []
        # The devices take turns, so that with two of each, workers 0 and 1 are on different ones.
        self._settings = [replace(settings, devices=(number,)) for number in device_numbers(settings)] or [settings]
        self._settings *= settings.workers
        if settings.tasks or settings.iters is not None:  # there is one task only
            self._settings = [replace(self._settings[0], workers=1)]

    def __len__(self) -> int:
        return len(self._settings)

    def name(self, worker: int) -> str:
        device = self._settings[worker].device
        return f"worker {worker}" + ("" if device is None else f" (device {device})")

    def work(self, lead: Callable[[], None]) -> None:
        """The workers are there for as long as `lead` runs."""
        if len(self) == 1:
            self._work_here(lead)
        else:
            self._work_apart(lead)

    def order(self, worker: int, order: Request) -> None:
        self._members[worker].order(order)

    def dismiss(self, worker: int) -> None:
        """It writes to no file after this."""
        if isinstance(member := self._members[worker], WorkerProcess):
            member.kill()

    def news(self, patience: float) -> Reply | None:
        try:
            return self._news.get(timeout=patience)
        except Empty:
            return None

    def _deliver(self, message: Message) -> None:
        """Progress goes straight to the board, as the runner may be waiting for a lock."""
        if isinstance(message, Advanced):
            self._board.advance(message.job, message.progress)
        elif not isinstance(message, Logged):
            self._news.put(message)

    def _work_here(self, lead: Callable[[], None]) -> None:
        """The worker has the main thread, in which signals arrive."""
        worker = Worker(self._settings[0], self._stop, self._deliver)
        worker.open_device()
        self._members = [worker]
        failures = []

        def lead_then_end() -> None:
            try:
                lead()
            except BaseException as failure:
                failures.append(failure)
                self._stop.requested = True
            worker.order(None)

        leader = threading.Thread(target=lead_then_end, daemon=True)
        leader.start()
        worker.serve()
        leader.join()
        if failures:
            raise failures[0]

    def _work_apart(self, lead: Callable[[], None]) -> None:
        processes: list[WorkerProcess] = []
        try:
            processes += (WorkerProcess(number, own, self._deliver) for number, own in enumerate(self._settings))
            self._members = [*processes]
            lead()
        finally:
            for process in processes:
                process.order(None)
            for number, process in enumerate(processes):
                if not process.has_ended():
                    process.kill()
                if not process.has_ended():
                    raise DeviceHangError(f"{self.name(number)} is stuck in its driver")
