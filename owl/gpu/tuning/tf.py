"""Finds the fastest tile and depth of the sieve for a device, and keeps them in the tuning store."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from operator import itemgetter

from owl.arithmetic.searcher.audit import audit
from owl.errors import DeviceError
from owl.gpu.opencl import builders
from owl.gpu.opencl.devices import Device
from owl.gpu.tf.searcher import GpuSearcher
from owl.gpu.tf.sieve_plan import plan_sieve
from owl.gpu.tf.variants import FILES, MAX_DEPTH, TfVariant
from owl.gpu.tuning import shipped, store
from owl.gpu.tuning.bar import tuning_bar
from owl.gpu.tuning.search import search
from owl.gpu.tuning.timing import Timing
from owl.stop import Stop
from owl.throttle import uninterrupted

TILES = ((256, 31), (128, 31), (128, 63), (256, 47), (256, 63), (512, 31), (512, 47))  # threads and rows
DEPTHS = tuple(2**n for n in range(16, MAX_DEPTH.bit_length()))
RUN_SECONDS = 0.2
RUNS = 3

log = logging.getLogger(__name__)


def known_variant(device: Device, usual: TfVariant) -> TfVariant | None:
    """Return the variant that tuning has stored, if the search can reach it from `usual`, or else the shipped one."""
    tiles = [*TILES, (usual.threads, usual.rows)]
    variants = {(*tile, depth): TfVariant(usual.width, *tile, depth, usual.ptx) for tile in tiles for depth in DEPTHS}
    choice, listed = itemgetter("threads", "rows", "depth"), shipped.value(device.name, "tf")
    stored = store.read(_key(device, usual), lambda entry: variants[choice(entry)])
    return stored or (variants.get(choice(listed)) if listed else None)


def tune(
    device: Device, exponent: int, strip: range, start: TfVariant, timing: Callable[[TfVariant], float]
) -> TfVariant:
    """Store and return the best variant. `timing` searches the strip, whose candidates limit the depths to try."""

    def as_run(variant: TfVariant) -> TfVariant:
        return replace(variant, depth=plan_sieve(variant, {exponent: [strip]}, device.memory.cap).sieve.depth)

    def tiles(best: TfVariant) -> list[TfVariant]:
        variants = (replace(best, threads=threads, rows=rows) for threads, rows in TILES)
        return [variant for variant in variants if variant.fits(device)]

    def next_depths(best: TfVariant) -> list[TfVariant]:
        return [replace(best, depth=depth) for depth in (2 * best.depth, best.depth // 2) if depth in DEPTHS]

    log.info(f"{exponent} tunes trial factoring for this device")
    best, baseline = start, None
    families = [tiles, *[next_depths] * len(DEPTHS)]
    trials = search(start, families, lambda variant: Timing(timing(variant), spread=0.0), as_run)
    with tuning_bar(exponent, "TF", len(TILES) + len(DEPTHS) // 2) as bar:
        for trial in trials:
            if isinstance(trial.outcome, DeviceError):
                log.debug(f"{exponent} tune: {trial.plan} is rejected: {trial.outcome}")
                continue
            baseline = baseline or trial.outcome.seconds
            gain = baseline / trial.outcome.seconds - 1
            log.debug(f"{exponent} tune: gain {gain:+6.1%}  {trial.plan}{' is taken' if trial.is_best else ''}")
            bar.advance(gain if trial.is_best else None)
            if trial.is_best:
                # Store it now. If a later trial crashes the driver, the next start does not repeat it.
                _save(device, best := trial.plan)
    return best


@uninterrupted()
def candidate_seconds(
    device: Device, exponent: int, strip: range, stop: Stop, variant: TfVariant, run_seconds: float = RUN_SECONDS
) -> float:
    """Return the seconds for each candidate, the least of a few runs. Raises DeviceError if any goes wrong."""
    length, times = variant.tile, list[float]()
    builders.wait_until_started()
    with closing(GpuSearcher(device, variant, {exponent: [strip]})) as searcher:
        while len(times) < RUNS:
            stop.raise_if_requested()
            began, part = time.perf_counter(), strip[:length]
            findings = searcher.search({exponent: [part]})
            seconds = time.perf_counter() - began
            if audit({exponent: [part]}, findings) is None:
                raise DeviceError("a search failed its check")
            if length > variant.tile and (seconds > run_seconds / 2 or length >= len(strip)):
                times.append(seconds / len(part))
            else:
                length = int(length * min(16, max(2, run_seconds / max(seconds, 1e-6))))
    return min(times)


def _save(device: Device, variant: TfVariant) -> None:
    store.write(_key(device, variant), {"threads": variant.threads, "rows": variant.rows, "depth": variant.depth})


def _key(device: Device, variant: TfVariant) -> store.Key:
    """Return one key for all widths, since what is best for one is about best for all."""
    return store.key_for("tf", device, FILES, released="tf", size="", given="" if variant.ptx else "portable")
