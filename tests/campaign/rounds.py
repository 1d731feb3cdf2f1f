"""A round is one queue, started again and again until it is empty. Then all that owl has left behind is judged."""

import hashlib
import itertools
import random
import shutil
import signal
from collections import Counter, defaultdict

from owl.storage.series import KEPT
from tests.campaign import damage, stand_ins, victim
from tests.campaign.work import write_queue
from tests.conftest import results
from tests.tasks.proof.kit import true_proof

POWER = 3
CHANGES = 110  # to the disk, at most, before a run is killed; a whole round makes about 1,500
MOST_RUNS = 1000
LASTING = {"worktodo.txt", "results.txt", "gpuowl.log", "owl.lock", "owl-status.json", "proof", "proof-tmp"}


def campaign(folder, seed, kills, faults, show=lambda tally: None):
    """Gives the count of all that happened. The folder of a round that fails is kept."""
    tally = Counter()
    for number in itertools.count():
        if tally["kills"] >= kills and tally["faults"] >= faults:
            return tally
        place = folder / f"{seed}-{number}"
        place.mkdir(parents=True)
        tally += Round(place, random.Random(place.name)).play()
        shutil.rmtree(place)
        show(tally)


class Round:
    def __init__(self, folder, rng):
        self._folder, self._rng = folder, rng
        self._jobs = write_queue(folder, rng)
        self._words = f"-cleanup -proof {POWER} -stage2 {rng.choice(['pairing', 'polynomial'])}".split()
        self._tally = Counter(rounds=1)
        self._faults = defaultdict(list)  # by exponent, as is the next
        self._redone = Counter()  # save intervals, apart from those that a kill cut short
        self._saves = defaultdict(list)

    def play(self):
        assert any(self._run() for _ in range(MOST_RUNS)), f"{self._folder}: the queue makes no headway"
        self._judge_results()
        self._judge_files()
        for exponent, intervals in self._redone.items():
            assert intervals <= len(self._faults[exponent]), f"{self._folder}: {exponent} redid {intervals} intervals"
        return self._tally + Counter({"intervals redone": self._redone.total()})

    def _run(self):
        """Whether owl came to its end."""
        rng, fault = self._rng, None
        if (lot := rng.random()) < 0.03:
            self._heed(*damage.leave_lock(self._folder, rng))
        elif lot < 0.25 and (harm := damage.damage_file(self._folder, rng)):
            self._heed(*harm)
        else:
            fault = rng.choice([*victim.KINDS_OF_FILE, *stand_ins.MACHINES * 4, "engine", "engine"])
        kill_at = rng.randint(1, CHANGES)
        status, trace = victim.run(self._folder, self._words, rng, fault, rng.randrange(kill_at) // 2, kill_at)
        assert status != -signal.SIGALRM, f"{self._folder}: owl hangs"
        assert status in (0, -signal.SIGKILL), f"{self._folder}: owl ended with status {status}"
        assert all(lock.stat().st_size for lock in self._folder.glob("*.lck")), f"{self._folder}: an unsigned lock"
        self._tally["kills"] += status != 0
        for entry in trace:
            self._heed(*entry)
        return status == 0

    def _heed(self, what, exponent, *details):
        if what == "fault":
            self._faults[exponent].append(tuple(details))
            self._tally.update(["faults", ": ".join(details)])
        elif what == "none loads":  # with every savefile destroyed, the work must start again
            (kind,) = details
            if sum(self._faults[exponent].count((harm, kind)) for harm in ("damaged", "truncated")) >= KEPT:
                self._tally["starts with every savefile destroyed"] += 1
                self._saves[exponent, kind].clear()
        elif what == "failed":
            self._tally["failed checks"] += 1
            saves = self._saves[exponent, "LL savefile"]  # LL saves before its check, and so is counted below
            self._redone[exponent] += saves[-1:] != [list(details)]
        elif details[0] != "verification checkpoint":  # a proof that fails is built and verified again from its start
            kind, position, _ = details
            saves = self._saves[exponent, kind]
            while saves and saves[-1] >= position:
                saves.pop()
                self._redone[exponent] += 1
            saves.append(position)

    def _judge_results(self):
        found, proofs = defaultdict(list), {}
        for result in results(self._folder / "results.txt"):
            found[result["aid"]].append(result)
        assert found.keys() == self._jobs.keys(), self._folder
        for aid, job in self._jobs.items():
            faults = self._faults[job.exponent]
            for expected, result in itertools.zip_longest(job.results, found[aid], fillvalue={}):
                self._tally["results"] += 1
                if not (expected and expected.items() <= (dict.fromkeys(expected) | result).items()):
                    assert _may_be_missed(expected, result, faults), f"{self._folder}: {result} is not {expected}"
                    self._tally[f"changed by an unseen flip: {expected['worktype']}"] += 1
                    break
                if result["worktype"] == "PRP-3":
                    proofs |= self._judge_proof(result, job, faults)
        assert {path.name: path.read_bytes() for path in self._folder.glob("proof/*")} == proofs, self._folder

    def _judge_proof(self, result, job, faults):
        power = result.get("proof", {}).get("power", 0)
        if power < POWER:
            assert any(target in ("proof residue", "proof", "other file or folder") for _, target in faults), result
            self._tally["proofs of lower power"] += 1
        if not power:
            return {}
        proof = true_proof(job.exponent, power, job.factors)
        assert result["proof"]["md5"] == hashlib.md5(proof).hexdigest(), f"{self._folder}: {result}"
        names = {f"{job.exponent}-{n}.proof": n for n in range(1, power + 1)}
        left = {name: n for name, n in names.items() if (self._folder / "proof" / name).exists()}
        if power not in left.values():  # it was destroyed after its result was written
            assert any(name != "full disk" and target == "proof" for name, target in faults), result
            self._tally["proofs lost after their result"] += 1
        assert len(left) <= 1, self._folder
        return {name: true_proof(job.exponent, n, job.factors) for name, n in left.items()}

    def _judge_files(self):
        """-cleanup leaves the savefiles of a prime, and nothing else."""
        assert not (self._folder / "worktodo.txt").read_text(), self._folder
        primes = [result["exponent"] for result in results(self._folder / "results.txt") if result.get("status") == "P"]
        kept = LASTING | {f"{prefix}{p}" for p in primes for prefix in ("", "ll-")} | {"owl-records"}
        left = [path for path in self._folder.iterdir() if path.name not in kept]
        assert all(any(self._folder.glob(f"*/{p}-*")) for p in primes), self._folder
        assert not [*left, *self._folder.glob("proof-tmp/*"), *self._folder.glob("*/proof/*")], (self._folder, left)


def _may_be_missed(expected, result, faults):
    """LL may come out composite with another residue, and stage 2 may lose a factor. Neither may find what is not."""
    excuses = {("LL", "C"): "engine", ("P-1", "NF"): "bank"}
    machine = excuses.get((result.get("worktype"), result.get("status")))
    is_of_stage_1 = expected.get("worktype") == "P-1" and not expected["b2"]
    return (
        expected.get("worktype") == result.get("worktype") and not is_of_stage_1 and ("flipped bit", machine) in faults
    )
