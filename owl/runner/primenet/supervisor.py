"""Keeps AutoPrimeNet running for as long as owl works through its queue."""

import logging
import time
from pathlib import Path

from owl.errors import OwlError, explain
from owl.gimps.layout import Files
from owl.runner.empty_queue import EmptyQueue
from owl.runner.hooks import PollingHook
from owl.runner.primenet import ini, process
from owl.runner.primenet.alerts import Alerts
from owl.runner.primenet.output import Output
from owl.runner.primenet.program import Program
from owl.settings import Settings
from owl.tasks.events import Event

POLL_SECONDS = 0.5
FIRST_DELAY, LONGEST_DELAY = 10.0, 1800.0  # before a restart; it doubles with each failure in a row
STEADY_SECONDS = 900.0  # a run that lasts so long has succeeded
FEW_FAILURES = 5
# AutoPrimeNet fetches work as it starts, and then only once an hour. So it is restarted after this long idle.
IDLE_SECONDS = 180.0

log = logging.getLogger(__name__)


def make_work_files(sets: list[Files]) -> None:
    """Create the work files that are missing, so that owl uses AutoPrimeNet's layout from its first log line."""
    for files in sets:
        if not files.work.exists():
            files.work.touch()


class Supervisor(PollingHook):
    def __init__(self, settings: Settings, path: Path, workers: int, alerts: Alerts) -> None:
        """Raise OwlError for settings that AutoPrimeNet cannot work with, before anything is changed."""
        self.poll_seconds = POLL_SECONDS
        self._settings, self._workers, self._alerts = settings, workers, alerts
        self._program, self.output = Program(path), Output(alerts)
        self._program.require()
        self.sets: list[Files] = ini.Ini().match(settings, workers)
        self._process: process.Process | None = None
        self._start_time = time.monotonic()  # of the present run, or of the next
        self._failures = 0
        self._empty = EmptyQueue()
        self._restart_purpose: str | None = None

    def start(self) -> None:
        make_work_files(self.sets)
        self.poll()
        super().start()

    def stop(self) -> None:
        super().stop()
        if self._process:
            self._end(self._process)

    def on_event(self, exponent: int, event: Event) -> None:
        self._empty.note(event)

    def restart(self, purpose: str) -> None:
        """Have AutoPrimeNet started anew, which makes it fetch work and look for all that is unsent."""
        self._restart_purpose = purpose

    def poll(self) -> None:
        now = time.monotonic()
        if not self._process:
            if now >= self._start_time:
                self._try_to_start()
        elif self._process.has_ended or self.output.has_lost_thread:
            status, error = self._end(self._process), self.output.last_error
            reason = "a part of it crashed" if self.output.has_lost_thread else f"it ended with status {status}"
            self._fail(f"{reason} after: {error}" if error else reason)
        elif self._empty.has_just_lasted(IDLE_SECONDS):
            self.restart("to fetch work now")
        elif purpose := self._restart_purpose:
            log.info(f"Restarting AutoPrimeNet, {purpose}")
            self._end(self._process)
        elif self._failures and now - self._start_time >= STEADY_SECONDS:
            self._failures = 0
            self._alerts.set("failing", None)

    def _try_to_start(self) -> None:
        try:
            if other := process.running_here(self._program.path):
                raise OwlError(f"another one works in this folder, as process {other}; end it, as owl starts its own")
            process.remove_locks()
            self._program.require()
            self._check_list()
            settings_file = ini.Ini()
            self.sets = settings_file.match(self._settings, self._workers)
            settings_file.save()
            log.info(f"Starting {self._program.path} for the user {settings_file.user}")
            self.output.last_error, self.output.has_lost_thread = "", False
            self._process = process.Process([*self._program.command, *ini.FLAGS], self.output)
            self._start_time, self._restart_purpose = time.monotonic(), None
        except (OwlError, OSError) as error:
            self._fail(explain(error))

    def _check_list(self) -> None:
        """Apply -patchPrimenet, as an update of the script undoes the edit, and warn if results will be dropped."""
        try:
            if self._settings.patch_primenet and (
                done := self._program.set_patched(self._settings.patch_primenet == "on")
            ):
                log.info(done)
        except OSError as error:
            log.warning(f"-patchPrimenet has failed: {explain(error)}")
        self._alerts.set("list", self._program.warning() if self._program.drops_results() else None)

    def _end(self, running: process.Process) -> int:
        self._process, status = None, running.end()
        if not process.running_here(self._program.path):
            process.remove_locks()
        return status

    def _fail(self, reason: str) -> None:
        delay = min(FIRST_DELAY * 2 ** min(self._failures, 20), LONGEST_DELAY)
        self._failures, self._start_time = self._failures + 1, time.monotonic() + delay
        log.warning(f"AutoPrimeNet will be started again in {delay:.0f} s, as {reason}")
        if self._failures >= FEW_FAILURES:
            self._alerts.set(
                "failing",
                f"AutoPrimeNet keeps failing, as {reason}. owl goes on trying: check the network, and autoprimenet.log",
            )
