"""One tiny line of each kind of work, on a device that a test can make go wrong in the middle of it."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path

from tests import oracle
from tests.campaign import stand_ins, work
from tests.conftest import results
from tests.runner.kit import AID, WORK
from tests.tasks.proof.kit import true_proof

POWER = 2


@dataclass(frozen=True)
class Kind:
    make: object
    machine: str
    suffix: str | None  # of its saved states
    flags: tuple = ()


def _pm1(p):
    return work.pm1(p, finding_stage=2)


def _verification(p):
    Path("given.proof").write_bytes(true_proof(p, POWER))
    return work.Job(p, "Verify=given.proof", [])


KINDS = {
    "PRP": Kind(work.prp, "engine", ".prp"),
    "cofactor": Kind(work.cofactor, "engine", ".prp"),
    "proof": Kind(work.prp, "engine", ".verify"),  # as it is checked, after its test
    "verification": Kind(_verification, "engine", None),
    "LL": Kind(work.ll, "engine", ".ll"),
    "Cert": Kind(lambda p: work.cert(p, Path()), "engine", ".cert"),
    "stage 1": Kind(_pm1, "engine", ".pm1"),
    "pairing": Kind(_pm1, "bank", ".pm1", ("-stage2", "pairing")),
    "polynomial": Kind(_pm1, "bank", ".pm1", ("-stage2", "polynomial")),
    "TF": Kind(lambda p: work.tf(p, has_factor=True, levels=[26]), "searcher", ".tf26"),
}


class Case:
    """Queues one line of a kind in the current folder, and runs owl on it."""

    def __init__(self, name, owl, patch):
        self.name, self._owl, self._patch = name, owl, patch
        self.kind = kind = KINDS[name]
        self.job = next(filter(None, map(kind.make, work.EXPONENTS)))
        self.line = self.job.line.format(AID)
        self.flags = *stand_ins.FLAGS, "-proof", str(POWER), *kind.flags
        WORK.write_text(self.line)
        stand_ins.save_often(patch)

    def run(self, mishap=None, **more):
        self.plug_in(mishap, **more)
        return self._owl(*self.flags)

    def plug_in(self, mishap=None, **more):
        """Pass each value that the kind's machine makes through `mishap`, from the third save of that machine's work.

        For work that is never saved, that is from the hundredth value."""
        saves, values, is_under_way = set(), itertools.count(), False

        def fault(machine, value):
            nonlocal is_under_way
            if not mishap or machine != self.kind.machine:
                return None
            if is_under_way:
                return mishap(value)
            if self.kind.suffix:
                saves.update(self.saved())
                is_under_way = len(saves) >= 3 + 3 * (machine == "bank")  # those of stage 1 are still there
            else:
                is_under_way = next(values) == 100
            return None

        stand_ins.Device(self._patch, random.Random(1), fault, bank_bytes=4000, **more)

    def saved(self):
        return sorted(Path().glob(f"*/*{self.kind.suffix}")) if self.kind.suffix else []

    def contents(self):
        return {path: path.read_bytes() for path in self.saved()}

    def assert_waiting(self):
        assert (results(), WORK.read_text()) == ([], self.line)
        assert len(self.saved()) >= 3 or not self.kind.suffix

    def assert_done(self, run, left=b"", power=POWER):
        """Assert that the results are right, and that only `left` stays in the work file."""
        p, expected = self.job.exponent, self.job.results
        assert (run.status, WORK.read_bytes(), len(results())) == (0, left, len(expected))
        for result, fields in zip(results(), expected, strict=True):
            assert {name: result.get(name) for name in fields} == fields
            if result["worktype"] == "PRP-3":
                (proof,) = Path("proof").iterdir()
                assert (result["proof"]["power"], proof.read_bytes()) == (power, true_proof(p, power, self.job.factors))
        assert expected or f"valid proof of power {POWER}: res64 {oracle.hex64(oracle.fermat(p))}" in run.out
