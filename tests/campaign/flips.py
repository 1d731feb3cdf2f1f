"""python -m tests.campaign.flips: what becomes of one fault on a real OpenCL device.

Each trial runs a short task on the real kernels, with one fault from `device_faults`. The outcome is compared with
gmpy2's. The trials of a kind of work are spread evenly over the number types, the two carries and the faults."""

import math
import os
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import typer
from gmpy2 import prev_prime

from owl.arithmetic.engine import Feature
from owl.arithmetic.exact import ExactBank, ExactBankFactory, ExactEngine
from owl.arithmetic.searcher import classes, level
from owl.arithmetic.searcher.audit import audit
from owl.arithmetic.spectrum_bank import Offer
from owl.gimps.assignments import CertAssignment, LlAssignment, PrpAssignment
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import tables
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.number_types import NUMBER_TYPES
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.spectrum_bank import GpuBank
from owl.gpu.tf.searcher import GpuSearcher
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.cert.run import run_cert
from owl.tasks.checking import schedule
from owl.tasks.checking.checkpointer import Checkpointer
from owl.tasks.checking.recovery import open_engine
from owl.tasks.checking.schedule import Options
from owl.tasks.ll.run import run_ll
from owl.tasks.pm1.planner import Planner
from owl.tasks.pm1.powering import Powering
from owl.tasks.pm1.stage1 import Stage1
from owl.tasks.pm1.stage2 import Stage2
from owl.tasks.pm1.state import State, savefiles
from owl.tasks.prp.cofactor import run_cofactor
from owl.tasks.prp.run import PrpOptions, run_prp
from tests.campaign.device_faults import FAULTS, Saboteur
from tests.gpu.kit import device, noise
from tests.gpu.tf.kit import variant_for
from tests.runner.kit import write_start
from tests.tasks.kit import of_type

TF_EXPONENT, TF_BITS = 148_777_061, 77
SLOTS, RING, TERMS, LANES = 26, 16, 9, 3  # of a bank: room for a polynomial of degree 4
OUTCOMES = "harmless", "false alarm", "caught", "missed"


@dataclass(frozen=True)
class DrawingTurns(Plan):
    """A launch of the short carry can be cut in two only if its groups draw their turns."""

    @property
    def draws_turns(self):
        return not self.joined


class Card(ExactBankFactory):
    """Opens engines and banks of one shape, near its limit. It has no self-tests, and never moves up a size."""

    def __init__(self, fft, carry, terms):
        """`carry` is "short", "long", or "joined" for the short carry with several squarings in a launch."""
        shape = parse_fft(fft).shape
        factory = GpuEngineFactory(device(), parse_fft(fft), "long" if carry == "long" else "short")
        self.exponent = int(prev_prime(int(shape.most_bits(terms) * shape.words) if terms else shape.max_exponent))
        best = factory.plans(factory.space(self.exponent))[0]
        variant = replace(best.variant, join_passes=carry == "joined")
        self.plan, self.is_exact = DrawingTurns(self.exponent, best.shape, variant, terms), False

    def __call__(self, exponent, above=0, features=Feature.NONE):
        return ExactEngine(exponent) if self.is_exact else GpuEngine(device(), replace(self.plan, features=features))

    def rings(self, exponent):
        return [RING]

    def offer(self, exponent, degree=0, above=0):
        return Offer(self.plan.shape.words, slot_bytes=1, fixed_bytes=0, most_slots=SLOTS, lanes=LANES if degree else 1)

    def bank(self, exponent, slots, filter=None, above=0):
        plan = replace(self.plan, lanes=LANES if filter else 1)
        return ExactBank(exponent, slots) if self.is_exact else GpuBank(device(), plan, slots, filter)


class CaughtError(Exception):
    """Ends a trial at its failed check."""


@dataclass
class Trial:
    """The Report of its task. A fault may strike once the event has come that `begin` accepts."""

    saboteur: Saboteur
    goes_on: bool  # after a failed check
    begin: Callable = lambda event: False
    is_caught: bool = False

    def __call__(self, event):
        self.is_caught |= isinstance(event, events.CheckFailed)
        if self.is_caught and not self.goes_on:
            raise CaughtError
        self.saboteur.is_open |= self.begin(event)


def prp(card, folder, trial):
    trial.begin, options, p = of_type(events.Began), PrpOptions(100, 20, shift=0, proof_power=0), card.exponent
    return run_prp(PrpAssignment(p), options, card, Savefiles(folder, p), trial, Stop())


def cert(card, folder, trial):
    trial.begin, p = of_type(events.Began), card.exponent
    write_start(p, folder)
    return run_cert(
        CertAssignment(p, None, 100), folder / f"M{p}.cert", Options(block=20), card, folder, trial, Stop()
    ).sha3


def stage_1(card, folder, trial):
    trial.begin, p = of_type(events.Stage1Began), card.exponent
    with closing(open_engine(p, partial(card, features=Feature.TRIPLING), Powering, trial)) as recovery:
        return Stage1(recovery, Checkpointer(savefiles(folder, p), trial, Stop()), 1e-6, None).run(None, 60).x


def ll(card, folder, trial):
    trial.begin, p = of_type(events.Began), card.exponent
    return run_ll(LlAssignment(p), Options(40, 20, shift=p // 3), card, LlSavefiles(folder, p), trial, Stop())


def cofactor(card, folder, trial):
    """With no known factor, the cofactor is M itself."""
    trial.begin, p = of_type(events.Began), card.exponent
    return run_cofactor(PrpAssignment(p), Options(40, 20, shift=p // 3), card, folder, trial, Stop())


def stage_2(method, b2, card, folder, trial):
    trial.saboteur.is_open, p = True, card.exponent
    state, checkpointer = State(30, 0, noise(p, 1)).for_stage_2(30), Checkpointer(savefiles(folder, p), trial, Stop())
    plan = Planner(p, card, method).best(30, b2)
    return Stage2(p, state, b2, plan, method, card, checkpointer, lambda: False).run().product


def tf(card, folder, trial):
    """One search, of two classes in two parts each. Any other count of survivors, or sample, counts as harm."""
    form = replace(variant_for(TF_BITS), depth=2**18)
    strips = {TF_EXPONENT: [strip[: 2 * form.tile] for strip in classes(TF_EXPONENT, level(TF_EXPONENT, TF_BITS))[:2]]}
    searcher = GpuSearcher(device(), form, strips)
    searcher._launch_tiles, trial.saboteur.is_open = 1, True
    findings = searcher.search(strips)
    searcher.close()
    trial.is_caught = audit(strips, findings) is None
    return findings and (findings.tested, sorted(findings.hits))


# These read one residue for one check. So it is known whether a fault that fails the check has changed that residue.
CHECKSUMMED = {
    "LL": ll,
    "pairing": partial(stage_2, "pairing", 200),
    "polynomial": partial(stage_2, "polynomial", 400),
    "cofactor": cofactor,
}
WORK = CHECKSUMMED | {"PRP": prp, "Cert": cert, "stage 1": stage_1, "TF": tf}


def measure(name, fft, carry, harmful, seed=1):
    """Return the counts of outcomes for each fault, once so many have been caught or missed. To save time, only one
    in ten that are caught goes on to its end. It must then come out right."""
    work, rng, tally = WORK[name], random.Random(seed), defaultdict(Counter)
    card = Card(fft, carry, TERMS if name in ("pairing", "polynomial") else 0)
    faults = ["points"] if work is tf else [fault for fault in FAULTS if fault != "checksum" or name in CHECKSUMMED]

    def run(fault=None, at=None):
        with tempfile.TemporaryDirectory() as folder, Saboteur(rng, fault, at) as saboteur:
            trial = Trial(saboteur, goes_on=rng.random() < 0.1)
            with suppress(CaughtError):
                return work(card, Path(folder), trial), trial
        return None, trial

    with (
        patch.object(schedule, "seconds_between_checks", lambda passed, failed: math.inf),
        patch.object(tables, "all_tables", cache(tables.all_tables)),
        patch.object(os, "fsync", lambda descriptor: None),
    ):
        with patch.object(card, "is_exact", True):
            right, _ = run()
        outcome, sound = run()
        assert outcome == right and not sound.is_caught
        for fault in cycle(faults):
            if sum(counts["caught"] + counts["missed"] for counts in tally.values()) >= harmful:
                return tally
            outcome, trial = run(fault, rng.randrange(sound.saboteur.launches))
            if trial.is_caught:
                assert outcome == right or not trial.goes_on or work is tf
                was_right = name in CHECKSUMMED and trial.saboteur.reads[0] == sound.saboteur.reads[0]
                tally[fault]["false alarm" if was_right else "caught"] += 1
            elif outcome != right:
                tally[fault]["missed"] += 1
            elif trial.saboteur.has_struck:
                tally[fault]["harmless"] += 1


def main(
    harmful: int = 250,
    seed: int = 1,
    work: list[str] | None = None,
    number_type: list[str] | None = None,
    carry: list[str] | None = None,
    shape: str = "128:1:8",
) -> None:
    """Run each kind of work in each type and carry, until `harmful` faults have changed its outcome."""
    print(f"{device().name}\n\n| Work | Fault | {' | '.join(map(str.capitalize, OUTCOMES))} |\n{'|---' * 6}|")
    for name in work or WORK:
        total = defaultdict(Counter)
        for each in number_type or [each.name for each in NUMBER_TYPES]:
            for way in carry or ["short", "long"]:
                for fault, counts in measure(name, f"{each}:{shape}", way, harmful, f"{seed}{each}{way}").items():
                    total[fault] += counts
        for fault, counts in [*total.items(), ("all", sum(total.values(), Counter()))]:
            print(f"| {name} | {fault} | {' | '.join(str(counts[outcome]) for outcome in OUTCOMES)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
