"""-h and -version."""

from itertools import groupby

import typer

from owl import __version__

_INTRODUCTION = """\
Usage: owl [FLAGS]

Tests and factors Mersenne numbers for GIMPS. Unless a flag names a task, owl
works through worktodo.txt. Flags may also stand in config.txt; the command
line wins."""

QUEUE, TESTS, PM1, TF = "The queue", "Primality tests and proofs", "P-1 factoring", "Trial factoring"
DEVICES, SPEED, OUTPUT = "Devices and workers", "Speed and health", "Output"

_EXAMPLES = {
    QUEUE: ["owl -wait -user alice", "owl -status"],
    TESTS: ["owl -prp 89796247", "owl -verify proof/89796247-10.proof"],
    PM1: ["owl -pm1 86245963", "owl -pm1 86245963 -B1 1e6 -B2 1e8 -maxAlloc 8G"],
    TF: ["owl -tf 148777061 -bits 76,77"],
    DEVICES: ["owl -device all"],
    SPEED: ["owl -bench", "owl -tune -prp 148777061", "owl -selftest 10m"],
}


class Answered(Exception):
    """-h or -version has been answered, and there is nothing else to do."""


def show_help(context: typer.Context, asked: bool) -> None:
    if not asked:
        return
    page = context.make_formatter()
    for group, flags in groupby(context.command.params, lambda flag: getattr(flag, "rich_help_panel", "")):
        with page.section(group):
            records = filter(None, (flag.get_help_record(context) for flag in flags))
            page.write_dl([(names, text.partition("  [")[0]) for names, text in records])  # without typer's ranges
            for example in _EXAMPLES.get(group, []):
                page.write_text(f"$ {example}")
    print(_INTRODUCTION, "", page.getvalue(), "Devices:", sep="\n", flush=True)

    from owl.gpu.opencl.devices import list_devices

    lines = [f"{device.number}: {device.description}" for device in list_devices()]
    for line in lines or ["None found. Install your GPU's OpenCL driver, or on Linux owl's [cpu] extra."]:
        print(f"  {line}")
    raise Answered


def show_version(asked: bool) -> None:
    if asked:
        print(f"owl {__version__}")
        raise Answered
