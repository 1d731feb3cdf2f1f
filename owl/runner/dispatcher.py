"""Hands the queue's tasks to the workers, and passes what they finish to the recorder.

An exponent goes to one worker at a time. So no task runs twice, the lines of an exponent run in their order, and
the task of a worker that fails is free for another at once."""

import itertools
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from owl import display
from owl.errors import DeviceHangError, OwlError
from owl.gimps.assignments import Assignment, kind_of
from owl.runner.admission import Admission
from owl.runner.failures import Failures, is_caused_by_task
from owl.runner.queue import Queue, Task
from owl.runner.recorder import Recorder
from owl.runner.work_files import WorkFiles
from owl.runner.workers.manager import Workers
from owl.runner.workers.messages import Cancel, Continue, Ended, Freed, Lost, Reply, Start, Stepped
from owl.stop import Stopped
from owl.storage.durable import NO_ROOM, when_there_is_room
from owl.tasks.kind import Done, Next

WAIT_SECONDS = 2.0  # how often the queue is read while a worker is idle
URGENT_SECONDS = 60.0  # how often the queue is searched for urgent work while every worker is busy
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


@dataclass
class Job:
    """A task on a worker."""

    number: int
    task: Task  # what is left of it
    worker: int
    piece: Assignment  # the piece that the worker is running
    on_device: bool = True
    is_cancelled: bool = False
    is_done: bool = False


class Dispatcher:
    def __init__(self, queue: Queue, recorder: Recorder, workers: Workers, board: display.Board) -> None:
        self._queue, self._recorder, self._workers, self._board = queue, recorder, workers, board
        self._settings, self._kinds = recorder.settings, recorder.kinds
        self._hooks, self._stop = recorder.hooks, recorder.stop
        self._admission = Admission(recorder)
        self._failures = Failures(workers, board, self._hooks, is_only_task=not isinstance(queue, WorkFiles))
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count()
        self._looked, self._looked_for_urgent = -math.inf, time.monotonic()
        self._is_waiting = self._is_paused = False
        self.took_any = False  # whether any line was taken from the queue, even one that turned out to be done
        self.began_any = False

    def run(self) -> None:
        """Work until the queue is empty. On a stop, wait for every device to save, but not for a background GCD."""
        with suppress(Stopped):
            while not self._stop.requested:
                if time.monotonic() - self._looked >= WAIT_SECONDS:
                    self._lose_stalled_workers()
                    when_there_is_room(self._hand_out, "take the next task", self._stop)
                if not self._jobs and not self._is_paused and not self._waits_for_work():
                    self._failures.raise_any()
                    return
                self._handle(self._workers.next_reply(_POLL_SECONDS))
        for worker in range(len(self._workers)):
            self._workers.send(worker, None)
        while (reply := self._workers.next_reply(_POLL_SECONDS)) or any(job.on_device for job in self._jobs.values()):
            with suppress(Stopped):
                self._handle(reply)
        self._failures.raise_any()
        raise Stopped

    def _waits_for_work(self) -> bool:
        queue = self._queue
        if not (isinstance(queue, WorkFiles) and self._settings.wait and self._takes_more()):
            return False
        if not self._is_waiting:
            log.info(f"Waiting for work. {queue.advice}")
        self._is_waiting = True
        return True

    def _takes_more(self) -> bool:
        return bool(self._failures.healthy_workers) and not (self.began_any and self._settings.iters is not None)

    # Starting

    def _hand_out(self) -> None:
        self._is_paused = not self._hooks.may_work()
        busy = {job.worker: job for job in self._jobs.values() if job.on_device}
        idle = [worker for worker in self._failures.healthy_workers if worker not in busy]
        if self._is_paused:
            for job in busy.values():
                self._cancel(job)
        elif idle:
            for worker in idle:
                self._give_work(worker)
        elif self._takes_more() and time.monotonic() - self._looked_for_urgent >= URGENT_SECONDS:
            self._looked_for_urgent = time.monotonic()
            self._make_way_for_urgent_work()
        self._looked = time.monotonic()

    def _give_work(self, worker: int) -> None:
        can_run = partial(self._can_run, worker)
        while self._takes_more() and (task := self._queue.next(worker, can_run, self._failures.are_few)):
            if self._stop.requested:  # the workers may have gone
                return
            with display.into(task.files.log):
                if self._start(task, worker):
                    return

    def _can_run(self, worker: int, assignment: Assignment) -> bool:
        if self._settings.iters is not None and not self._kinds.of(assignment).is_test:
            return False
        is_taken = any(job.task.assignment.exponent == assignment.exponent for job in self._jobs.values())
        is_free = not is_taken and self._failures.allow(worker, assignment)
        return is_free and self._admission.can_run(self._queue, assignment)

    def _start(self, task: Task, worker: int) -> bool:
        """Send the task to the worker. Return False if it needs no worker, or cannot begin."""
        self.took_any, self._is_waiting = True, False
        try:
            if (records := self._admission.admit(task)) is None:
                return False
            piece = self._kinds.of(task.assignment).first_piece(task.assignment)
        except (OwlError, OSError) as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            self.began_any = True
            self._failures.set_aside(task.assignment, error, worker)
            return False
        self.began_any = True
        job = Job(next(self._numbers), task, worker, piece)
        self._jobs[job.number] = job
        self._show(job)
        self._workers.send(worker, Start(job.number, task.assignment, task.files.log, records[-1] if records else None))
        return True

    def _make_way_for_urgent_work(self) -> None:
        """Stop one test if there is an urgent line: the server waits for that, and a test may take weeks."""
        for job in self._jobs.values():
            is_plain_test = job.on_device and self._kinds.of(job.piece).is_test
            if is_plain_test and (urgent := self._queue.next_urgent(partial(self._can_run, job.worker))):
                with display.into(job.task.files.log):
                    log.info(f"{job.piece.exponent} saves and makes way for a {kind_of(urgent.assignment)}")
                self._cancel(job)
                return

    # The workers' replies

    def _handle(self, reply: Reply | None) -> None:
        if isinstance(reply, Lost):
            self._lose(reply.worker, reply.error)
        elif reply and (job := self._jobs.get(reply.job)):
            with display.into(job.task.files.log):
                match reply:
                    case Stepped(step=Next(work)):
                        job.piece = work
                        self._board.end(job.number, is_done=True)
                        self._show(job)
                    case Stepped(step=Done() as done, is_awaited=is_awaited):
                        self._record(job, done)
                        if is_awaited:
                            self._workers.send(job.worker, Continue(job.number))
                    case Freed():
                        job.on_device = False
                        self._board.leave_device(job.number)
                    case Ended(error=error):
                        self._end(job, error)
        else:
            return
        self._looked = -math.inf

    def _record(self, job: Job, done: Done) -> None:
        """Record a piece, and cancel the job unless the queue still holds what the worker means to do next."""
        if job.is_done:
            return
        asked = job.task.assignment
        try:
            rest = self._recorder.record(job.task, done)
        except (OwlError, Stopped) as error:
            if isinstance(error, OwlError):
                self._failures.set_aside(asked, error, job.worker)
            job.is_done = True  # so that no later piece is reported before this one
            self._cancel(job)
            return
        self._failures.forget(asked)
        job.is_done, job.task = rest is None, replace(job.task, assignment=rest or asked)
        if rest != self._kinds.of(asked).remainder(asked, done.work) or (rest and self._admission.is_answered(rest)):
            if rest is None and type(job.piece) is not type(done.work):
                log.info(f"{asked.exponent} needs no {kind_of(job.piece)} test now, which stops")
            self._cancel(job)

    def _end(self, job: Job, error: Exception | None) -> None:
        job.on_device = False
        if isinstance(error, Stopped):
            self._stop.requested |= not job.is_cancelled  # a signal to one worker stops them all
        elif error and not is_caused_by_task(error):
            self._failures.retire(job.worker, error)
            self._lose(job.worker, error)
        elif error and not job.is_done:
            self._failures.set_aside(job.task.assignment, error, job.worker)
        self._remove(job)

    def _lose(self, worker: int, error: Exception) -> None:
        self._workers.kill(worker)
        jobs = [job for job in self._jobs.values() if job.worker == worker]
        if isinstance(error, Stopped):
            self._stop.requested = True
        elif not self._stop.requested or any(job.on_device for job in jobs):
            self._failures.retire(worker, error)
        for job in jobs:
            self._remove(job)

    def _lose_stalled_workers(self) -> None:
        """Give up a worker that hangs where no watchdog sees it, as in a build. The last worker is left to wait."""
        for job in list(self._jobs.values()):
            is_replaceable = job.number in self._jobs and job.on_device and len(self._failures.healthy_workers) > 1
            if is_replaceable and self._board.is_stalled(job.number):
                self._lose(job.worker, DeviceHangError("it has made no progress for an hour"))

    def _show(self, job: Job) -> None:
        self._board.begin(job.number, job.piece.exponent, kind_of(job.piece), job.worker, job.task.files.log)

    def _cancel(self, job: Job) -> None:
        job.is_cancelled = True
        self._workers.send(job.worker, Cancel(job.number))

    def _remove(self, job: Job) -> None:
        if self._jobs.pop(job.number, None):
            self._board.end(job.number, job.is_done)
            self._recorder.release(job.task)
