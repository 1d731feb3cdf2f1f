"""Judges all that a round has left behind. Whatever it excuses is counted under a name that begins with "excused"."""

import hashlib
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from tests.campaign.client import Client
from tests.campaign.trace import Trace
from tests.tasks.proof.kit import true_proof

POWER = 3
SAVEFILES = ".prp", ".ll", ".errors", ".bad"
LASTING = re.compile(
    r"tmp|sent-\d+|trace|work(/(worktodo\.txt|results\.txt|gpuowl\.log|owl\.lock|owl-status\.json|proof-tmp"
    r"|factors\.txt|proof(/[^/]+\.proof)?|owl-records(/\d+\.(json|copy)|/expected\.json)?))?"
)


@dataclass
class Judge:
    place: Path
    jobs: dict
    client: Client
    trace: Trace
    foreign_files: dict
    has_links: bool
    tally: Counter

    def judge(self):
        """Raise AssertionError at the first thing that is wrong."""
        found = defaultdict(list)
        for result in self.client.all_results():
            found[self.trace.id_of(result["exponent"], result.get("aid"))].append(result)
            assert "aid" in result or self.trace.id_of(result["exponent"], None) in self.client.begin_without_id, result
        assert found.keys() == self.jobs.keys(), f"no result for {self.jobs.keys() - found.keys()}"
        found = {aid: self._without_excused_repeats(aid, results) for aid, results in found.items()}
        for aid, results in found.items():
            self._judge_results(aid, results)
            redone, faults = self.trace.redone[aid], self.trace.faults[aid]
            assert redone <= len(faults), f"{self.jobs[aid].exponent} {aid} redid {redone} intervals after {faults}"
        self._judge_proofs(found)
        self._judge_files([aid for aid, results in found.items() if results[-1].get("status") == "P"])
        self.tally["intervals redone"] += self.trace.redone.total()

    def _without_excused_repeats(self, aid, results):
        """Return the results without those that a later one rightly repeats or replaces."""
        kept, faults = [], self.trace.faults[aid]
        for result, later in zip(results, [*results[1:], {}], strict=True):
            differences = {name for name in result | later if result.get(name) != later.get(name)} - {"aid"}
            is_proof_lost = any(target == "proof" and harm != "full disk" for harm, target in faults)
            if is_proof_lost:  # the end of the test was then run again
                differences -= {"timestamp", "errors"}
            if not differences and not self.has_links and result in self.client.unconfirmed:
                self.tally["excused: a result written again, as FAT kept no sign of it after a kill"] += 1
            elif differences == {"proof"} and _power(later) < _power(result) and is_proof_lost:
                self.tally["excused: a result replaced, as both its proof and a residue were destroyed"] += 1
            else:
                kept.append(result)
        return kept

    def _judge_results(self, aid, results):
        for expected, result in itertools.zip_longest(self.jobs[aid].results, results, fillvalue={}):
            self.tally["results"] += 1
            is_right = expected and expected.items() <= (dict.fromkeys(expected) | result).items()
            assert is_right, f"{aid}: {result} is not {expected}"

    def _judge_proofs(self, found):
        named = set()
        for aid, results in found.items():
            job = self.jobs[aid]
            for result in (result for result in results if result["worktype"] == "PRP-3"):
                if (power := _power(result)) < POWER:
                    assert aid in self.trace.lost_a_residue, f"{job.exponent} {aid} has a proof of power {power}"
                    self.tally["excused: a proof of lower power, as a residue was destroyed or found no room"] += 1
                if power:
                    named.add(proof := true_proof(job.exponent, power, job.factors))
                    assert result["proof"]["md5"] == hashlib.md5(proof).hexdigest(), result
                    self.tally["proofs"] += 1
        there = {*self.client.uploaded, *(path.read_bytes() for path in self.place.glob("work/proof/*.proof"))}
        assert named == there, f"proofs are missing or named by no result: {[proof[:70] for proof in named ^ there]}"

    def _judge_files(self, primes):
        """The last run had -cleanup, which leaves the savefiles of a prime, the files of others, and nothing else."""
        assert not (self.place / "work/worktodo.txt").read_text()
        for path, content in self.foreign_files.items():
            assert path.exists() and path.read_bytes() == content, f"{path} is not owl's to change"
        wanted = set(self.foreign_files)
        for aid in primes:
            p = self.jobs[aid].exponent
            saved = [path for path in self.place.glob(f"work/*{p}/**/{p}*") if path.suffix in SAVEFILES]
            lost = self.trace.last_savefiles[aid] - {(path.name, path.stat().st_ino) for path in saved}
            assert not lost, f"savefiles of a prime are gone: {lost}"
            wanted.update(saved)
        wanted.update(*(path.parents for path in wanted))
        names = [str(path.relative_to(self.place)) for path in self.place.rglob("*") if path not in wanted]
        assert not (left := [name for name in names if not LASTING.fullmatch(name)]), f"left over: {left}"


def _power(result):
    return result.get("proof", {}).get("power", 0)
