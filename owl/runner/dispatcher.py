"""Hands the queue's tasks to the workers, and has what they find recorded.

An exponent goes to one worker at a time. So no task runs twice, the lines of an exponent run in their order, and
the task of a worker that fails is free for another at once."""

import itertools
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from owl import display
from owl.errors import DeviceHangError, OwlError
from owl.gimps.assignments import Assignment, TestAssignment, kind_of
from owl.gimps.results import Pm1Result, Result, TfResult
from owl.runner.failures import Failures, is_of_task
from owl.runner.queue import Queue, Task, remainder
from owl.runner.recorder import Recorder
from owl.runner.work_files import WorkFiles
from owl.runner.workers.manager import Workers
from owl.runner.workers.messages import Cancel, Ended, Freed, GoOn, LevelDone, Lost, Outcome, Reply, Start
from owl.settings import Settings
from owl.stop import Stop, Stopped
from owl.storage.durable import when_there_is_room
from owl.tasks import taskfiles
from owl.tasks.checking.schedule import IterationLimit
from owl.tasks.proof import UnpublishedError

WAIT_SECONDS = 2.0  # between two looks at the queue for a worker with nothing to do
CERT_SECONDS = 60.0  # between two looks for a Cert while every worker is busy
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


@dataclass
class Job:
    """A task on a worker, or the P-1 before it. The test begins during that P-1's last GCD, as a second job."""

    number: int
    task: Task
    worker: int
    is_prelude: bool
    on_device: bool = True
    cancelled: bool = False
    needless: bool = False  # its prelude found a factor
    result: Result | None = None  # the last level's, or a test's that waits for its prelude's


class Dispatcher:
    def __init__(
        self, settings: Settings, queue: Queue, recorder: Recorder, crew: Workers, board: display.Board, stop: Stop
    ) -> None:
        self._settings, self._queue, self._recorder = settings, queue, recorder
        self._crew, self._board, self._stop = crew, board, stop
        self._failures = Failures(crew, board, is_only_task=not isinstance(queue, WorkFiles))
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count()
        self._looked, self._looked_for_cert = -math.inf, time.monotonic()
        self._is_waiting = False
        self.began_any = False

    def run(self) -> None:
        """Until the work runs out. On a stop, until every device has saved: a GCD can be done again."""
        with suppress(Stopped):
            while not self._stop.requested:
                if time.monotonic() - self._looked >= WAIT_SECONDS:
                    self._lose_stalled_workers()
                    when_there_is_room(self._hand_out, "take the next task", self._stop)
                if not self._jobs and not self._waits():
                    self._failures.raise_any()
                    return
                self._heed(self._crew.news(_POLL_SECONDS))
        for worker in range(len(self._crew)):
            self._crew.order(worker, None)
        while (news := self._crew.news(_POLL_SECONDS)) or any(job.on_device for job in self._jobs.values()):
            with suppress(Stopped):
                self._heed(news)
        self._failures.raise_any()
        raise Stopped

    def _waits(self) -> bool:
        queue = self._queue
        if not (isinstance(queue, WorkFiles) and self._settings.wait and self._takes_more()):
            return False
        if not self._is_waiting:
            log.info(f"Waiting for work. {queue.advice}")
        self._is_waiting = True
        return True

    def _takes_more(self) -> bool:
        return bool(self._failures.sound_workers) and not (self.began_any and self._settings.iters is not None)

    def _hand_out(self) -> None:
        busy = {job.worker for job in self._jobs.values() if job.on_device}
        idle = [worker for worker in self._failures.sound_workers if worker not in busy]
        for worker in idle:
            is_free = partial(self._is_free, worker)
            while self._takes_more() and (task := self._queue.next(worker, is_free, self._failures.are_few)):
                if self._begin(task, worker, skip_pm1=self._settings.iters is not None):
                    break
        if not idle and self._takes_more() and time.monotonic() - self._looked_for_cert >= CERT_SECONDS:
            self._looked_for_cert = time.monotonic()
            self._make_way_for_cert()
        self._looked = time.monotonic()

    def _is_free(self, worker: int, assignment: Assignment) -> bool:
        if self._settings.iters is not None and not isinstance(assignment, TestAssignment):
            return False
        is_taken = any(job.task.assignment.exponent == assignment.exponent for job in self._jobs.values())
        return not is_taken and self._failures.allow(worker, assignment)

    def _make_way_for_cert(self) -> None:
        """The server waits for a Cert, and a test may take weeks."""
        for job in self._jobs.values():
            is_test = isinstance(job.task.assignment, TestAssignment) and not job.is_prelude
            is_alone = job.on_device and not self._partner(job)
            if is_test and is_alone and self._queue.next_cert(partial(self._is_free, job.worker)):
                with display.into(job.task.files.log):
                    log.info(f"{job.task.assignment.exponent} saves and makes way for a Cert")
                self._cancel(job)
                return

    def _begin(self, task: Task, worker: int, skip_pm1: bool) -> bool:
        """Returns False if the task cannot even begin."""
        if self._stop.requested:  # the workers may have gone
            return True
        self.began_any, self._is_waiting = True, False
        try:
            step = task.assignment if skip_pm1 else taskfiles.first_step(task.assignment)
        except (OwlError, OSError) as error:
            self._failures.set_aside(task.assignment, error, worker)
            return False
        job = Job(next(self._numbers), task, worker, is_prelude=type(step) is not type(task.assignment))
        self._jobs[job.number] = job
        self._board.begin(job.number, step.exponent, kind_of(step), worker, task.files.log)
        self._crew.order(worker, Start(job.number, step, task.files.log, optional=job.is_prelude))
        return True

    def _heed(self, news: Reply | None) -> None:
        if isinstance(news, Lost):
            self._lose(news.worker, news.error)
        elif news and (job := self._jobs.get(news.job)):
            with display.into(job.task.files.log):
                match news:
                    case Freed():
                        self._free(job)
                    case LevelDone(result=result):
                        self._record_level(job, result)
                    case Ended(outcome=outcome):
                        self._end(job, outcome)
        else:
            return
        self._looked = -math.inf

    def _free(self, job: Job) -> None:
        job.on_device = False
        self._board.leave_device(job.number)
        if job.is_prelude:
            self._begin(job.task, job.worker, skip_pm1=True)

    def _record_level(self, job: Job, result: TfResult) -> None:
        planned = remainder(job.task.assignment, result, self._settings)
        left = self._recorder.record(self._queue, job.task, result)
        taskfiles.tidy(job.task.assignment, result, self._settings)
        job.result, job.task = result, Task(planned or job.task.assignment, job.task.files)
        self._crew.order(job.worker, GoOn(wanted=left is not None and left == planned))

    def _end(self, job: Job, outcome: Outcome) -> None:
        """If a stop cuts this short, the job stays, and a test that waits for its result is not recorded either."""
        job.on_device = False
        task, partner = job.task, self._partner(job)
        if partner and partner.is_prelude and isinstance(outcome, Result):
            job.result = outcome
            return
        if job.needless:
            taskfiles.abandon(task.assignment, self._settings)
        if isinstance(outcome, Exception):
            self._fail(job, outcome)
        elif isinstance(outcome, IterationLimit):
            log.info(display.pause(task.assignment.exponent, outcome))
        elif outcome is None and job.is_prelude:
            self._begin(task, job.worker, skip_pm1=True)
        elif not job.needless and not job.result:
            try:
                left = self._recorder.record(self._queue, task, outcome)
            except UnpublishedError as error:
                self._end(job, error)
                return
            if not job.is_prelude and left is None:
                taskfiles.tidy(task.assignment, outcome, self._settings)
        self._drop(job, is_done=job.needless or not isinstance(outcome, Exception | IterationLimit))
        if job.is_prelude:
            self._after_prelude(task, partner, isinstance(outcome, Pm1Result) and bool(outcome.factors))

    def _after_prelude(self, task: Task, test: Job | None, has_factor: bool) -> None:
        if test and test.number in self._jobs:
            test.needless = has_factor
            if result := test.result:
                test.result = None
                self._end(test, result)
            elif has_factor:
                log.info(f"{task.assignment.exponent} needs no test now, which stops")
                self._cancel(test)
        elif has_factor:
            taskfiles.abandon(task.assignment, self._settings)

    def _fail(self, job: Job, error: Exception) -> None:
        if isinstance(error, Stopped):
            self._stop.requested |= not job.cancelled  # a signal for one worker is one for all
        elif is_of_task(error):
            self._failures.set_aside(job.task.assignment, error, job.worker)
        else:
            self._failures.retire(job.worker, error)
            self._lose(job.worker, error)

    def _lose(self, worker: int, error: Exception) -> None:
        self._crew.dismiss(worker)
        jobs = [job for job in self._jobs.values() if job.worker == worker]
        if isinstance(error, Stopped):
            self._stop.requested = True
        elif not self._stop.requested or any(job.on_device for job in jobs):
            self._failures.retire(worker, error)
        for job in jobs:
            self._drop(job, is_done=False)

    def _lose_stalled_workers(self) -> None:
        """A driver may also hang where no watchdog sees it, as in a build. The last worker is left to wait."""
        for job in list(self._jobs.values()):
            is_replaceable = job.number in self._jobs and job.on_device and len(self._failures.sound_workers) > 1
            if is_replaceable and self._board.is_stalled(job.number):
                self._lose(job.worker, DeviceHangError("it has made no progress for an hour"))

    def _cancel(self, job: Job) -> None:
        job.cancelled = True
        self._crew.order(job.worker, Cancel(job.number))

    def _drop(self, job: Job, is_done: bool) -> None:
        if self._jobs.pop(job.number, None):
            self._board.end(job.number, is_done)
        if is_done and not job.is_prelude:
            self._failures.forget(job.task.assignment)

    def _partner(self, job: Job) -> Job | None:
        return next((other for other in self._jobs.values() if other.task is job.task and other is not job), None)
