"""One worker: it runs a job at a time on its device, and sends each step to the runner."""

import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Semaphore

from owl import display
from owl.errors import OutOfMemoryError
from owl.gpu.backend.engines import Engines
from owl.gpu.backend.known_device import KnownDevice
from owl.runner.workers.messages import (
    Cancel,
    Continue,
    Ended,
    Freed,
    Happened,
    HeldUp,
    Message,
    Opened,
    Request,
    SetShare,
    Start,
    Stepped,
)
from owl.runner.workers.speedometer import Speedometer
from owl.settings import Settings
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.kind import Background, Context, Done, NeedsDevice, Next
from owl.tasks.kinds import Kinds
from owl.throttle import THROTTLE

_PROGRESS_SECONDS = 0.2
# The device waits while more pieces than this are ending on the host. Each takes a core, and a GCD much memory.
MAX_BACKGROUND = min(3, max(1, (os.cpu_count() or 1) // 2))
_POLL_SECONDS = 0.1  # Windows delivers no signal during a wait


class _JobStop(Stop):
    """A job's flag, which also tells the runner when the job sleeps, as it does while the disk is full."""

    def __init__(self, within: Stop, send: Callable[[Message], None]) -> None:
        super().__init__(within)
        self._send = send

    def sleep(self, seconds: float) -> None:
        self._send(HeldUp())
        super().sleep(seconds)


@dataclass
class _Job:
    start: Start
    stop: Stop
    recorded: Semaphore = field(default_factory=lambda: Semaphore(0))  # released by each Continue
    background: Future[None] | None = None  # done once the job's background piece has been sent to the runner
    background_stage: str | None = None


class Worker:
    def __init__(
        self, settings: Settings, stop: Stop, send: Callable[[Message], None], device: KnownDevice | None = None
    ) -> None:
        """`device` is the one that the worker's last process had, which this one must take too."""
        self._settings, self._stop, self._send = settings, stop, send
        self._kinds = Kinds(settings)
        self._present_stop = THROTTLE.stop = Stop(stop)  # follows the job on the device, to end its tuning and rests
        self._engines = Engines(settings, self._present_stop, device, lambda known: send(Opened(known)))
        self._waiting: SimpleQueue[_Job | None] = SimpleQueue()
        self._jobs: dict[int, _Job] = {}
        self._background: set[Future[None]] = set()

    def open_device(self) -> None:
        """Open the device now if -device names one, so that a wrong number shows at once."""
        if self._settings.device is not None:
            self._engines.open()

    def request(self, request: Request) -> None:
        """Take a request from the runner. Any thread may call this."""
        match request:
            case Start(number):
                self._jobs[number] = _Job(request, _JobStop(self._stop, self._send))
                self._waiting.put(self._jobs[number])
            case Cancel(number) if job := self._jobs.get(number):
                job.stop.requested = True
            case Continue(number) if job := self._jobs.get(number):
                job.recorded.release()
            case SetShare(share):
                THROTTLE.share = share
            case None:
                self._waiting.put(None)

    def serve(self) -> None:
        """Run jobs until the runner says that there are no more."""
        while job := self._next_job():
            try:
                with display.into(job.start.log), self._watching_device():
                    self._run(job)
            except Exception as error:
                self._send(Ended(job.start.job, _error_of(job.background) or error))
            else:
                self._end(job)
            del self._jobs[job.start.job]

    @contextmanager
    def _watching_device(self) -> Iterator[None]:
        """Tell the runner afterwards what the block has shown of the device, and whether "no memory" means "lost"."""
        try:
            yield
        except OutOfMemoryError:
            self._engines.require_answer()
            raise
        finally:
            self._engines.report_stall()

    def _next_job(self) -> _Job | None:
        while True:
            with suppress(Empty):
                return self._waiting.get(timeout=_POLL_SECONDS)

    def _run(self, job: _Job) -> None:
        self._stop.raise_if_requested()
        start = job.start
        self._engines.squarings_ahead, self._present_stop.within = 0, job.stop
        context = Context(self._engines, self._reporter(start), job.stop, start.record, start.known)
        steps = self._kinds.of(start.assignment).run(start.assignment, context)
        with closing(steps), suppress(NeedsDevice):  # which a background piece may raise before it is even yielded
            for step in steps:
                match step:
                    case Next():
                        job.stop.raise_if_requested()
                        self._send(Stepped(start.job, step))
                    case Background(done, stage):
                        _wait_for_background(job)
                        job.background_stage = stage
                        self._send_when_done(job, done)
                    case Done(is_last=True):
                        self._send(Freed(start.job))
                        self._send(Stepped(start.job, step))
                    case Done():
                        self._send_and_wait(job, step)

    def _send_and_wait(self, job: _Job, done: Done) -> None:
        """Send a finished piece after any earlier one, and wait until the runner has recorded it."""
        _wait_for_background(job)
        self._send(Stepped(job.start.job, done, is_awaited=True))
        while not job.recorded.acquire(timeout=_POLL_SECONDS):
            self._stop.raise_if_requested()
        job.stop.raise_if_requested()

    def _send_when_done(self, job: _Job, done: Future[Done]) -> None:
        """Send a background piece to the runner when it ends. If too many are running, wait for one of them."""
        job.background = sent = Future[None]()

        def send(_: object) -> None:
            if isinstance(error := done.exception(), NeedsDevice):
                sent.set_result(None)
            elif error:
                sent.set_exception(error)
                job.stop.requested = True
            else:
                self._send(Stepped(job.start.job, done.result()))
                sent.set_result(None)

        done.add_done_callback(send)
        self._background = {other for other in (*self._background, sent) if not other.done()}
        while len(self._background) > MAX_BACKGROUND and not job.stop.requested:
            self._background = wait(self._background, _POLL_SECONDS, FIRST_COMPLETED).not_done

    def _end(self, job: _Job) -> None:
        number = job.start.job
        if job.background is None:
            self._send(Ended(number))
            return
        if not job.background.done():
            self._send(Freed(number, job.background_stage))
        job.background.add_done_callback(lambda sent: self._send(Ended(number, _error_of(sent))))

    def _reporter(self, start: Start) -> events.Report:
        exponent = self._kinds.of(start.assignment).first_piece(start.assignment).exponent
        last_sent, stage = -math.inf, ""
        speedometer = Speedometer(self._engines, exponent)
        unprepared = [work for work in (start.assignment, start.following) if work]

        def report(event: events.Event) -> None:
            nonlocal last_sent, stage
            if event == events.STOPPING and not self._stop.requested:
                return  # the runner has said why this one job ends
            speedometer.note(event)
            # By its first check the task has its own kernels, and is not timing anything.
            has_searched = isinstance(event, events.Progress) and event.tf_speed > 0
            while unprepared and (has_searched or isinstance(event, events.Checked | events.Stage2Checked)):
                work = unprepared.pop(0)
                self._kinds.of(work).prepare(work, self._engines)
            if not isinstance(event, events.Progress):
                with display.into(start.log):  # a task's own threads report too
                    display.log_event(exponent, event, shows_checks=bool(self._settings.iters or self._settings.log))
            elif event.stage == stage and time.monotonic() - last_sent < _PROGRESS_SECONDS:
                return
            else:
                last_sent, stage = time.monotonic(), event.stage
            self._send(Happened(start.job, exponent, event))

        return report


def _wait_for_background(job: _Job) -> None:
    """Wait until the job's background piece, if it has one, has been sent to the runner."""
    if job.background:
        while not wait([job.background], _POLL_SECONDS).done:
            job.stop.raise_if_requested()
        job.background.result()


def _error_of(future: Future[None] | None) -> Exception | None:
    error = future.exception() if future and future.done() else None
    return error if isinstance(error, Exception) else None
