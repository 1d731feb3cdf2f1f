"""A program that runs a command, and ends it when its own standard input closes: `python guard.py COMMAND...`.

owl holds the other end of that pipe, and every system closes it when owl ends, even by a kill. The command's output
is the guard's, and so is its exit status."""

import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

PATIENCE_SECONDS = 3.0
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def main(command: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or the command would inherit that it is ignored
    try:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=sys.stdout, stderr=sys.stdout, creationflags=NO_WINDOW
        )
    except OSError as error:
        print(f"{command[0]} cannot be started: {error.strerror}")
        return 1
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda number, frame: ending.set())
    threading.Thread(target=_set_at_end_of_input, args=(ending,), daemon=True).start()
    while not ending.is_set():
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0.2)
    _end(child)
    return 0


def _set_at_end_of_input(event: threading.Event) -> None:
    with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        pipe.read()
    event.set()


def _end(child: subprocess.Popen[bytes]) -> None:
    """End the child and its own children, as a packed executable is two processes."""
    family = []
    with suppress(psutil.Error):
        family = [process := psutil.Process(child.pid), *process.children(recursive=True)]
    if sys.platform != "win32":  # where a program without a console cannot be asked
        child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            child.wait(PATIENCE_SECONDS)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(family, PATIENCE_SECONDS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
