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
from owl.errors import DeviceHangError, OwlError, explain
from owl.gimps import known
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
from owl.tasks.events import QueueEmpty, QueueRefilled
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
    is_pausing: bool = False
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
        self._is_waiting = False
        self._unfinished: set[tuple[int, str]] = set()  # the tasks that have left a worker before their end
        self._pause: str | None = None  # the reason to pause, if there is one
        self._shown_pause: str | None = None  # the same, once the devices are free
        self.took_any = False  # whether any line was taken from the queue, even one that turned out to be done
        self.began_any = False

    def run(self) -> None:
        """Work until the queue is empty. On a stop, wait for every device to save, but not for background work."""
        with suppress(Stopped):
            while not self._stop.requested:
                # After a pause, -iters would count from the savefile again.
                pause = self._hooks.reason_to_pause() if self._settings.iters is None else None
                if pause != self._pause or time.monotonic() - self._looked >= WAIT_SECONDS:
                    self._pause = pause
                    self._lose_stalled_workers()
                    if not when_there_is_room(self._look, "take the next task", self._stop):
                        self._failures.raise_any()
                        return
                if pause and not self._jobs and self._workers.have_left_devices():
                    self._show_pause(pause)
                self._handle(self._workers.next_reply(_POLL_SECONDS))
        for worker in range(len(self._workers)):
            self._workers.send(worker, None)
        while (reply := self._workers.next_reply(_POLL_SECONDS)) or any(job.on_device for job in self._jobs.values()):
            with suppress(Stopped):
                self._handle(reply)
        self._failures.raise_any()
        raise Stopped

    def _look(self) -> bool:
        """Start or end jobs as the queue and the hooks ask. Return False if the run is over."""
        ready = self._failures.ready_workers
        if self._pause:
            self._free_devices()
        else:
            self._show_pause(None)
            self._hand_out(ready)
        self._looked = time.monotonic()
        if self._jobs or self._has_work_for_later(ready):
            self._end_wait()
            return True
        return self._hooks.delays_exit() if self._hooks.is_finishing() else self._waits_for_work()

    def _has_work_for_later(self, ready: list[int]) -> bool:
        """Return True if there may be a task for a worker that is paused, or that waits for its restart."""
        absent = [worker for worker in self._failures.healthy_workers if self._pause or worker not in ready]
        if absent and self._settings.pool and (self._pause or not ready) and not self._hooks.is_finishing():
            return True  # to look into the pool would be to take a line from it
        return any(self._queue.next(worker, partial(self._can_run, worker), False) for worker in absent)

    def _waits_for_work(self) -> bool:
        queue = self._queue
        if not (isinstance(queue, WorkFiles) and self._takes_more()):
            return False
        if not self._is_waiting:
            self._hooks.notify(0, QueueEmpty(is_waiting=self._settings.waits))
            if self._settings.waits:
                advice = "AutoPrimeNet will fetch some" if self._settings.primenet else queue.advice
                log.info(f"Waiting for work. {advice}")
        self._is_waiting = self._settings.waits
        return self._is_waiting

    def _end_wait(self) -> None:
        if self._is_waiting:
            self._is_waiting = False
            self._hooks.notify(0, QueueRefilled())

    def _takes_more(self) -> bool:
        return bool(self._failures.healthy_workers) and not (self.began_any and self._settings.iters is not None)

    # Pausing

    def _free_devices(self) -> None:
        """Have each task save, and then end its worker's process, as nothing less makes a driver free all its memory.

        A GCD or a Jacobi check in the background ends with the process, and begins again after the pause."""
        for worker in range(len(self._workers)):
            busy = [job for job in self._jobs.values() if job.worker == worker and job.on_device]
            for job in busy:
                job.is_pausing = True
                self._cancel(job)
            if not busy:
                self._end_worker(worker)

    def _show_pause(self, reason: str | None) -> None:
        if reason != self._shown_pause:
            self._shown_pause = reason
            log.info(f"Paused {reason}" if reason else "Going on after the pause")
            self._board.show_pause(reason)
            self._hooks.notify_pause(reason)

    # Starting

    def _hand_out(self, ready: list[int]) -> None:
        busy = {job.worker for job in self._jobs.values() if job.on_device}
        if idle := [worker for worker in ready if worker not in busy]:
            for worker in idle:
                self._give_work(worker)
        elif self._takes_more() and time.monotonic() - self._looked_for_urgent >= URGENT_SECONDS:
            self._looked_for_urgent = time.monotonic()
            self._make_way_for_urgent_work()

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
        if self._hooks.is_finishing() and _key(assignment) not in self._unfinished:
            return False
        is_allowed = self._is_free(assignment) and self._failures.allow(worker, assignment)
        return is_allowed and self._admission.can_run(self._queue, assignment)

    def _is_free(self, assignment: Assignment) -> bool:
        """Return True if no job has the assignment's exponent."""
        return all(job.task.assignment.exponent != assignment.exponent for job in self._jobs.values())

    def _start(self, task: Task, worker: int) -> bool:
        """Send the task to the worker. Return False if it needs no worker, or cannot begin."""
        self.took_any = True
        self._end_wait()
        self._unfinished.discard(_key(task.assignment))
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
        record, following = records[-1] if records else None, self._queue.likely_next(self._is_free)
        listed = known.factors_for(self._settings.known, task.assignment)
        self._workers.send(worker, Start(job.number, task.assignment, task.files.log, record, following, listed))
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
            if self._workers.is_running(reply.worker):  # or else it has been dealt with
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
                    case Freed(stage=stage):
                        job.on_device = False
                        if stage:
                            self._board.leave_device(job.number, stage)
                        else:
                            self._board.end(job.number, is_done=True)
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
        if isinstance(error, Stopped):
            if not job.is_cancelled:  # a signal to one worker stops them all
                self._stop.requested = True
        elif error and not is_caused_by_task(error):
            job.on_device = True  # so that the failure counts during a stop too
            self._lose(job.worker, error)
        elif error and job.is_pausing:  # such as a failed save; any other error comes again after the pause
            log.warning(explain(error))
        elif error and not job.is_done:
            self._failures.set_aside(job.task.assignment, error, job.worker)
        self._remove(job)

    def _lose(self, worker: int, error: Exception) -> None:
        if isinstance(error, Stopped):
            self._stop.requested = True
        elif not self._stop.requested:
            self._failures.restart_or_retire(worker, error)
        elif any(job.on_device and job.worker == worker for job in self._jobs.values()):
            self._failures.retire(worker, error)
        self._end_worker(worker)

    def _end_worker(self, worker: int) -> None:
        """End the worker's process and its jobs. Its next task starts a new process."""
        self._workers.kill(worker)
        for job in [job for job in self._jobs.values() if job.worker == worker]:
            self._remove(job)

    def _lose_stalled_workers(self) -> None:
        """End a worker that hangs where no watchdog sees it, as in a build, if its task can go on without it."""
        for job in list(self._jobs.values()):
            is_replaceable = self._workers.can_restart(job.worker) or len(self._failures.healthy_workers) > 1
            should_advance = job.number in self._jobs and job.on_device and not self._workers.is_held_up(job.worker)
            if is_replaceable and should_advance and self._board.is_stalled(job.number):
                self._lose(job.worker, DeviceHangError("the task has made no progress for an hour"))

    def _show(self, job: Job) -> None:
        self._board.begin(job.number, job.piece.exponent, kind_of(job.piece), job.worker, job.task.files.log)

    def _cancel(self, job: Job) -> None:
        job.is_cancelled = True
        self._workers.send(job.worker, Cancel(job.number))

    def _remove(self, job: Job) -> None:
        if self._jobs.pop(job.number, None):
            if not job.is_done:
                self._unfinished.add(_key(job.task.assignment))
            self._board.end(job.number, job.is_done)
            self._recorder.release(job.task)


def _key(assignment: Assignment) -> tuple[int, str]:
    """Return what stays the same about a task as its line is shortened."""
    return assignment.exponent, kind_of(assignment)
