"""Builds programs before they are needed, in processes of their own, which leave them in the cache on disk.

Threads would not do: NVIDIA's driver builds one program at a time, and holds up every launch for a part of each build.
A builder that fails costs nothing, as whoever needs the program then builds it. Running this module is a builder."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import pyopencl as cl

from owl.gpu.opencl.cache import cached_build, path_of
from owl.gpu.opencl.devices import Device, choose_device

MAX_BUILDERS = 6
IDLE_SECONDS = 20.0  # after which a builder ends. Starting one takes a second, and disturbs the card's other work
_START_SECONDS = 10.0  # the longest wait for one to start
_MEMORY_A_BUILDER = 8 * 2**30  # each takes some hundred MB of the card's memory, which must fit in what owl leaves free
_READY = "ready"  # what a builder prints when it has started, and after each build

_pools: dict[Device, "_Pool"] = {}


def count(device: Device) -> int:
    """Return how many builders may run at once. A CPU that does the work has no core to spare for one."""
    if not device.is_card:
        return 0
    room = min((os.cpu_count() or 1) // 2, device.handle.global_mem_size // _MEMORY_A_BUILDER)
    return min(MAX_BUILDERS, max(1, room))


def start(device: Device, text: str, options: Sequence[str]) -> None:
    """Have a program built, unless it has been before. This returns at once."""
    pool = _pools.setdefault(device, _Pool(device))
    if (path := path_of(device, text, options)) not in pool.builds and not path.exists():
        pool.add(path, json.dumps([text, options]))


def finish(device: Device, text: str, options: Sequence[str]) -> None:
    """Wait for the program if a builder is at work on it, and call it off if none has begun."""
    build = _pools[device].builds.get(path_of(device, text, options)) if device in _pools else None
    if build and not build.cancel():
        build.result()


def wait_until_started() -> None:
    """Wait until no builder is opening the card, which would spoil a timing."""
    for pool in _pools.values():
        for has_started in list(pool.builders):
            has_started.wait(_START_SECONDS)


class _Pool:
    """The builders of one device. Each has a thread here that feeds it."""

    def __init__(self, device: Device) -> None:
        self.builds: dict[Path, Future[None]] = {}
        self.builders: set[threading.Event] = set()  # each is set once its builder has started, or has failed to
        self._device = device
        self._jobs: SimpleQueue[tuple[Future[None], str]] = SimpleQueue()

    def add(self, path: Path, request: str) -> None:
        """Queue a build, and start another builder if all are busy."""
        self.builds[path] = Future()
        self._jobs.put((self.builds[path], request))
        if len(self.builders) < min(count(self._device), sum(not build.done() for build in self.builds.values())):
            self.builders.add(has_started := threading.Event())
            threading.Thread(target=self._run_builder, args=(has_started,), name="builder", daemon=True).start()

    def _run_builder(self, has_started: threading.Event) -> None:
        """Run a builder until it is idle or fails, or this process ends."""
        command = [sys.executable, "-P", "-m", __name__, str(self._device.number)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        pipe, silent = subprocess.PIPE, subprocess.DEVNULL
        with (
            suppress(OSError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=silent, env=environment) as builder,
        ):
            atexit.register(builder.kill)
            if _is_ready(builder):
                has_started.set()
                self._feed(builder)
            atexit.unregister(builder.kill)
        has_started.set()
        self.builders.remove(has_started)

    def _feed(self, builder: subprocess.Popen[bytes]) -> None:
        assert builder.stdin
        with suppress(Empty):
            while True:
                build, request = self._jobs.get(timeout=IDLE_SECONDS)
                if build.set_running_or_notify_cancel():
                    try:
                        builder.stdin.write(f"{request}\n".encode())
                        builder.stdin.flush()
                        if not _is_ready(builder):
                            return
                    finally:
                        build.set_result(None)


def _is_ready(builder: subprocess.Popen[bytes]) -> bool:
    """Wait until the builder is ready for a program, and return False if it ends instead. A driver may print too."""
    return any(line.strip().endswith(_READY.encode()) for line in builder.stdout or ())


def _serve(device: Device) -> None:
    """Build each program that comes on the standard input."""
    assert device.context
    print(_READY, flush=True)
    for request in sys.stdin:
        with suppress(cl.Error):
            cached_build(device, *json.loads(request))
        print(_READY, flush=True)


if __name__ == "__main__":
    _serve(choose_device(int(sys.argv[1])))
