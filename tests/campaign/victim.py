"""One run of the `owl` command, in a forked process that meets faults and kills, and reports what it does.

All mishaps are timed by the count of changes to the disk, which frequent saves keep rising all through the work."""

import errno
import json
import logging
import multiprocessing
import os
import re
import signal
import stat
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from owl.cli import main as cli
from owl.gimps.residues import Residues
from owl.runner.recorder import Recorder
from owl.runner.workers import manager, process
from owl.runner.workers.worker import Worker
from owl.storage import locks, renames
from owl.storage.series import KEPT
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import Recovery
from tests.campaign import stand_ins

HANG_SECONDS = 60
KINDS_OF_FILE = {
    "lock": r"\.lck",
    "work file": "worktodo",
    "results": r"results\.txt|\.link",
    "record": "owl-records",
    "log": r"\.log",
    "status": "owl-status",
    "proof": r"\.proof|\.waiting",
    "proof residue": r"[0-9]/proof",
    "PRP savefile": r"\.prp",
    "LL savefile": r"\.ll",
    "Cert start": r"\.certstart",
    "Cert checkpoint": r"\.cert",
    "P-1 checkpoint": r"\.pm1",
    "TF checkpoint": r"\.tf",
    "verification checkpoint": r"\.verify",
    "other file or folder": "",
}


def kind_of_file(path):
    return next(kind for kind, mark in KINDS_OF_FILE.items() if re.search(mark, str(path)))


def _is_pipe(descriptor):
    with suppress(OSError):
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    return False


@dataclass
class Plan:
    """What one run meets. Each `_at` is a count of changes to the disk."""

    words: list = field(default_factory=list)
    fault: str | None = None  # a kind of file, whose next write finds the disk full, or a machine, in which a bit flips
    fault_at: int = 0
    kill_at: int | None = None
    kill_after_result: int | None = None  # changes from the moment when a piece of work ends
    worker_kill_at: int | None = None
    client_chance: float = 0  # that owl is held up before a change, while the client acts
    file_system: str = "usual"  # or "FAT", which has no hard links, or "FAT under FUSE", which also lacks renameat2
    clock_step: float = 0


def run(folder, plan, rng, listen):
    """Run owl, pass each of its notes to `listen`, and return its exit status."""
    (notes, notes_end), (answers_end, answers) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        try:
            os.chdir(folder)
            _Victim(plan, rng, notes_end, answers_end).install()
            os._exit(cli.main([*plan.words, *stand_ins.FLAGS]))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)
    os.close(notes_end)
    try:
        with os.fdopen(notes) as pipe:  # it ends when owl and all its workers have gone
            for is_awaited, *note in map(json.loads, pipe):
                listen(*note)
                os.write(answers, b"." * is_awaited)
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    finally:
        os.close(answers)
        os.close(answers_end)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


class _Victim:
    def __init__(self, plan, rng, notes, answers):
        self._plan, self._rng, self._notes, self._answers = plan, rng, notes, answers
        self._owl = os.getpid()
        self._changes = 0  # by this process
        self._steps_to_flip = rng.randrange({"engine": stand_ins.INTERVAL, "bank": 40}.get(plan.fault, 1))
        self._opened = {}  # the last file of each thread

    def install(self):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(HANG_SECONDS)
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
        sys.setswitchinterval(1e-4)
        stand_ins.save_often(setattr)
        self._device = stand_ins.Device(setattr, self._rng, self._flipped)
        self._install_trace()
        self._fork_workers()
        self._change_the_system()
        # No power is cut here, so nothing need reach the disk. But it is in a sync that a full disk often shows.
        os.fsync = lambda descriptor: self._write(self._opened.get(threading.get_ident(), ""))
        sys.addaudithook(self._audit)

    def _install_trace(self):
        run_job, record, failed = Worker._run, Recorder.record, Recovery.failed
        resume, save, save_residue = Checkpointer.resume, Checkpointer.save, Residues.save

        def traced_run(worker, job):
            self._device.exponent = job.start.assignment.exponent
            self._note("started", job.start.assignment.exponent, job.start.assignment.aid)
            run_job(worker, job)

        def traced_record(recorder, task, done):
            if (kind := recorder.kinds.of(done.work)).is_test:
                files = kind.series(done.work)[0].newest_first()
                self._note("finished", done.work.exponent, [(path.name, path.stat().st_ino) for path in files])
            if self._plan.kill_after_result:
                self._plan.kill_at, self._plan.kill_after_result = self._changes + self._plan.kill_after_result, None
            return record(recorder, task, done)

        def traced_resume(checkpointer, *objection):
            state, files = resume(checkpointer, *objection), checkpointer.files
            if state is not None:
                self._note("resumed", files.exponent, kind_of_file(files.path(0)), _position(state))
            elif len(files.newest_first()) >= KEPT:
                self._note("none loads", files.exponent, kind_of_file(files.path(0)))
            return state

        def traced_save(checkpointer, state, k):
            about = checkpointer.files.exponent, kind_of_file(checkpointer.files.path(0)), _position(state)
            self._note("computed", *about)
            save(checkpointer, state, k)
            self._note("saved", *about)

        def traced_save_residue(residues, k, residue):
            try:
                save_residue(residues, k, residue)
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    self._note("no room for a residue", residues.exponent)
                raise

        def traced_failure(recovery, k, back_to):
            self._note("failed", recovery.exponent, k)
            failed(recovery, k, back_to)

        Worker._run, Recorder.record, Recovery.failed = traced_run, traced_record, traced_failure
        Checkpointer.resume, Checkpointer.save, Residues.save = traced_resume, traced_save, traced_save_residue
        cli._complain = lambda message: self._note("complained", 0, message)
        locks.sleep = lambda seconds, stop: self._note("waits", 0, is_awaited=True) or stop.sleep(0.002)

    def _fork_workers(self):
        """Have workers forked, so that they keep the stand-ins. They drop what a spawned process would not have."""
        main, context = process._main, multiprocessing.get_context("fork")

        def forked_main(number, connection, runners_end):
            logging.getLogger("owl").handlers.clear()
            nothing = os.open(os.devnull, os.O_RDONLY)
            for descriptor in set(range(3, 64)) - {nothing, connection.fileno()}:
                if not _is_pipe(descriptor):  # one carries the notes, and one tells the runner that the worker lives
                    os.dup2(nothing, descriptor)
            self._rng.seed(self._rng.random() + number)
            self._changes = 0
            main(number, connection, runners_end)

        process._main, multiprocessing.get_context = forked_main, lambda method: context
        process._GivenAtStart = lambda end: end
        manager.needs_process = lambda settings: False  # one worker shares this process's count of changes

    def _change_the_system(self):
        def no_link(*names):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

        if self._plan.file_system != "usual":
            os.link = no_link
        if self._plan.file_system == "FAT under FUSE":
            renames._LIBC = None
        now, created, step = time.time, psutil.Process.create_time, self._plan.clock_step
        time.time, psutil.Process.create_time = lambda: now() + step, lambda other: created(other) + step

    def _note(self, *fields, is_awaited=False):
        os.write(self._notes, json.dumps([is_awaited, *fields]).encode() + b"\n")
        if is_awaited:
            os.read(self._answers, 1)

    def _audit(self, event, arguments):
        path, plan = arguments[0] if arguments else None, self._plan
        is_write = event == "open" and not isinstance(path, int) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (is_write or event in ("os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir")):
            return
        self._changes += 1
        if self._changes == plan.kill_at:
            self._kill(self._owl)
        if self._changes == plan.worker_kill_at and os.getpid() != self._owl:
            self._kill(os.getpid())
        is_shared = kind_of_file(path) in ("work file", "results", "proof")
        if self._rng.random() < plan.client_chance * (5 if is_shared else 1):
            self._note("client's turn", 0, is_awaited=True)
        if is_write:
            self._opened[threading.get_ident()] = path
        needs_room = is_write or event in ("os.rename", "os.link") or (event == "os.mkdir" and not os.path.exists(path))  # noqa: PTH110
        if needs_room and self._rng.random() < 0.5:  # or else a later step of the same write
            self._write(path)

    def _kill(self, pid):
        """Kill the process between two changes to the disk, or wherever it is a moment later."""

        def kill():
            if pid != self._owl:
                self._note("worker killed", 0)
            if pid in (os.getpid(), os.getppid()):  # or else it has gone, and the ID may be another's
                os.kill(pid, signal.SIGKILL)

        if self._rng.random() < 0.7:
            kill()
        else:
            threading.Timer(self._rng.uniform(0, 0.01), kill).start()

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
        return target == self._plan.fault and self._changes >= self._plan.fault_at

    def _strike(self, name):
        target, self._plan.fault = self._plan.fault, None
        self._note("fault", self._device.exponent, name, target)


def _position(state):
    """Return numbers that rise with the work, through both stages of P-1 and all levels of trial factoring."""
    if hasattr(state, "bits_left"):
        return -state.bits_left, state.high
    return (state.bits, state.classes, state.within) if hasattr(state, "classes") else (state.k,)
