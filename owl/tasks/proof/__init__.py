"""Pietrzak's proof that x[p] = 3^(2^p) mod M, which a small share of the squarings verifies."""

from owl.tasks.proof.collector import Collector
from owl.tasks.proof.places import ProofOptions, UnpublishedError, discard, publish
from owl.tasks.proof.points import MAX_POWER
from owl.tasks.proof.prover import Prover
from owl.tasks.proof.verifier import verify_proof

__all__ = ["MAX_POWER", "Collector", "ProofOptions", "Prover", "UnpublishedError", "discard", "publish", "verify_proof"]
