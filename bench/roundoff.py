"""Measures how many bits a word each shape can hold, and fits the line that its number type follows."""

import math
import multiprocessing
import statistics
from contextlib import closing
from typing import Annotated

import numpy as np
import typer

from owl.errors import OwlError
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import parse_fft
from owl.gpu.fft.number_types import ROUNDOFF_DEVIATION
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.selftest import dense_fraction
from owl.gpu.fft.shapes import Shape, usual_shapes
from owl.gpu.fft.variant import Variant
from owl.gpu.opencl.devices import choose_device

SAMPLED_WORDS = 2**27
MIN_SQUARINGS, MAX_SQUARINGS = 24, 500  # the worst round-off varies by 4 to 9% from one squaring to the next


def expected_worst(count: int) -> float:
    """Return the mean of the largest magnitude among so many standard normals: the integral of P(largest > z)."""
    step = 0.001
    return step * sum(1 - math.erf(z / math.sqrt(2)) ** count for z in np.arange(step / 2, 10, step))


def mean_worst(plan: Plan) -> float:
    """Return the mean of the worst round-off of a squaring or, if that has the help of parities, of a product."""
    squarings = min(max(SAMPLED_WORDS // plan.shape.words, MIN_SQUARINGS), MAX_SQUARINGS)
    with closing(GpuEngine(choose_device(None), plan)) as engine:
        x, y = (engine.register(dense_fraction(plan.exponent, seed)[0]) for seed in (0, 1))
        worst = []
        for _ in range(squarings):
            if plan.uses_parity:
                engine.multiply(x, y)
            else:
                engine.square(x)
            worst.append(engine.health().roundoff)
    return statistics.fmean(worst)


def measure(shape: Shape) -> float | None:
    """Print the shape's rows, and return the bits a word that it can hold with CHAIN, the least exact form, and without
    parities. A type that can use those has a second row, for products at the limit that they allow."""
    limits, plain = [], shape.most_bits(terms=1)
    for bits in sorted({plain, shape.most_bits()}):
        exponent = (int(bits * shape.words) - 1) | 1
        try:
            worst = mean_worst(Plan(exponent, shape, Variant(chain=True)))
        except OwlError as error:
            print(f"{shape!s:>26} failed: {error}", flush=True)
            return None
        tried, deviation = exponent / shape.words, worst / expected_worst(shape.words)
        limit = tried + math.log(ROUNDOFF_DEVIATION / deviation, 4)  # round-off grows fourfold a bit
        print(f"{shape!s:>26} {shape.size:>6} {tried:7.3f} {worst:10.4f} {deviation:9.4f} {limit:7.3f}", flush=True)
        limits.append(limit - (bits - plain))
    return min(limits)


def fit(limits: dict[Shape, float]) -> tuple[float, float]:
    """Return a and b, to three decimals, of the highest line a - b * log2(words) that lies under every limit."""
    logs, bits = np.log2([shape.words for shape in limits]), np.array(list(limits.values()))
    lines = [(math.floor(1000 * min(bits + b * logs)) / 1000, b) for b in np.arange(200, 401) / 1000]
    return max(lines, key=lambda line: float(line[0] - line[1] * logs.mean()))


def main(
    ffts: Annotated[list[str], typer.Argument(help="Sizes or shapes of one type as for -fft, or a type for all.")],
    processes: Annotated[int, typer.Option(min=1, help="Shapes at a time; most of the time goes to building.")] = 1,
) -> None:
    choices = map(parse_fft, ffts)
    shapes = [shape for each in choices for shape in ([each.shape] if each.shape else usual_shapes(each.types[0]))]
    print(f"{'shape':>26} {'words':>6} {'bits':>7} {'mean worst':>10} {'deviation':>9} {'limit':>7}", flush=True)
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        found = pool.map(measure, shapes, chunksize=1)
    limits = {shape: limit for shape, limit in zip(shapes, found, strict=True) if limit}
    if limits:
        a, b = fit(limits)
        print(f"most bits = {a:.3f} - {b:.3f} * log2(words)")
    raise typer.Exit(len(limits) < len(set(shapes)))


if __name__ == "__main__":
    typer.run(main)
