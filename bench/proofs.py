"""What a proof adds to a PRP test, and LL's speed beside PRP's. The residues go to the system's temporary folder."""

import tempfile
import time
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import typer
from gmpy2 import mpz_urandomb, random_state

from bench.timing import card
from owl.arithmetic.engine import EngineFactory
from owl.gimps.assignments import LlAssignment, PrpAssignment
from owl.gimps.residues import Residues
from owl.gimps.savefiles import LlSavefiles, Savefiles
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.opencl.devices import choose_device
from owl.stop import Stop, Stopped
from owl.tasks.checking.gerbicz import Chain
from owl.tasks.events import Checked, Event
from owl.tasks.ll.run import run_ll
from owl.tasks.proof.collector import Collector
from owl.tasks.proof.folding import Folding
from owl.tasks.proof.places import ProofOptions
from owl.tasks.proof.points import default_power, points
from owl.tasks.prp.run import PrpOptions, run_prp

POINTS = 8
BUILT_POWER = 5


def proof_costs(exponent: int, factory: EngineFactory, squarings: int, folder: Path) -> str:
    """Time runs of squarings with a residue stored before each, and without. The time to build is that of
    a low power, scaled by the number of residues."""
    power = default_power(exponent)
    with (
        closing(factory(exponent)) as engine,
        closing(Collector(exponent, 0, folder, ProofOptions(power), lambda event: None)) as collector,
    ):
        chain, ks = Chain(engine), points(exponent, power)
        engine.write(chain.x, mpz_urandomb(random_state(1), exponent))

        def stretch(k: int | None) -> float:
            start = time.perf_counter()
            if k:
                collector.take(k, chain.read())
            chain.square(squarings)
            engine.health()  # waits for the engine
            return time.perf_counter() - start

        stretch(ks[POINTS])
        collector.flush()
        plain, storing = (sum(map(stretch, some)) / POINTS for some in ([None] * POINTS, ks[:POINTS]))
        collector.flush()

        stored, start = [*islice(cycle(ks[:POINTS]), 2**BUILT_POWER - 1)], time.perf_counter()
        with closing(Residues(exponent, folder).load_each(stored)) as residues:
            list(Folding(chain, shift=0).middles(chain.read(), BUILT_POWER, residues))
        building = (time.perf_counter() - start) * len(ks) / len(stored)

    test, each = exponent * plain / squarings, storing - plain
    return (
        f"{exponent}: test {test:.0f} s; power {power}; a residue {each * 1e3:.1f} ms;"
        f" storing {each * len(ks) / test:.2%}, building {building / test:.2%}, verifying {2**-power:.2%}"
    )


def speed(kind: str, exponent: int, factory: EngineFactory, squarings: int, folder: Path) -> str:
    """Time the two intervals between checks that follow the first."""
    stop, checks, times = Stop(), list[Checked](), []

    def report(event: Event) -> None:
        if isinstance(event, Checked):
            checks.append(event)
            times.append(time.perf_counter())
            stop.requested = len(checks) == 3

    options = PrpOptions(check_every=squarings, proof_power=0)
    with suppress(Stopped):
        if kind == "LL":
            run_ll(LlAssignment(exponent), options, factory, LlSavefiles(folder, exponent), report, stop)
        else:
            run_prp(PrpAssignment(exponent), options, factory, Savefiles(folder, exponent), report, stop)
    squaring = (checks[1].iteration_time + checks[2].iteration_time) / 2
    check = (times[2] - times[0]) / 2 - squaring * squarings
    return f"{exponent} {kind}: {squaring * 1e6:.1f} us a squaring; {check:.2f} s for a check and a save"


def main(
    exponents: list[int],
    squarings: Annotated[int, typer.Option(help="Between two residues, and a quarter of those between checks")] = 3000,
    ll: Annotated[bool, typer.Option(help="Compare LL with PRP too")] = True,
) -> None:
    print(card())
    factory = GpuEngineFactory(choose_device(None))
    for exponent in exponents:
        with tempfile.TemporaryDirectory() as name:
            print(proof_costs(exponent, factory, squarings, Path(name)), flush=True)
            for kind in ("PRP", "LL") if ll else ():
                print(speed(kind, exponent, factory, 4 * squarings, Path(name)), flush=True)


if __name__ == "__main__":
    typer.run(main)
