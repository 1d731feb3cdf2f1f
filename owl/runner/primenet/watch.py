"""Watches that each result and proof really goes out, whatever the version of AutoPrimeNet."""

import logging
import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from owl.runner.hooks import PollingHook
from owl.runner.primenet import ini, outbox
from owl.runner.primenet.alerts import Alerts
from owl.runner.primenet.supervisor import Supervisor
from owl.stop import Stop, Stopped

POLL_SECONDS = 20.0
# AutoPrimeNet sends results at most 5 minutes apart. A proof has 200 MB or more, and a line may be slow.
RESULT_SECONDS, PROOF_SECONDS = 900.0, 7200.0
RESTART_SECONDS = 600.0  # it relies on the system to tell it of new files, and not every disk does
_RESULT_ADVICE = (
    "check the network and that owl is in its RESULT_PATTERN, or paste the line from the results file into the manual"
    " form at mersenne.org"
)
_PROOF_ADVICE = "keep the file, and check the network. The server takes a proof only after its result"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Waiting:
    name: str
    since: float
    due: float


class Watch(PollingHook):
    def __init__(self, supervisor: Supervisor, user: str | None, alerts: Alerts) -> None:
        self.poll_seconds = POLL_SECONDS
        self._supervisor, self._user, self._alerts = supervisor, user, alerts
        self._waiting: dict[str, dict[bytes, _Waiting]] = {"results": {}, "proofs": {}}
        self._results = outbox.UnsentResults()
        self._restarted = -math.inf
        self._stop = Stop()
        self._looking = threading.Lock()
        self._has_delayed_exit = False

    def stop(self) -> None:
        self._stop.requested = True
        super().stop()
        with suppress(OSError):
            self.look()
        if waiting := [each.name for each in self._all_waiting()]:
            log.warning(f"AutoPrimeNet has yet to send {outbox.summary(waiting)}, and will when owl runs again")

    def delays_exit(self) -> bool:
        """Return True while something is unsent and nothing is overdue. After -finish, owl may never run again."""
        with suppress(OSError):
            self.look()
        waiting = self._all_waiting()
        if not waiting or any(time.monotonic() >= each.due for each in waiting):
            return False
        if not self._has_delayed_exit:
            self._has_delayed_exit = True
            names = outbox.summary([each.name for each in waiting])
            log.info(f"Waiting for AutoPrimeNet to send {names}; owl -stop ends the wait")
        return True

    def poll(self) -> None:
        self.look()
        with self._looking:
            stray = self._results.outside(self._supervisor.sets)
        with suppress(Stopped):
            outbox.forward(stray, self._supervisor.sets[0].results, self._stop)
        self._restart_if_overlooked()
        self._check_user()

    def look(self) -> None:
        """Note what waits to be sent, and raise an alert for what is overdue."""
        with self._looking:
            self._follow("results", self._results.look(), RESULT_SECONDS, _RESULT_ADVICE)
            self._follow("proofs", outbox.unsent_proofs(), PROOF_SECONDS, _PROOF_ADVICE)

    def _all_waiting(self) -> list[_Waiting]:
        return [each for some in self._waiting.values() for each in some.values()]

    def _follow(self, topic: str, unsent: dict[bytes, str], seconds: float, advice: str) -> None:
        now, before = time.monotonic(), self._waiting[topic]
        for key, waiting in before.items():
            if key not in unsent and now >= waiting.due:
                log.info(f"AutoPrimeNet is no longer behind with {waiting.name}")
        self._waiting[topic] = {
            key: before.get(key) or _Waiting(name, now, now + seconds) for key, name in unsent.items()
        }
        overdue = [each.name for each in self._waiting[topic].values() if now >= each.due]
        if error := self._supervisor.output.last_error:
            advice += f". Its last error was: {error}"
        self._alerts.set(topic, f"AutoPrimeNet has not sent {outbox.summary(overdue)}: {advice}" if overdue else None)

    def _restart_if_overlooked(self) -> None:
        """Restart AutoPrimeNet once for whatever has waited long. An upload that is under way resumes."""
        times = [each.since for each in self._all_waiting()]
        if any(self._restarted < since <= time.monotonic() - RESTART_SECONDS for since in times):
            self._restarted = time.monotonic()
            self._supervisor.restart("in case it has overlooked a result or a proof")

    def _check_user(self) -> None:
        """Raise an alert if the server has answered with another user, whose name AutoPrimeNet then stores."""
        given = ini.Ini().user
        is_other = self._user and given and given.lower() != self._user.lower()
        message = f"PrimeNet credits this computer to {given}, not to {self._user}: check -user against your account"
        self._alerts.set("user", message if is_other else None)
