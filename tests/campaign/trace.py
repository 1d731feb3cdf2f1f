"""Follows what owl computes for each job: that it resumes only its own work, and how much it does twice."""

from collections import Counter, defaultdict

from owl.storage.series import KEPT

_VERIFICATION = "verification checkpoint"  # a proof that fails is built and verified again from its start
# owl makes room for a proof by deleting residues.
_RESIDUE_LOSSES = ("damaged", "proof residue"), ("truncated", "proof residue"), ("full disk", "proof")


class Trace:
    """`jobs` are by their IDs. Of two with one exponent, only the first may run without its ID."""

    def __init__(self, jobs, tally):
        self._tally = tally
        self._first = {job.exponent: aid for aid, job in reversed(jobs.items())}
        self._latest = dict(self._first)  # the job that each exponent was last started for
        self.faults = defaultdict(list)  # by ID, as are the next
        self.redone = Counter()  # save intervals, apart from those that a kill cut short
        self.last_savefiles = {}  # the name and inode of each that a test had at its end
        self.lost_a_residue = set()
        self._computed = defaultdict(list)  # positions, by ID and kind of file, as is the next
        self._saved = defaultdict(list)

    def id_of(self, exponent, aid):
        return aid or self._first[exponent]

    def add(self, what, exponent, *details):
        """Take a note from the run."""
        aid = self._latest.get(exponent)
        match what, *details:
            case "started", line_id:
                self._latest[exponent] = self.id_of(exponent, line_id)
            case "fault", harm, target:
                self.faults[aid].append((harm, target))
                self._tally.update(["faults", f"{harm}: {target}"])
                if (harm, target) in _RESIDUE_LOSSES:
                    self.lost_a_residue.add(aid)
            case ("no room for a residue",):
                self.lost_a_residue.add(aid)
            case "computed", kind, position:
                self._computed[aid, kind].append(position)
            case "resumed", kind, position:
                is_own = kind == _VERIFICATION or position in self._computed[aid, kind]
                assert is_own, f"{exponent} {aid} resumes from a {kind} at {position}, which it never computed"
            case "saved", kind, position:
                saved = self._saved[aid, kind]
                while saved and saved[-1] >= position:
                    saved.pop()
                    self.redone[aid] += kind != _VERIFICATION
                saved.append(position)
            case "none loads", kind:  # with every savefile destroyed, the work must start again
                if sum(self.faults[aid].count((harm, kind)) for harm in ("damaged", "truncated")) >= KEPT:
                    self._tally["starts with every savefile destroyed"] += 1
                    self._saved[aid, kind].clear()
            case "failed", k:
                self._tally["failed checks"] += 1
                self.redone[aid] += self._saved[aid, "LL savefile"][-1:] != [[k]]  # or else it counts when saved again
            case "finished", files:
                self.last_savefiles[aid] = {tuple(file) for file in files}
            case _:
                raise ValueError(what)
