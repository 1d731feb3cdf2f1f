"""Delivers messages through apprise. Each service has its own queue, so one that is down affects no other."""

import logging
import platform
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from owl.errors import OwlError
from owl.settings import Secret

_MAX_WAITING = 100


@dataclass(frozen=True)
class _Message:
    text: str
    on_delivery: Callable[[], None]


class _Service:
    def __init__(self, send: Callable[[str], object]) -> None:
        self._send = send
        self.has_failed = False
        self.urgent: deque[_Message] = deque()
        self.ordinary: deque[_Message] = deque(maxlen=_MAX_WAITING)

    def flush(self) -> bool:
        """Send the messages, the urgent ones first. Return False at the first failure, and keep that message."""
        while queue := self.urgent or self.ordinary:
            message, is_sent = queue.popleft(), False
            with suppress(Exception):  # the error may quote the URL
                is_sent = bool(self._send(message.text))
            if not is_sent:
                queue.appendleft(message)
                return False
            message.on_delivery()
        return True


class Sender:
    def __init__(self, url: Secret, computer: str | None) -> None:
        """Raise OwlError if apprise does not know the URL, or one of several."""
        import apprise

        logging.getLogger("apprise").disabled = True  # its lines quote the URL
        title = f"owl on {computer or platform.node()}"
        # The body is declared to be text, so that apprise escapes it for a service that takes HTML.
        asset = apprise.AppriseAsset(body_format=apprise.NotifyFormat.TEXT, async_mode=False)

        def service(plugin: apprise.NotifyBase) -> _Service:
            return _Service(lambda text: apprise.Apprise(plugin, asset=asset).notify(text, title))

        with suppress(Exception):  # the error may quote the URL
            if (plugins := apprise.Apprise(asset=asset)).add(url.text):
                self._services = [*map(service, plugins)]
                return
        raise OwlError("-notify: apprise cannot use this URL; https://github.com/caronc/apprise lists the forms")

    def add(self, text: str, is_urgent: bool = False, on_delivery: Callable[[], None] = lambda: None) -> None:
        """Queue a message for every service. Any thread may call this."""
        for service in self._services:
            (service.urgent if is_urgent else service.ordinary).append(_Message(text, on_delivery))

    def flush(self, retries: bool = True) -> bool:
        """Send what is queued, and return True if nothing is left. Without `retries`, skip the failed services."""
        for service in self._services:
            if retries or not service.has_failed:
                service.has_failed = not service.flush()
        return not any(service.has_failed for service in self._services)
