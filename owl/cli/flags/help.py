"""Prints the help for -h."""

import textwrap

from owl import settings
from owl.cli.flags import peers
from owl.cli.flags.parser import FlagParser
from owl.gpu.backend.engines import describe_devices

_INTRODUCTION = """\
Usage: owl [FLAGS]

Tests and factors Mersenne numbers for GIMPS. Unless a flag names a task, owl
works through worktodo.txt. Flags may also stand in config.txt; the command
line wins."""

_EXAMPLES = {
    settings.QUEUE: ["owl -wait -user alice", "owl -status"],
    settings.UNATTENDED: ["owl -setup", "owl -autostart on"],
    settings.TESTS: ["owl -prp 89796247", "owl -verify proof/89796247-10.proof"],
    settings.PM1: ["owl -pm1 86245963", "owl -pm1 86245963 -B1 1e6 -B2 1e8 -maxAlloc 8G"],
    settings.TF: ["owl -tf 148777061 -bits 76,77"],
    settings.DEVICES: ["owl -device all"],
    settings.SPEED: ["owl -bench", "owl -tune -prp 148777061", "owl -selftest 10m", "owl -report"],
}


def show_help() -> None:
    """Print the flags, and then the devices."""
    parser = FlagParser()
    for title, examples in _EXAMPLES.items():
        parser.groups[title].description = "\n".join(f"$ {example}" for example in examples)
    ignored = " ".join(usage.partition(" ")[0] for usage in peers.IGNORED_FLAGS)
    parser.epilog = textwrap.fill(f"These flags of gpuowl and PRPLL are accepted, and have no effect: {ignored}", 78)
    print(_INTRODUCTION, "", parser.format_help(), "Devices:", sep="\n", flush=True)

    for line in describe_devices() or ["None found. Install your GPU's OpenCL driver, or on Linux owl's [cpu] extra."]:
        print(f"  {line}")
