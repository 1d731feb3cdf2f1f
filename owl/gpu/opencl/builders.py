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
from functools import cache
from pathlib import Path
from queue import SimpleQueue

from owl.gpu.opencl.cache import cached_build, path_of
from owl.gpu.opencl.devices import Device, choose_device

MAX_BUILDERS = 6
_MEMORY_A_BUILDER = 8 * 2**30  # each takes some hundred MB of the card's memory, which must fit in what owl leaves free

_Job = tuple[Future[None], str]  # the text is what the builder reads


def start(device: Device, text: str, options: Sequence[str]) -> None:
    """Have a program built, unless it has been before. This returns at once."""
    if (path := path_of(device, text, options)) not in _builds and not path.exists():
        _builds[path] = Future()
        _jobs_of(device).put((_builds[path], json.dumps([device.number, text, options])))


def finish(device: Device, text: str, options: Sequence[str]) -> None:
    """Wait for the program's builder if it is running, and call it off if it has not begun."""
    if _builds and (build := _builds.get(path_of(device, text, options))) and not build.cancel():
        build.result()


def count(device: Device) -> int:
    """Return how many builders may run at once. A CPU that does the work has no core to spare for one."""
    if not device.is_card:
        return 0
    return min(
        MAX_BUILDERS, max(1, min((os.cpu_count() or 1) // 2, device.handle.global_mem_size // _MEMORY_A_BUILDER))
    )


_builds: dict[Path, Future[None]] = {}


@cache
def _jobs_of(device: Device) -> SimpleQueue[_Job]:
    """Return the device's queue of jobs, with threads that each keep one builder running."""
    jobs: SimpleQueue[_Job] = SimpleQueue()
    for _ in range(count(device)):
        threading.Thread(target=_serve, args=(jobs,), name="builder", daemon=True).start()
    return jobs


def _serve(jobs: SimpleQueue[_Job]) -> None:
    while True:
        build, request = jobs.get()
        if build.set_running_or_notify_cancel():
            try:
                with suppress(OSError):
                    _run_builder(request)
            finally:
                build.set_result(None)


def _run_builder(request: str) -> None:
    """Run a builder to its end, or to the end of this process."""
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path for path in sys.path if path)}
    silent = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, env=environment) as builder:
        atexit.register(builder.kill)
        builder.communicate(request.encode())
        atexit.unregister(builder.kill)


if __name__ == "__main__":
    number, program_text, program_options = json.load(sys.stdin)
    cached_build(choose_device(number), program_text, program_options)
