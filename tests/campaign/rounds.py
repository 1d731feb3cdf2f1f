"""A round is one queue, started again and again until it is empty. Then all that owl has left behind is judged."""

import itertools
import random
import shutil
import signal
from collections import Counter
from contextlib import ExitStack

from owl.storage import signatures
from tests.campaign import damage, stand_ins, victim
from tests.campaign.client import Client
from tests.campaign.judge import POWER, Judge
from tests.campaign.trace import Trace
from tests.campaign.work import choose_jobs

CHANGES = 130  # to the disk, at most, before a run is killed
RECORDING_CHANGES = 60  # about so many take a result to its file and its line out of the queue
MAX_RUNS = 1000
FAULTS = [*victim.KINDS_OF_FILE, *stand_ins.MACHINES * 3, *["engine", "record", "work file"] * 2]


def campaign(folder, seed, kills, faults, show=lambda tally: None):
    """Play rounds, and return the count of all that happened. The folder of a round that fails is kept."""
    tally = Counter()
    for number in itertools.count():
        if tally["kills"] >= kills and tally["faults"] >= faults:
            return tally
        place = folder / f"{seed}-{number}"
        try:
            tally += Round(place, random.Random(place.name), workers=(2, 1, 1, 3, 1)[number % 5]).play()
        except AssertionError as error:
            error.add_note(f"See {place}")
            raise
        shutil.rmtree(place)
        show(tally)


class Round:
    """`place` gets owl's folder `work`, its -tmpDir `tmp`, the results that were moved away, and a `trace` to read."""

    def __init__(self, place, rng, workers):
        self._place, self._folder, self._rng, self._workers = place, place / "work", rng, workers
        self._folder.mkdir(parents=True)
        (place / "tmp").mkdir()
        self._file_system = rng.choice(["usual"] * 4 + ["FAT", "FAT under FUSE"])
        self._has_tmp_dir = rng.random() < 0.5
        self._cleanup_chance = rng.choice([0, 0.1, 0.5, 0.9])  # in each run but the last, which has it
        self._words = f"-proof {POWER} -workers {workers} -stage2 {rng.choice(['pairing', 'polynomial'])}".split()
        self._tally = Counter(["rounds", f"rounds: -workers {workers}", f"rounds: {self._file_system} file system"])
        self._history = []
        self._live_lock = None  # that of another owl, which runs all along

        self._jobs = jobs = choose_jobs(self._folder, rng)
        self._trace = Trace(jobs, self._tally)
        self._client = Client(self._folder, jobs, rng, lambda action: self._count(f"client: {action}"))
        self._foreign_files = damage.write_foreign_files(place, jobs.values(), rng)
        if rng.random() < 0.5:
            p = next(iter(jobs.values())).exponent
            damage.write_gpuowl_test(self._folder, p, POWER, rng)
            for what in "computed", "saved":
                self._listen(what, p, "PRP savefile", [damage.GPUOWL_KS[0]])
            self._listen("fault", p, "damaged", "iteration number in a savefile of gpuowl's")

    def play(self):
        try:
            assert any(self._run_with_mishaps() for _ in range(MAX_RUNS)), "the queue makes no headway"
            assert self._run(victim.Plan([*self._words, "-cleanup", *self._tmp_dir_flag()])) == 0
            scene = self._place, self._jobs, self._client, self._trace, self._foreign_files
            Judge(*scene, has_links=self._file_system == "usual", tally=self._tally).judge()
        finally:
            (self._place / "trace").write_text("".join(f"{entry}\n" for entry in self._history))
        return self._tally

    def _run_with_mishaps(self):
        """Run owl once. Return True if it came to its end, and the client has no more lines for it."""
        rng = self._rng
        while rng.random() < 0.4:
            self._client.act(is_owl_running=False)
        if rng.random() < 0.3 and (harm := damage.damage_file(self._place, self._exponents_at_risk(), rng)):
            self._listen("fault", *harm)
        plan = self._make_plan()
        with ExitStack() as for_this_run:
            may_fail = self._spoil_the_system(plan, for_this_run)
            status = self._run(plan, may_fail)
        if status == 0 and self._client.has_more_lines:
            self._client.add_line()
            return False
        return status == 0

    def _make_plan(self):
        rng = self._rng
        kill_at = rng.randint(1, CHANGES)
        plan = victim.Plan([*self._words], rng.choice(FAULTS), rng.randrange(kill_at) // 2, kill_at, client_chance=0.01)
        if rng.random() < 0.3:
            plan.kill_at, plan.kill_after_result = 2 * CHANGES, rng.randint(1, RECORDING_CHANGES)
        if self._workers > 1 and rng.random() < 0.3:
            plan.worker_kill_at = rng.randint(1, 30)
        if rng.random() < self._cleanup_chance:
            plan.words.append("-cleanup")
        return plan

    def _spoil_the_system(self, plan, for_this_run):
        """Bring about one more fault, or none. Return words that owl's complaint must then have, if it may complain."""
        rng, lot, lock = self._rng, self._rng.random(), damage.free_lock(self._folder, self._rng)
        if self._has_tmp_dir and lot < 0.1:
            self._listen("fault", 0, "forgotten", "-tmpDir")
            return None
        plan.words += self._tmp_dir_flag()
        if self._has_tmp_dir and lot < 0.2:
            for_this_run.enter_context(damage.unmounted(self._place / "tmp"))
            self._listen("fault", 0, "not mounted", "-tmpDir")
            return "which is missing"
        if lot > 0.93:
            for_this_run.enter_context(damage.unusable(self._folder / "proof"))
            self._listen("fault", 0, "unusable", "proof/")
            return "proof"
        if lot > 0.88 and lock:
            plan.clock_step = rng.choice([-1, 1]) * rng.choice([5, 3600, 10**8])
            self._live_lock = lock
            lock.write_text(signatures.signature())
            self._listen("fault", 0, "stepped", "clock, with a lock of a live owl")
        elif lot > 0.85 and lock:
            damage.leave_lock(lock)
            self._listen("fault", 0, "left behind", "lock")
        return None

    def _run(self, plan, may_fail=None):
        """Run owl, check how it ends, and return its status."""
        plan.file_system, start = self._file_system, len(self._history)
        self._history.append(plan)
        status = victim.run(self._folder, plan, self._rng, self._listen)
        notes = self._history[start + 1 :]
        self._history.append(f"status {status}")
        self._release_live_lock()
        causes = [may_fail, ("worker killed", 0) in notes and "its process ended by signal 9"]
        for complaint in (note[2] for note in notes if note[0] == "complained"):
            assert any(cause and cause in complaint for cause in causes), complaint
        assert status != -signal.SIGALRM, "owl hangs"
        assert status in (0, 1, -signal.SIGKILL), f"owl ended with status {status}"
        for lock in self._folder.glob("*.lck"):
            assert signatures.is_signature((lock / "owner" if lock.is_dir() else lock).read_text()), "an unsigned lock"
        if status == -signal.SIGKILL:
            self._tally.update(["kills", "killed: owl"])
        return status

    def _listen(self, *note):
        self._history.append(note)
        match note[0]:
            case "client's turn":
                self._client.act(is_owl_running=True)
            case "waits":
                self._release_live_lock()
            case "worker killed":
                self._tally.update(["kills", "killed: a worker"])
            case "complained":
                pass
            case _:
                self._trace.add(*note)

    def _count(self, name):
        self._history.append(name)
        self._tally[name] += 1

    def _release_live_lock(self):
        if lock := self._live_lock:
            assert lock.is_file() and lock.read_text() == signatures.signature(), "owl broke the lock of a live owl"
            lock.unlink()
            self._live_lock = None

    def _tmp_dir_flag(self):
        return ["-tmpDir", "../tmp"] if self._has_tmp_dir else []

    def _exponents_at_risk(self):
        """Return those that are queued, or whose record has steps left."""
        queue = "".join(path.read_text() for path in self._folder.glob("worktodo.txt"))
        exponents = sorted({job.exponent for job in self._jobs.values()})
        return [p for p in exponents if f",{p}," in queue or (self._folder / f"owl-records/{p}.pending").exists()]
