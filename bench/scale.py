"""How the host's time and memory grow with a queue, a range or the exponent. Run it once for each size, on Linux."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import gmpy2
import typer

from owl.cli import main as cli
from owl.gimps.assignments import Pm1Assignment
from owl.gimps.results import PrpResult, fields_of, to_line
from owl.gimps.savefiles import PrpState, Savefiles
from owl.tasks.checking.gerbicz import Chain, res64
from owl.tasks.pm1 import bounds
from owl.tasks.pm1.planner import Planner

BLOCK = 1000

app = typer.Typer(add_completion=False, help=__doc__)


@app.command()
def queue(lines: int, past_results: int) -> None:
    """Run so many tiny tests through the `owl` command, each with an assignment ID of its own."""
    exponents = cycle(p for p in range(3, 200) if gmpy2.is_prime(p))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "results.txt").open("w") as results:
            for n in range(past_results):
                result = PrpResult(10**8 + n, False, 2**2047 + n)
                print(to_line(fields_of(result, aid=None, user=None, computer=None)), file=results)
        work = (f"PRP={n:032X},1,2,{p},-1,77,0\n" for n, p in enumerate(islice(exponents, lines)))
        (folder / "worktodo.txt").write_text("".join(work))
        start = time.process_time()
        with (folder / "console").open("w") as console, redirect_stdout(console):
            cli.main(["-dir", name])
        seconds = time.process_time() - start
        with (folder / "results.txt").open() as results:
            done = sum("aid" in json.loads(line) for line in results)
    print(f"{done} tests after {past_results} results: {seconds:.1f} s of CPU, {_peak_megabytes()} MB at the peak")


@app.command("range")
def exponent_range(ends: str, bits: str) -> None:
    """Run `owl -tf ENDS -bits BITS`, and give its cost for each exponent."""
    with tempfile.TemporaryDirectory() as name:
        began = time.perf_counter()
        words = [sys.executable, "-m", "owl", "-dir", name, "-tf", ends, "-bits", bits]
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        with Path(name, "results.txt").open() as results:
            done, files = sum(1 for _ in results), len([*Path(name).rglob("*")])
    each = f"{seconds / done * 1e6:.0f} us each, {(used.ru_utime + used.ru_stime) / done * 1e6:.0f} us of CPU"
    print(f"{done} results in {seconds:.1f} s: {each}; {used.ru_maxrss * 1024 // 10**6} MB at the peak; {files} files")


@app.command()
def exponent(p: int, planned_gigabytes: Annotated[int, typer.Option(help="P-1's memory, for each 120M")] = 24) -> None:
    """Time the host's own thread. A check and a load move their residues but do no squarings, which are the device's
    work: on a slow one, the host's polling would outweigh the rest."""
    from owl.gpu.backend.engine_factory import GpuEngineFactory
    from owl.gpu.opencl.devices import choose_device

    device = choose_device(None)
    device.memory.limit(2**62)
    factory, base = GpuEngineFactory(device), gmpy2.mpz_urandomb(gmpy2.random_state(1), p - 1)
    with _step("start"):
        chain = Chain(factory(p))
    with closing(chain.engine), tempfile.TemporaryDirectory() as name:
        savefiles = Savefiles(Path(name), p)
        engine = chain.engine
        engine.write(chain.x, base)
        with _step("check"):  # as Chain.verify
            residue, check = engine.read(chain.x), engine.read(chain.x)
            engine.write(chain.check, check)
            assert engine.read(chain.check) == residue == base
        with _step("save"):
            savefiles.save(PrpState(p, BLOCK, BLOCK, check, res64(residue)))
        with _step("load"):
            saved = savefiles.newest()
            assert saved
            engine.write(chain.x, saved.check)
            assert res64(engine.read(chain.x)) == saved.res64
        print(f"the device holds {device.memory.used // 10**6} MB")
    device.memory.cap = planned_gigabytes * 10**9 * p // 120_000_000  # nothing is allocated
    with _step("P-1's planning"):
        planner = cache(partial(Planner, p, factory.banks, None))
        chosen = bounds.choose(Pm1Assignment(p), bounds.Pm1Options(), planner)
        assert chosen
        plan = planner().best(chosen.b1, chosen.b2)
    print(chosen, plan)


@contextmanager
def _step(name: str) -> Iterator[None]:
    """Print the cost in time and in fresh pages. On a virtual machine a page's time varies tenfold."""
    before = resource.getrusage(resource.RUSAGE_THREAD)
    yield
    after = resource.getrusage(resource.RUSAGE_THREAD)
    user, system, pages = (getattr(after, n) - getattr(before, n) for n in ("ru_utime", "ru_stime", "ru_minflt"))
    times = f"{user:.3f} s of user time, {system:.3f} s of system time for {pages} fresh pages"
    print(f"{name}: {times}, {_peak_megabytes()} MB at the peak so far", flush=True)


def _peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6


if __name__ == "__main__":
    app()
