"""python -m tests.campaign.flips: what becomes of one bit flipped in the memory of a real OpenCL device.

Each trial runs a short task on the real kernels. Before one launch, a bit flips anywhere in all that owl has
allocated. The outcome is compared with that of a run with no flip.

A flip in a transform's tables lasts, and so is easy to catch. They are a large share of so small a transform and next
to none of a real one. So they are spared in LL and stage 2, whose shares they would flatter."""

import math
import random
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyopencl as cl
import typer

from owl.arithmetic.engine import Feature
from owl.arithmetic.searcher import classes, level
from owl.arithmetic.searcher.audit import audit
from owl.gimps.assignments import CertAssignment, LlAssignment, Pm1Assignment, PrpAssignment
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.passes import Passes
from owl.gpu.opencl.stream import Stream
from owl.gpu.tf.searcher import GpuSearcher
from owl.stop import Stop
from owl.tasks import events
from owl.tasks.cert.run import run_cert
from owl.tasks.checking import schedule
from owl.tasks.checking.schedule import Options
from owl.tasks.ll.run import run_ll
from owl.tasks.pm1 import Pm1Options, run_pm1
from owl.tasks.pm1.state import savefiles
from owl.tasks.prp.run import PrpOptions, run_prp
from tests.gpu.kit import device
from tests.gpu.tf.kit import variant_for
from tests.runner.kit import write_start
from tests.tasks.kit import of_type, says
from tests.tasks.pm1.kit import exact_source

P = 40_013  # near the limit of the least transform, and with no factor that these P-1 bounds find
TF_EXPONENT, TF_BITS = 148_777_061, 77
POOL_BYTES = 2**20


def _allocated():
    return [buffer for owner in device().memory._owners for buffer in owner._buffers]


@dataclass
class Trial:
    """The Report of its task. Launches count from the event that `begin` accepts to the one that `end` accepts."""

    rng: random.Random
    flip_at: int | None
    begin: Callable | None = None
    end: Callable = lambda event: False
    spared: list = field(default_factory=_allocated)  # at first, the buffers that are not its own
    launches: int = 0
    is_open: bool = False
    is_caught: bool = False

    def __call__(self, event):
        self.is_caught |= isinstance(event, events.CheckFailed) or says("moves up")(event)
        self.is_open = self.begin(event) or (self.is_open and not self.end(event))

    def before_launch(self, stream):
        if self.is_open and self.launches == self.flip_at:
            buffers = [buffer for buffer in _allocated() if not any(buffer is other for other in self.spared)]
            (buffer,) = self.rng.choices(buffers, [buffer.size for buffer in buffers])
            byte, place = np.zeros(1, np.uint8), self.rng.randrange(buffer.size)
            cl.enqueue_copy(stream.queue, byte, buffer, src_offset=place)
            cl.enqueue_copy(stream.queue, buffer, byte ^ np.uint8(1 << self.rng.randrange(8)), dst_offset=place)
        self.launches += self.is_open


class Card:
    """It stays at one size, which spares a build where a task would move up."""

    def __init__(self, fft, carry):
        self._source = GpuEngineFactory(device(), parse_fft(fft), carry)
        self.rings, self.prepare = self._source.banks.rings, self._source.banks.prepare
        self._plan = None

    def __call__(self, exponent, above=0, features=Feature.NONE):
        self._plan = self._plan or self._source.tuner(exponent).best
        return GpuEngine(device(), replace(self._plan, features=features))

    def offer(self, exponent, degree=0, above=0):
        return self._source.banks.offer(exponent, degree)

    def bank(self, exponent, slots, filter=None, above=0):
        return self._source.banks.bank(exponent, slots, filter)


def prp(card, folder, trial):
    trial.begin, options = of_type(events.Began), PrpOptions(iters=300, block=50, proof_power=0)
    return run_prp(PrpAssignment(P), options, card, Savefiles(folder, P), trial, Stop())


def cert(card, folder, trial):
    trial.begin = of_type(events.Began)
    write_start(P, folder)
    work = CertAssignment(P, None, 300)
    return run_cert(work, folder / f"M{P}.cert", Options(block=50), card, folder, trial, Stop()).sha3


def stage_1(card, folder, trial):
    trial.begin = of_type(events.Stage1Began)
    run_pm1(Pm1Assignment(P, b1=200, b2=200), Pm1Options(), card, card, folder, trial, Stop()).result()
    return savefiles(folder, P).newest().x


def ll(card, folder, trial):
    """One block, as long as a real test's. The checks after it, and the first squarings that are done twice, would
    take next to none of a real test's flips."""
    trial.begin, trial.end = of_type(events.Began), of_type(events.Progress)
    with patch("owl.tasks.ll.run._REPEATED_SQUARINGS", 0):
        return run_ll(LlAssignment(P), Options(iters=1000, block=1000), card, LlSavefiles(folder, P), trial, Stop())


def stage_2(method, b2, card, folder, trial):
    trial.begin, work = says("P2 set up"), Pm1Assignment(P, b1=30, b2=b2)
    run_pm1(work, Pm1Options(method=method), exact_source, card, folder, trial, Stop()).result()
    return savefiles(folder, P).newest().product


def tf(card, folder, trial):
    """One search, of two classes in two parts each. Any other count of survivors, or sample, counts as harm."""
    form = replace(variant_for(TF_BITS), depth=2**18)
    strips = {TF_EXPONENT: [strip[: 2 * form.tile] for strip in classes(TF_EXPONENT, level(TF_EXPONENT, TF_BITS))[:2]]}
    searcher = GpuSearcher(device(), form, strips)
    searcher._launch_tiles, trial.is_open = 1, True
    findings = searcher.search(strips)
    searcher.close()
    trial.is_caught = audit(strips, findings) is None
    return findings and (findings.tested, sorted(findings.hits))


pairing, polynomial = partial(stage_2, "pairing", 6000), partial(stage_2, "polynomial", 20_000)
CASES = {
    "PRP": (prp, "fp64", "short"),
    "Cert": (cert, "fp64", "short"),
    "stage 1": (stage_1, "fp64", "short"),
    "LL": (ll, "fp64", "short"),
    "LL, long carry": (ll, "fp64", "long"),
    "LL, integer transform": (ll, "ntt", "short"),
    "LL, FP32+M31": (ll, "fp32+m31", "short"),
    "LL, FP32+M31+M61": (ll, "fp32+m31+m61", "short"),
    "pairing": (pairing, "fp64", "short"),
    "pairing, long carry": (pairing, "fp64", "long"),
    "pairing, integer transform": (pairing, "ntt", "short"),
    "polynomial": (polynomial, "fp64", "short"),
    "polynomial, FP32+M31": (polynomial, "fp32+m31", "short"),
    "trial factoring": (tf, "fp64", "short"),
}


def measure(case, harmful, seed=1):
    """Flips until so many have had an effect, and counts the outcomes. What is caught must then come out right."""
    work, *kind = CASES[case]
    card, rng, launch, upload = Card(*kind), random.Random(seed), Stream.launch, Passes.upload

    def outcome(trial):
        def flipping(stream, kernel):
            trial.before_launch(stream)
            launch(stream, kernel)

        def sparing(passes, table):
            trial.spared.append(upload(passes, table))
            return trial.spared[-1]

        with (
            tempfile.TemporaryDirectory() as folder,
            patch.object(Stream, "launch", flipping),
            patch.object(Passes, "upload", upload if work in (prp, cert, stage_1) else sparing),
        ):
            return work(card, Path(folder), trial)

    with (
        patch.object(schedule, "seconds_between_checks", lambda passed, failed: math.inf),
        patch.object(device().memory, "cap", device().memory.used + POOL_BYTES),
    ):
        right, tally = outcome(sound := Trial(rng, None)), Counter()
        while tally["caught"] + tally["missed"] < harmful:
            trial = Trial(rng, rng.randrange(sound.launches))
            is_right = outcome(trial) == right or (work is tf and trial.is_caught)
            assert is_right or not trial.is_caught
            tally["missed" if not is_right else "caught" if trial.is_caught else "harmless"] += 1
    return tally


def main(harmful: int = 100, seed: int = 1, case: list[str] | None = None) -> None:
    print(f"{device().name}\n\n| Work | Flips | Harmless | Caught | Missed | Share caught |\n|---|---|---|---|---|---|")
    for name in case or CASES:
        tally = measure(name, harmful, seed)
        counts = tally.total(), tally["harmless"], tally["caught"], tally["missed"]
        print(f"| {name} | {' | '.join(map(str, counts))} | {tally['caught'] / harmful:.1%} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
