"""Take a task, run it, record its result, clean up. All of it happens in the current folder."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from owl import display
from owl.errors import OwlError
from owl.gimps import layout
from owl.runner.dispatcher import Dispatcher
from owl.runner.one_task import OneTask, asked_for
from owl.runner.recorder import Recorder
from owl.runner.work_files import WorkFiles
from owl.runner.workers.manager import Workers
from owl.settings import Settings
from owl.stop import Stop, Stopped
from owl.storage.durable import when_there_is_room

FOLDER_LOCK = Path("owl.lock")  # held through the operating system, so it goes with the process

log = logging.getLogger(__name__)


def run(settings: Settings, stop: Stop) -> None:
    given = asked_for(settings)
    recorder = Recorder(settings, stop)
    _mind_autoprimenet(settings)
    is_guest = settings.verify is not None  # it saves nothing, and so may run beside the folder's own owl
    with nullcontext() if is_guest else _own_folder(stop), display.Board(settings.progress_bar, is_guest) as board:
        crew = Workers(settings, board, stop)
        queue = OneTask(given, settings, recorder.file) if given else WorkFiles(settings, recorder.file, stop)
        if not given and settings.iters is None:
            _mind_spare_files(len(crew))
        dispatcher = Dispatcher(settings, queue, recorder, crew, board, stop)
        try:
            crew.work(dispatcher.run)
        except Stopped:
            if settings.verify:  # there, success says that the proof is valid
                raise OwlError(f"stopped, so {settings.verify} is not verified") from None
            raise

    if isinstance(queue, WorkFiles) and not (dispatcher.began_any and settings.iters is not None):
        if queue.skipped_any and not dispatcher.began_any:
            raise OwlError(f"no line can be run. {queue.advice}")
        wanted = "work" if settings.iters is None else "PRP or LL test, which is what -iters runs"
        log.info(f"No {'more ' if dispatcher.began_any else ''}{wanted}. {queue.advice}")


def _own_folder(stop: Stop) -> AbstractContextManager[object]:
    try:
        return when_there_is_room(FileLock(FOLDER_LOCK, timeout=0).acquire, f"create {FOLDER_LOCK}", stop)
    except Timeout:
        raise OwlError(
            f"another owl is working in {Path.cwd()}; add work for it to worktodo.add, give this one its own folder"
            " with -dir, or have one owl drive several cards with -device 0,1"
        ) from None


def _mind_autoprimenet(settings: Settings) -> None:
    """With a folder for each worker, AutoPrimeNet runs in the one above."""
    places = (folder / layout.PRIMENET_SETTINGS for folder in (Path(), settings.pool, Path("..")) if folder)
    if found := next((place for place in places if os.access(place, os.F_OK)), None):
        log.warning(
            f"Found {found}. A stock AutoPrimeNet silently leaves owl's results unsent: add owl to the names in its"
            " RESULT_PATTERN, or paste the results into the manual form at mersenne.org (see docs/primenet.md)"
        )


def _mind_spare_files(workers: int) -> None:
    for files in layout.sets_here():
        if files.number and files.number >= workers:
            log.info(f"{files.work} has no worker of its own, and waits for the other files; see -device and -workers")
