"""A line of text that identifies a running owl, for locks and the status file.

    owl host=<name> pid=<process ID> started=<start time>[ boot=<boot ID>/<PID namespace>]

The start time tells a process from a later one with the same ID. With `boot`, as on Linux, it counts clock ticks since
that boot, which setting the clock does not change. Without, it is in seconds since 1970: on other systems, and from
owl 0.1.0."""

import os
import re
import socket
import sys
from functools import cache
from pathlib import Path

import psutil

_SIGNATURE = re.compile(
    r"owl host=(?P<host>.*) pid=(?P<pid>\d{1,9}) started=(?P<started>\d{1,15})"
    r"(?: boot=(?P<boot>[\w-]+)/(?P<namespace>\d+))?\r?\n",
    re.ASCII,
)
_ROUNDING_SECONDS = 2


def signature() -> str:
    """Return this process's signature."""
    return _signature_of(os.getpid())


def is_signature(text: str) -> bool:
    return bool(_SIGNATURE.fullmatch(text))


def is_alive(signed: str) -> bool | None:
    """Return whether the owl with that signature still runs, or None if this process cannot tell."""
    owner = _SIGNATURE.fullmatch(signed)
    if not owner or owner["host"] != socket.gethostname():
        return None
    pid, started = int(owner["pid"]), int(owner["started"])
    if owner["boot"]:
        if not (here := _boot_and_namespace()):
            return None
        if owner["boot"] != here[0]:
            return False
        if owner["namespace"] != here[1]:  # in another container, where process IDs have other meanings
            return None
    if pid == os.getpid():
        return signed == signature()
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        if owner["boot"]:
            return _start_ticks(pid) == started
        if abs(process.create_time() - started) <= _ROUNDING_SECONDS:
            return True
        # Either the ID now belongs to another process, or the clock has been set. On Windows that moves no start time.
        return None if sys.platform != "win32" and re.search("owl|python", process.name().lower()) else False
    except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        return False
    except (psutil.AccessDenied, PermissionError):
        return None


@cache
def _signature_of(pid: int) -> str:
    if here := _boot_and_namespace():
        started = f"{_start_ticks(pid)} boot={'/'.join(here)}"
    else:
        started = f"{psutil.Process(pid).create_time():.0f}"
    return f"owl host={socket.gethostname()} pid={pid} started={started}\n"


def _boot_and_namespace() -> tuple[str, str] | None:
    """Return Linux's IDs of this boot and of this process's PID namespace, or None on other systems."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip(), str(Path("/proc/self/ns/pid").stat().st_ino)
    except OSError:
        return None


def _start_ticks(pid: int) -> int:
    """Return field 22 of the process's stat file. Field 2, the name in brackets, may hold spaces."""
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[22 - 3])
