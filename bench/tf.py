"""Times owl's trial factoring, checks and all, beside mfaktc on the first device. Prints a table."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench import mfaktc
from bench.timing import BenchError
from owl.gimps.assignments import TfAssignment
from owl.gpu.backend.searcher_factory import GpuSearcherFactory
from owl.gpu.opencl.devices import choose_device
from owl.stop import Stop, Stopped
from owl.tasks.events import Event, Progress
from owl.tasks.tf import TfOptions, ghz_days, run_tf
from owl.tasks.tf.goals import LIVE_CLASSES

WARM_SECONDS = 0.5


def seconds_a_class(exponent: int, bits: int, classes: int) -> float:
    """Return the wall time of a class, over at least so many classes of the real task after a warm-up."""
    stop, marks = Stop(), list[tuple[float, float]]()  # when, and how many classes were done

    def note(event: Event) -> None:
        if isinstance(event, Progress) and not stop.requested:
            if event.errors:
                raise BenchError("a search failed its check")
            marks.append((time.monotonic(), LIVE_CLASSES * event.done / event.total))
            warm = timed()
            stop.requested = bool(warm) and warm[-1][1] - warm[0][1] >= classes

    def timed() -> list[tuple[float, float]]:
        return [mark for mark in marks if mark[0] > marks[0][0] + WARM_SECONDS]

    source, assignment = (
        GpuSearcherFactory(choose_device(None), may_tune=False),
        TfAssignment(exponent, None, bits - 1, bits),
    )
    with tempfile.TemporaryDirectory() as folder, suppress(Stopped):
        list(run_tf(assignment, TfOptions(), source, Path(folder), note, stop))
    if len(timed()) < 2:
        raise BenchError(f"the level up to {bits} bits is too short to time")
    (began, first), *_, (ended, last) = timed()
    return (ended - began) / (last - first)


def main(
    binary: Annotated[Path | None, Argument(help="mfaktc; without it, owl is timed alone", exists=True)] = None,
    exponent: int = 148777061,
    bits: Annotated[list[int] | None, Option(help="the top of a level", show_default="77, 81")] = None,
    classes: Annotated[int, Option(min=1, help="to time")] = 3,
    warm: Annotated[int, Option(min=0, help="classes of mfaktc to leave out")] = 1,
    setting: Annotated[list[str] | None, Option(help="a line for mfaktc.ini", show_default=str(mfaktc.BEST))] = None,
) -> None:
    print(f"M{exponent} on {choose_device(None).name}\n")
    print("| Bits | owl, s a class | GHz-days a day | mfaktc, s a class | Ratio |\n|---|---|---|---|---|")
    for top in bits or [77, 81]:
        ours = seconds_a_class(exponent, top, classes)
        rate = ghz_days(exponent, top - 1, top) * 86400 / (LIVE_CLASSES * ours)
        theirs = binary and mfaktc.seconds_a_class(binary, setting or mfaktc.BEST, exponent, top, classes, warm)
        beside = f"{theirs:.3f} | {theirs / ours:.2f}" if theirs else " | "
        print(f"| {top - 1} to {top} | {ours:.3f} | {rate:,.0f} | {beside} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
