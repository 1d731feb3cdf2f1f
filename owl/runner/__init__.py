"""Takes tasks from the queue, has workers run them, and records their results, all in the current folder."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from owl import display, hours
from owl.errors import OwlError
from owl.gimps import layout
from owl.runner import notify, primenet, startup
from owl.runner.control.fresh_logs import FreshLogs
from owl.runner.control.heat import HeatLimit
from owl.runner.control.limits import Limits
from owl.runner.control.requests import Requests
from owl.runner.discoveries import Discoveries
from owl.runner.dispatcher import Dispatcher
from owl.runner.hooks import Hook, Hooks
from owl.runner.log_rotation import LogRotation
from owl.runner.one_task import OneTask
from owl.runner.ownership import Ownership
from owl.runner.ranges.exponents import ExponentRange
from owl.runner.ranges.queue import RangeQueue
from owl.runner.recorder import Recorder
from owl.runner.work_files import WorkFiles
from owl.runner.workers.manager import Workers
from owl.settings import Settings
from owl.stop import Stop, Stopped
from owl.storage.durable import when_there_is_room
from owl.tasks.kinds import Kinds

# They start in this order and stop in the reverse, so -notify hears all the others.
HOOKS: list[Callable[[Settings], Hook]] = [
    notify.hook,
    Discoveries,
    HeatLimit,
    Limits,
    FreshLogs,
    LogRotation,
    primenet.hook,
]
FOLDER_LOCK = Path("owl.lock")  # the operating system releases it when the process ends

log = logging.getLogger(__name__)


def run(settings: Settings, stop: Stop) -> None:
    """Run the task that a flag asks for, or else the queue."""
    kinds = Kinds(settings)
    asked, asked_range = kinds.from_flags(), ExponentRange.asked_by(settings)
    if settings.known:
        startup.read_known_factors(settings.known)
    # A guest is a task that writes no files, and so may run in a folder where another owl is working.
    is_guest = asked is not None and not kinds.of(asked).writes_files
    board = display.Board(is_guest)
    hooks = Hooks([*([] if is_guest else [Requests(settings, stop)]), *(make(settings) for make in HOOKS)])
    with (
        Workers(settings, board, hooks, stop) as workers,
        nullcontext() if is_guest else _lock_folder(stop),
        hours.in_force(settings.hours),
        board,
        hooks,
    ):
        ownership, work_files = Ownership(settings, kinds), WorkFiles(settings, stop)
        one_task = OneTask(ownership.as_begun(asked) if asked and not is_guest else asked)
        recorder = Recorder(settings, kinds, ownership, work_files, one_task, hooks, stop)
        if not is_guest:
            startup.prepare_folder(recorder)
        if not settings.tasks and settings.iters is None:
            _name_files_without_worker(len(workers))
        ranged = recorder.range_queue = RangeQueue(asked_range, settings, board, hooks, stop) if asked_range else None
        dispatcher = Dispatcher(ranged or (one_task if asked else work_files), recorder, workers, board)
        try:
            with ranged.running() if ranged else nullcontext():
                workers.work(dispatcher.run)
        except Stopped:
            if is_guest:  # it writes no result, so an exit status of 0 would say that it has passed
                raise OwlError("stopped before the end, so it is not verified") from None
            raise

    if hooks.is_finishing():
        log.info("Finished the tasks that were under way")
    elif not settings.tasks and not (dispatcher.began_any and settings.iters is not None):
        if work_files.skipped_any and not dispatcher.took_any:
            raise OwlError(f"no line can be run. {work_files.advice}")
        wanted = "work" if settings.iters is None else "PRP or LL test, which is what -iters runs"
        log.info(f"No {'more ' if dispatcher.took_any else ''}{wanted}. {work_files.advice}")


def _lock_folder(stop: Stop) -> AbstractContextManager[object]:
    try:
        return when_there_is_room(FileLock(FOLDER_LOCK, timeout=0).acquire, f"create {FOLDER_LOCK}", stop)
    except Timeout:
        raise OwlError(
            f"another owl is working in {Path.cwd()}; add work for it to worktodo.add, give this one its own folder"
            " with -dir, or have one owl drive several cards with -device 0,1"
        ) from None


def _name_files_without_worker(workers: int) -> None:
    for files in layout.sets_here():
        if files.number and files.number >= workers:
            log.info(f"{files.work} has no worker of its own, and waits for the other files; see -device and -workers")
