"""One run of the `owl` command, in a forked process that meets a fault and a kill, and keeps a trace of what it does.

Both are timed by the count of changes to the disk, which frequent saves keep rising all through the work."""

import errno
import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path

from owl.cli import main as cli
from owl.storage.series import KEPT
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import Recovery
from tests.campaign import stand_ins

HANG_SECONDS = 120
KINDS_OF_FILE = {
    "lock": ".lck",
    "work file": "worktodo.txt",
    "results": "results.txt",
    "log": ".log",
    "status": "owl-status",
    "proof": ".proof",
    "proof residue": "/proof/",
    "PRP savefile": ".prp",
    "LL savefile": ".ll",
    "Cert checkpoint": ".cert",
    "P-1 checkpoint": ".pm1",
    "TF checkpoint": ".tf",
    "verification checkpoint": ".verify",
    "other file or folder": "",
}


def kind_of_file(path):
    return next(kind for kind, mark in KINDS_OF_FILE.items() if mark in str(path))


def run(folder, words, rng, fault=None, fault_at=0, kill_at=None):
    """Gives the exit status and the trace. `fault` is a kind of file, whose next write finds the disk full, or a
    machine, in which a bit flips."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        try:
            os.chdir(folder)
            _Victim(rng, fault, fault_at, kill_at, writer).install()
            os._exit(cli.main([*words, *stand_ins.FLAGS]))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        trace = [json.loads(line) for line in pipe]
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), trace


class _Victim:
    def __init__(self, rng, fault, fault_at, kill_at, trace):
        self._rng, self._fault, self._fault_at, self._kill_at, self._trace = rng, fault, fault_at, kill_at, trace
        self._changes = 0
        self._steps_to_flip = rng.randrange({"engine": stand_ins.INTERVAL, "bank": 40}.get(fault, 1))
        self._opened = {}  # by each thread, last

    def install(self):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(HANG_SECONDS)
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
        sys.setswitchinterval(1e-4)
        stand_ins.save_often(setattr)
        self._device = stand_ins.Device(setattr, self._rng, self._flipped)
        self._install_trace()
        # No power is cut here, so nothing need reach the disk. But it is in a sync that a full disk often shows.
        os.fsync = lambda descriptor: self._write(self._opened.get(threading.get_ident(), ""))
        sys.addaudithook(self._audit)

    def _install_trace(self):
        resume, save, failed = Checkpointer.resume, Checkpointer.save, Recovery.failed

        def traced_resume(checkpointer, *objection):
            state = resume(checkpointer, *objection)
            if state is None and len(checkpointer.files.newest_first()) >= KEPT:
                self._note("none loads", checkpointer.files.exponent, kind_of_file(checkpointer.files.path(0)))
            return state

        def traced_save(checkpointer, state, k):
            save(checkpointer, state, k)
            self._note(
                "saved", checkpointer.files.exponent, kind_of_file(checkpointer.files.path(0)), _position(state), k
            )

        def traced_failure(recovery, k, back_to):
            self._note("failed", recovery.exponent, k)
            failed(recovery, k, back_to)

        Checkpointer.resume, Checkpointer.save, Recovery.failed = traced_resume, traced_save, traced_failure

    def _note(self, *fields):
        os.write(self._trace, json.dumps(fields).encode() + b"\n")

    def _audit(self, event, arguments):
        path = arguments[0] if arguments else None
        is_write = event == "open" and not isinstance(path, int) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (is_write or event in ("os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir")):
            return
        self._changes += 1
        if self._changes == self._kill_at:
            self._kill()
        if is_write:
            self._opened[threading.get_ident()] = path
        needs_room = is_write or event in ("os.rename", "os.link") or (event == "os.mkdir" and not os.path.exists(path))  # noqa: PTH110
        if needs_room and self._rng.random() < 0.5:  # or else a later step of the same write
            self._write(path)

    def _kill(self):
        """Between two changes to the disk, or wherever owl is a moment later."""
        kill = os.getpid(), signal.SIGKILL
        if self._rng.random() < 0.5:
            os.kill(*kill)
        threading.Timer(self._rng.uniform(0, 0.01), os.kill, kill).start()

    def _write(self, path):
        if self._is_due(kind_of_file(path)):
            self._strike("full disk")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    def _flipped(self, machine, value):
        if not self._is_due(machine):
            return None
        self._steps_to_flip -= 1
        if self._steps_to_flip >= 0:
            return None
        self._strike("flipped bit")
        return value ^ 1 << self._rng.randrange(32 if machine == "searcher" else self._device.exponent)

    def _is_due(self, target):
        return target == self._fault and self._changes >= self._fault_at

    def _strike(self, name):
        target, self._fault = self._fault, None
        self._note("fault", self._device.exponent, name, target)


def _position(state):
    """It rises with the work, through both stages of P-1 and all levels of trial factoring."""
    if hasattr(state, "bits_left"):
        return -state.bits_left, state.high
    return (state.bits, state.classes, state.within) if hasattr(state, "classes") else (state.k,)
