"""The other programs in owl's folder: a PrimeNet client, and the user's shell and editor."""

import json
import os
import re
from contextlib import contextmanager, nullcontext, suppress

from tests.conftest import results

NO_ID = "N/A"
STALE_LINES = 5  # in a round, at most


class Client:
    """Queues the jobs, some of them late, and collects the results and proofs. `count` is told of each action."""

    def __init__(self, folder, jobs, rng, count):
        self._folder, self._jobs, self._rng, self._count = folder, jobs, rng, count
        self._work, self._results = folder / "worktodo.txt", folder / "results.txt"
        self.uploaded = []  # the content of each proof
        self.unconfirmed = []  # results that were taken before their record said that they had been written
        self._taken = []  # each a list of results, or the path of a moved file, to which owl may still be writing
        self._seen = set()  # lines that have been in the work file
        self._stale_lines = 0
        self._open = None  # a file that a slow shell has open, and the line that it will write

        firsts = {job.exponent: aid for aid, job in reversed(jobs.items())}
        self.begin_without_id = {aid for aid in firsts.values() if "Cert" not in jobs[aid].line and rng.random() < 0.4}
        self._need_id = sorted(self.begin_without_id)
        repeated = {job.exponent for aid, job in jobs.items() if aid != firsts[job.exponent]}
        early = [aid for aid in firsts.values() if jobs[aid].exponent in repeated or rng.random() < 0.5]
        rng.shuffle(early)
        early += [aid for aid in jobs if aid not in firsts.values() and rng.random() < 0.5]
        self._late = [aid for aid in jobs if aid not in early]
        rng.shuffle(self._late)
        twice = rng.choice(early)
        self._work.write_text("".join(map(self._line, [*early, twice])))
        self._keep_as_it_is(twice)
        count("queued a line twice")

    @property
    def has_more_lines(self):
        return bool(self._late or self._open)

    def act(self, is_owl_running):
        """Do one thing, if it can be done just now."""
        self._seen.update(filter(_is_work, self._queue()))
        actions = [self._take_results, self._move_results, self._upload, self.add_line, self._bring_back_line]
        with suppress(FileExistsError):  # owl has the lock
            self._rng.choice([*actions, lambda: self._give_id(is_owl_running)])()

    def all_results(self):
        taken = [batch if isinstance(batch, list) else results(batch) for batch in self._taken]
        return [result for batch in [*taken, results(self._results)] for result in batch]

    def add_line(self):
        """Write the line of a late job, without a lock. The shell may open the file long before it writes."""
        if self._open:
            self._finish_writing()
        elif self._late:
            aid = self._late.pop()
            name = self._rng.choice(["worktodo.add", "worktodo.txt"])
            self._open = (self._folder / name).open("a"), self._line(aid)
            self._count(f"appended to {name}")
            if self._rng.random() < 0.6:
                self._finish_writing()

    def _finish_writing(self):
        (file, line), self._open = self._open, None
        with file:
            file.write(line)

    def _line(self, aid):
        return self._jobs[aid].line.format(NO_ID if aid in self.begin_without_id else aid) + "\n"

    def _queue(self):
        with suppress(FileNotFoundError):
            return self._work.read_text().splitlines(keepends=True)
        return []

    def _job_without_id(self, exponent):
        """Return the ID of the exponent's job whose line begins without it, or None."""
        return next((aid for aid in self.begin_without_id if self._jobs[aid].exponent == exponent), None)

    def _id_of(self, line):
        aid, exponent = re.search(r"=(\w{32}|N/A),(?:1,2,)?(\d+)", line).groups()
        return self._job_without_id(int(exponent)) if aid == NO_ID else aid

    def _keep_as_it_is(self, aid):
        """Give the job no ID later. One line with an ID and one without would be two assignments."""
        self._need_id = [other for other in self._need_id if other != aid]

    def _give_id(self, is_owl_running):
        """Rewrite the work file, under its lock. With owl stopped, the user may do it whatever lock owl has left."""
        if self._open:
            self._finish_writing()
        with _lock(self._work) if is_owl_running else nullcontext():
            lines = self._queue()
            if line := next((line for line in filter(_is_work, lines) if self._id_of(line) in self._need_id), None):
                aid = self._id_of(line)
                temp = self._folder.parent / "edited"
                temp.write_text("".join(lines).replace(line, line.replace(NO_ID, aid)))
                temp.replace(self._work)
                self._keep_as_it_is(aid)
                self._seen = {seen for seen in self._seen if self._id_of(seen) != aid}
                self._count("gave a line its ID")

    def _bring_back_line(self):
        """Append a line that the file once had."""
        lines = sorted(self._seen)
        if lines and self._stale_lines < STALE_LINES and self._rng.random() < 0.2:
            line = self._rng.choice(lines)
            with self._work.open("a") as file:
                file.write(line)
            self._keep_as_it_is(self._id_of(line))
            self._stale_lines += 1
            self._count("brought back a stale line")

    def _take_results(self):
        with _lock(self._results):
            if self._results.exists():
                self._taken.append(results(self._results))
                self._results.unlink()
                self._note_unconfirmed(self._taken[-1])
                self._count("took results.txt under its lock")

    def _move_results(self):
        if self._results.exists():
            self._taken.append(self._results.rename(self._folder.parent / f"sent-{len(self._taken)}"))
            self._note_unconfirmed(results(self._taken[-1]))
            self._count("moved results.txt without its lock")

    def _note_unconfirmed(self, taken):
        for result in taken:
            for path in self._folder.glob(f"owl-records/{result['exponent']}.*"):
                with suppress(OSError, ValueError, KeyError):  # it may be damaged
                    records = json.loads(path.read_bytes().partition(b"\n")[2])
                    if any((record["status"], record["result"]) == ("finished", result) for record in records):
                        self.unconfirmed.append(result)

    def _upload(self):
        for path in self._folder.glob("proof/*.proof"):
            self.uploaded.append(path.read_bytes())
            path.unlink()
            self._count("uploaded a proof")


def _is_work(line):
    return not line.startswith("#")


@contextmanager
def _lock(path):
    """Hold the file's lock as AutoPrimeNet does, or raise FileExistsError."""
    lock = path.with_name(f"{path.name}.lck")
    os.close(os.open(lock, os.O_CREAT | os.O_EXCL))
    try:
        yield
    finally:
        lock.unlink()
