"""The end of a task: the result, then its proof, then the work line, then the files that are no longer needed.
Cut short anywhere, all of it may safely be done again."""

import logging
from pathlib import Path

from owl import display
from owl.gimps import layout, results
from owl.gimps.assignments import Assignment
from owl.gimps.layout import Files
from owl.gimps.results import Result, TfResult
from owl.gimps.resultsfile import ResultsFile
from owl.runner.queue import Queue, Task, remainder
from owl.settings import Settings
from owl.stop import Stop
from owl.storage.durable import when_there_is_room
from owl.tasks import taskfiles

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, settings: Settings, stop: Stop) -> None:
        self._settings = settings
        self._stop = stop
        self._files: dict[Path, ResultsFile] = {}
        for files in () if settings.verify else layout.sets_here():
            self.file(files).require_writable()

    def record(self, queue: Queue, task: Task, result: Result | None) -> Assignment | None:
        """Returns what is left of the task."""

        def attempt() -> Assignment | None:
            with queue.settling(task, result) as current:
                if result and _is_worth_reporting(result):
                    self._write(result, current.aid, task.files)
                    taskfiles.hand_over(result, self._settings)
            return remainder(current, result, self._settings)

        if result:
            log.info(display.verdict(result))
        return when_there_is_room(attempt, f"record the result of {task.assignment.exponent}", self._stop)

    def _write(self, result: Result, aid: str | None, files: Files) -> None:
        fields = results.fields_of(result, aid=aid, user=self._settings.user, computer=self._settings.cpu)
        file = self.file(files)
        if file.append_once(fields):
            log.info(f"Written to {file.path}: {results.to_line(fields)}")
        else:
            log.info(f"{result.exponent} has this result in {file.path} already; it is not written twice")
            if "proof" in fields:
                log.info(f"Should that result name a proof that is lost, hand in this one: {results.to_line(fields)}")

    def file(self, files: Files) -> ResultsFile:
        path = self._settings.results_file(files)
        if path not in self._files:
            self._files[path] = ResultsFile(path, self._stop)
        return self._files[path]


def _is_worth_reporting(result: Result) -> bool:
    """A span of k without a factor tells the server nothing."""
    return not isinstance(result, TfResult) or result.range_complete or bool(result.factors)
