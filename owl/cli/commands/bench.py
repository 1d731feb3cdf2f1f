"""-bench: times a squaring at several exponents, and prints a table or JSON."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Column, Table

from owl import __version__
from owl.cli.commands.devices import each_device, with_exponents
from owl.gpu.backend import measuring
from owl.gpu.backend.engine_factory import GpuEngineFactory
from owl.settings import Settings
from owl.stop import Stop, Stopped

EXPONENTS = (
    *(10100009, 20300003, 37000039, 57900001, 77900051, 89796247),
    *(111000007, 136279841, 148777061, 160000003, 250000013, 332200007),
)


def run(settings: Settings, stop: Stop, out: TextIO) -> None:
    settings, exponents = with_exponents(settings, EXPONENTS)
    for factory in each_device(settings, stop):
        _run_on(factory, exponents, bool(settings.json), out)


def _run_on(factory: GpuEngineFactory, exponents: Sequence[int], as_json: bool, out: TextIO) -> None:
    rows = []
    try:
        with suppress(Stopped):
            for exponent in exponents:
                factory.prepare(exponent)
            for exponent in exponents:
                factory.stop.raise_if_requested()
                rows.append(measuring.bench(factory, exponent))
    finally:  # print the figures so far, even if a later size does not fit the device
        if as_json:
            about = {"owl": __version__, "device": factory.device.name, "driver": factory.device.handle.driver_version}
            print(json.dumps(about | {"timings": rows}, indent=2), file=out)
        elif rows:
            Console(file=out).print(_table(rows))


def _table(rows: list[dict[str, Any]]) -> Table:
    headers = "Exponent", "FFT", "Shape", "Bits a word", "us/it", "Spread"
    table = Table(*(Column(header, justify="right") for header in headers), box=box.MARKDOWN, show_edge=False)
    for row in rows:
        bits = row["exponent"] / row["words"]
        table.add_row(
            str(row["exponent"]), row["size"], row["fft"], f"{bits:.2f}", f"{row['us']:.1f}", f"{row['spread']:.1%}"
        )
    return table
