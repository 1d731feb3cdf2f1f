"""Verifies a proof. A fault of the device cannot change the answer."""

import math
from contextlib import closing
from pathlib import Path

from gmpy2 import mpz

from owl.arithmetic.engine import EngineFactory
from owl.arithmetic.exact import divide, reduce
from owl.errors import OwlError
from owl.gimps import proofs
from owl.gimps.proofs import Proof
from owl.gimps.savefiles import PrpState
from owl.stop import Stop
from owl.storage.series import NoFiles
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.gerbicz import Chain, res64
from owl.tasks.checking.recovery import Recovery, open_engine
from owl.tasks.checking.schedule import Options
from owl.tasks.checking.squarings import Squarings
from owl.tasks.events import Notice, Report
from owl.tasks.proof.folding import Folding, start_hashing
from owl.tasks.proof.points import spans
from owl.tasks.prp import residue_types


def verify_proof(path: Path, factory: EngineFactory, report: Report, stop: Stop) -> None:
    """Report what the proof file proves, or raise OwlError if it is not valid. Nothing is saved."""
    proof = proofs.load(path)
    p = proof.exponent
    if p == 2:
        raise OwlError(f"{path} is refused: M2 is the base itself, and has no proof")
    with closing(open_engine(p, factory, Chain, report)) as recovery:
        if not is_valid(proof, recovery, Checkpointer(NoFiles(p), report, stop)):
            raise OwlError(f"{path} is not a valid proof: it is damaged, or its test went wrong")
    text = f"{path} is a valid proof of power {proof.power}"
    if proof.squarings == p:  # a proof of version 1 ends after more squarings, and gives no verdict
        residue = divide(proof.final, 9, p)
        is_prime = residue_types.is_probable_prime(residue, p, proof.factors, stop.raise_if_requested)
        number = "the cofactor" if proof.factors else f"2^{p} - 1"
        text += f": res64 {res64(residue):016x}, {number} is {'a probable prime' if is_prime else 'composite'}"
    report(Notice(text))


def is_valid(proof: Proof, recovery: Recovery[Chain], checkpointer: Checkpointer[PrpState]) -> bool:
    """Return True if the proof is valid. The last claim is computed twice, and its squarings are Gerbicz-checked."""

    def last_claim(chain: Chain) -> tuple[mpz, mpz] | None:
        hashes = [start_hashing(proof) for _ in range(2)]
        first, second = (
            Folding(chain, shift).last_claim(proof, hs, checkpointer.check_stop) for shift, hs in enumerate(hashes)
        )
        chain.engine.write(chain.scratch, proof.final)
        chain.engine.copy(chain.x, chain.scratch)
        is_healthy = chain.engine.read(chain.x) == proof.final and chain.passes_known_answer(proof.final)
        return first if first == second and is_healthy else None

    recovery.reset_failure_streak()
    a, b = recovery.retry(last_claim, 0, 0)
    if reduce(a * math.prod(proof.factors), proof.exponent) == 0:  # A = B = 0 mod the cofactor would prove nothing
        return False
    last_span = spans(proof.squarings, proof.power)[-1]
    return bool(Squarings("verify", a, last_span, Options(), recovery, checkpointer).run() == b)
