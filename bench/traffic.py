"""Measures the bytes that a squaring moves to and from the first card's memory, with the settings that a GeForce starts
from, beside PRPLL. On a card with slow memory those bytes set the pace. NVIDIA counts them from Hopper on."""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Annotated

import pynvml
import typer

from bench.compare import iterations_for, side_by_side
from bench.offline import starting_plan
from bench.prpll import Prpll
from bench.timing import Timing, time_plan
from owl.gpu.fft import sources
from owl.gpu.opencl.devices import choose_device

# Each has a target of offline.py, and the -use options that differ from those which owl starts from there.
SETTINGS = {"No ring": ("sm_86", "CARRY_RING=0"), "Ring": ("sm_86", ""), "Ring and kept": ("sm_89", "")}

RUN_SECONDS, SAMPLE_SECONDS = 2.5, 0.11  # NVML wants over 0.1 s between samples
STEADY = slice(-9, -3)  # the samples of a run that are clear of its start and its end


def measured(run: Callable[[], Timing]) -> tuple[Timing, float]:
    """Return the run's timing, and the MB that one of its iterations moves."""
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    megahertz = pynvml.nvmlDeviceGetMaxClockInfo(card, pynvml.NVML_CLOCK_MEM)
    most_bytes_a_microsecond = 2 * megahertz * pynvml.nvmlDeviceGetMemoryBusWidth(card) / 8
    query = pynvml.c_nvmlGpmMetricsGet_t(version=pynvml.NVML_GPM_METRICS_GET_VERSION, numMetrics=1)
    query.metrics[0].metricId = pynvml.NVML_GPM_METRIC_DRAM_BW_UTIL
    before, now = pynvml.nvmlGpmSampleGet(card, pynvml.nvmlGpmSampleAlloc()), pynvml.nvmlGpmSampleAlloc()
    shares = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        while wait([running], SAMPLE_SECONDS).not_done:
            query.sample1, query.sample2 = before, pynvml.nvmlGpmSampleGet(card, now)
            shares.append(pynvml.nvmlGpmMetricsGet(query).metrics[0].value / 100)
            before, now = now, before
    timing = running.result()
    return timing, median(shares[STEADY]) * most_bytes_a_microsecond * timing.microseconds / 2**20


def main(
    prpll: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="PRPLL's binary, best its CUDA build.")],
    exponents: list[int],
    fft: Annotated[list[str], typer.Option(help="Once for each of owl's number types.")],
) -> None:
    device = choose_device(None)
    plans = {
        (p, each): [
            starting_plan(card, p, each, use, device.handle.max_compute_units) for card, use in SETTINGS.values()
        ]
        for p, each in product(exponents, fft)
    }
    sources.prepare_plans(device, (plan for row in plans.values() for plan in row))
    pynvml.nvmlInit()
    print(f"{device.name}: MB (us) an iteration\n\n| Exponent | Shape | {' | '.join(SETTINGS)} |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as cache:
        peer = Prpll(prpll, Path(cache))
        of_peer = {p: peer.candidates(p, 1, may_use_fp64=False) for p in exponents}
        side_by_side(partial(peer.build, p, each) for p in exponents for each in of_peer[p])
        for p in exponents:
            iterations = iterations_for(p, RUN_SECONDS, least=5000)
            rows = [[partial(time_plan, plan, iterations) for plan in plans[p, each]] for each in fft]
            rows += [[partial(peer.time, p, iterations, each)] for each in of_peer[p]]
            residues = set()
            for row in rows:
                results = [measured(run) for run in row]
                residues |= {timing.res64 for timing, _ in results}
                cells = (f"{megabytes:.0f} ({timing.microseconds:.1f})" for timing, megabytes in results)
                print(f"| {p} | {results[0][0].fft} | {' | '.join(cells)} |", flush=True)
            if len(residues) > 1:
                raise SystemExit(f"the residues of {p} differ: {residues}")


if __name__ == "__main__":
    typer.run(main)
