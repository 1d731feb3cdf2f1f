"""Measures how many bits a word each shape can hold, and fits the line that `Shape.max_bits` follows."""

import math
import multiprocessing
import statistics
from contextlib import closing
from typing import Annotated

import numpy as np
import typer

from owl.errors import OwlError
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.selftest import dense_fraction
from owl.gpu.fft.shapes import SHAPES, Shape, parse_fft
from owl.gpu.fft.variant import Plan, Variant
from owl.gpu.opencl.devices import choose_device

DEVIATION = 0.05  # of one word's round-off, at a shape's limit
SAMPLED_WORDS = 2**27
MIN_SQUARINGS, MAX_SQUARINGS = 24, 500  # the worst round-off varies by 4 to 9% from one squaring to the next


def expected_worst(count: int) -> float:
    """The mean of the largest magnitude among so many standard normal variables: the integral of P(largest > z)."""
    step = 0.001
    return step * sum(1 - math.erf(z / math.sqrt(2)) ** count for z in np.arange(step / 2, 10, step))


def mean_worst(plan: Plan) -> float:
    squarings = min(max(SAMPLED_WORDS // plan.shape.words, MIN_SQUARINGS), MAX_SQUARINGS)
    with closing(GpuEngine(choose_device(None), plan)) as engine:
        x = engine.register(dense_fraction(plan.exponent, seed=0)[0])
        worst = []
        for _ in range(squarings):
            engine.square(x)
            worst.append(engine.health().roundoff)
    return statistics.fmean(worst)


def measure(shape: Shape) -> float | None:
    """Prints the shape's row, and returns the bits a word that it can hold with CHAIN, the least exact form."""
    exponent = (shape.max_exponent - 1) | 1
    try:
        worst = mean_worst(Plan(exponent, shape, Variant(chain=True)))
    except OwlError as error:
        print(f"{shape!s:>13} failed: {error}", flush=True)
        return None
    tried, deviation = exponent / shape.words, worst / expected_worst(shape.words)
    limit = tried + math.log(DEVIATION / deviation, 4)  # round-off grows fourfold a bit
    print(f"{shape!s:>13} {shape.size:>6} {tried:7.3f} {worst:10.4f} {deviation:9.4f} {limit:7.3f}", flush=True)
    return limit


def fit(limits: dict[Shape, float]) -> tuple[float, float]:
    """Of the lines a - b * log2(words) that lie under every limit, the one that gives away least, to three decimals."""
    logs, bits = np.log2([shape.words for shape in limits]), np.array(list(limits.values()))
    lines = [(math.floor(1000 * min(bits + b * logs)) / 1000, b) for b in np.arange(200, 401) / 1000]
    return max(lines, key=lambda line: float(line[0] - line[1] * logs.mean()))


def main(
    ffts: Annotated[list[str] | None, typer.Argument(help="As for -fft; by default every size of FP64.")] = None,
    processes: Annotated[int, typer.Option(min=1, help="Shapes at a time; most of the time goes to building.")] = 1,
) -> None:
    shapes = [shape for fft in ffts if (shape := parse_fft(fft).shape)] if ffts else SHAPES
    print(f"{'shape':>13} {'words':>6} {'bits':>7} {'mean worst':>10} {'deviation':>9} {'limit':>7}", flush=True)
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        found = pool.map(measure, shapes, chunksize=1)
    limits = {shape: limit for shape, limit in zip(shapes, found, strict=True) if limit}
    if limits:
        a, b = fit(limits)
        print(f"max_bits = {a:.3f} - {b:.3f} * log2(words)")
    raise typer.Exit(len(limits) < len(set(shapes)))


if __name__ == "__main__":
    typer.run(main)
