"""Starts the workers of a run, and passes messages to and from them. One runs in this process, several in their own."""

import threading
from collections.abc import Callable
from dataclasses import replace
from queue import Empty, SimpleQueue

from owl.display import Board
from owl.errors import DeviceHangError
from owl.gpu.backend.engines import device_numbers
from owl.runner.hooks import Hooks
from owl.runner.workers.messages import Happened, Logged, Message, Reply, Request
from owl.runner.workers.process import WorkerProcess
from owl.runner.workers.worker import Worker
from owl.settings import Settings
from owl.stop import Stop
from owl.tasks.events import Progress


class Workers:
    def __init__(self, settings: Settings, board: Board, hooks: Hooks, stop: Stop) -> None:
        self._board, self._hooks, self._stop = board, hooks, stop
        self._replies: SimpleQueue[Reply] = SimpleQueue()
        self._workers: list[Worker | WorkerProcess] = []
        # The devices take turns, so that with two workers on each, workers 0 and 1 are on different ones.
        self._settings = [replace(settings, devices=(number,)) for number in device_numbers(settings)] or [settings]
        self._settings *= settings.workers
        if settings.tasks or settings.iters is not None:  # there is one task only
            self._settings = [replace(self._settings[0], workers=1)]

    def __len__(self) -> int:
        return len(self._settings)

    def name(self, worker: int) -> str:
        device = self._settings[worker].device
        return f"worker {worker}" + ("" if device is None else f" (device {device})")

    def work(self, dispatch: Callable[[], None]) -> None:
        """Start the workers, call `dispatch`, and end them when it returns."""
        if len(self) == 1:
            self._work_in_this_process(dispatch)
        else:
            self._work_in_processes(dispatch)

    def send(self, worker: int, request: Request) -> None:
        self._workers[worker].request(request)

    def kill(self, worker: int) -> None:
        """End the worker's process, if it has one, so that it writes no more files."""
        if isinstance(process := self._workers[worker], WorkerProcess):
            process.kill()

    def next_reply(self, timeout: float) -> Reply | None:
        try:
            return self._replies.get(timeout=timeout)
        except Empty:
            return None

    def _receive(self, message: Message) -> None:
        """Queue a reply. Events bypass the dispatcher, which may be waiting for a lock."""
        if isinstance(message, Happened):
            if isinstance(message.event, Progress):
                self._board.advance(message.job, message.event)
            self._hooks.notify(message.exponent, message.event)
        elif not isinstance(message, Logged):
            self._replies.put(message)

    def _work_in_this_process(self, dispatch: Callable[[], None]) -> None:
        """Run the worker on the main thread, where signals arrive, and `dispatch` on another."""
        worker = Worker(self._settings[0], self._stop, self._receive)
        worker.open_device()
        self._workers = [worker]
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
        processes: list[WorkerProcess] = []
        try:
            processes += (WorkerProcess(number, own, self._receive) for number, own in enumerate(self._settings))
            self._workers = [*processes]
            dispatch()
        finally:
            for process in processes:
                process.request(None)
            for number, process in enumerate(processes):
                if not process.wait():
                    process.kill()
                if not process.wait():
                    raise DeviceHangError(f"{self.name(number)} is stuck in its driver")
