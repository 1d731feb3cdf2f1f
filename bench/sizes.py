"""Times the usual sizes of each number type, and those shipped for the card, by the engine alone, on the first device.
Prints how much more a word costs in each than in the next power of two."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace
from statistics import median
from typing import Annotated

import typer

from bench.timing import squaring_microseconds
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.gpu.fft import sources
from owl.gpu.fft.engine import GpuEngine
from owl.gpu.fft.fft_flag import FftChoice, parse_fft
from owl.gpu.fft.plan import Plan
from owl.gpu.fft.selftest import gives_known_answer
from owl.gpu.fft.shapes import UNITS, Shape, usual_shapes
from owl.gpu.opencl.devices import Device, choose_device
from owl.gpu.tuning.space import Space

ENGINES = 3  # for each size. Its time depends on where in memory the buffers and the code lie


def power_of_two(shape: Shape) -> Shape:
    """Return the usual shape of the next power of two."""
    words = 1 << (shape.words - 1).bit_length()
    return next(each for each in usual_shapes(shape.type) if each.words == words)


def exponent_for(shape: Shape) -> int:
    """Return the exponent whose words are as long as the next power of two holds without parity."""
    return int(power_of_two(shape).most_bits(terms=1) * shape.words - 1) | 1


def plans_of(device: Device, shape: Shape) -> list[Plan]:
    """Return the best known plan of that size, and that of a smaller size if the card takes one in its place."""
    factory, space = GpuEngineFactory(device, FftChoice(types=(shape.type,))), Space(device, exponent_for(shape), shape)
    own = factory.plans(space)[0]
    if own.shape.words != shape.words:
        own = factory.plans(replace(space, shape_is_given=True))[0]
    lower = factory.plans(replace(space, exponent=space.exponent * 9 // 10))[0]
    return [own, replace(lower, exponent=exponent_for(lower.shape))] if lower.shape.words < shape.words else [own]


def microseconds(device: Device, plan: Plan, seconds: float) -> float:
    with ExitStack() as closer:
        engines = [closer.enter_context(closing(GpuEngine(device, plan))) for _ in range(ENGINES)]
        if not gives_known_answer(engines[0]):
            raise SystemExit(f"{plan.shape} gave a wrong answer")
        work = [(engine, engine.register(3)) for engine in engines]
        rough = min(squaring_microseconds(engine, x, 100) for engine, x in work)
        return median(squaring_microseconds(engine, x, max(2, round(1e6 * seconds / rough))) for engine, x in work)


def shapes_of(fft: list[str], least: float, most: float) -> list[Shape]:
    """Return the usual shapes of the named types, from `least` M words up to the last power of two within `most`."""
    shapes = (shape for name in fft for each in parse_fft(name).types for shape in usual_shapes(each))
    return [each for each in shapes if least <= each.words / UNITS["M"] <= 2 ** math.floor(math.log2(most))]


def print_table(title: str, times: dict[Shape, float]) -> None:
    a_word = {(shape.words, shape.type): time / shape.words for shape, time in times.items()}

    def cell(shape: Shape) -> str:
        whole = power_of_two(shape).words
        more = a_word[shape.words, shape.type] / a_word[whole, shape.type] - 1
        return f"{times[shape]:.1f}" + (f" ({more:+.0%})" if shape.words != whole else "")

    types = list(dict.fromkeys(shape.type for shape in times))
    cells = {(shape.size, shape.type): cell(shape) for shape in sorted(times, key=lambda shape: shape.words)}
    print(f"{title}\n\n| Words | {' | '.join(each.label for each in types)} |\n{'|---' * (len(types) + 1)}|")
    for size in dict.fromkeys(size for size, _ in cells):
        print(f"| {size} | {' | '.join(cells.get((size, each), '') for each in types)} |")


def main(
    fft: Annotated[list[str], typer.Argument(help="Number types, or nofp64.")],
    least: Annotated[float, typer.Option(help="The least size, in M words.")] = 2,
    most: Annotated[float, typer.Option(help="The greatest power of two, in M words.")] = 8,
    seconds: Annotated[float, typer.Option(help="About how long each engine runs.")] = 0.1,
) -> None:
    device = choose_device(None)
    plans = [plan for shape in shapes_of(fft, least, most) for plan in plans_of(device, shape)]
    sources.prepare_plans(device, plans)
    print_table(device.name, {plan.shape: microseconds(device, plan, seconds) for plan in plans})


if __name__ == "__main__":
    typer.run(main)
