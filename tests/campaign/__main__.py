"""python -m tests.campaign --kills 1000 --faults 1000"""

import tempfile
from pathlib import Path

import typer

from tests.campaign.rounds import campaign


def main(kills: int = 1000, faults: int = 1000, seed: int = 1) -> None:
    """Play rounds until there have been so many of both. The first wrong outcome ends it, and its folder is kept."""
    folder = Path(tempfile.mkdtemp(prefix="owl-campaign-"))
    tally = campaign(folder, seed, kills, faults, lambda now: print(f"{now['kills']} kills, {now['faults']} faults"))
    folder.rmdir()
    for name, count in sorted(tally.items(), key=lambda item: (":" in item[0], item[0])):
        print(f"{count:6} {name}")


typer.run(main)
