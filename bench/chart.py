"""Draws both programs' speed from the JSON of bench/compare.py."""

import json
from pathlib import Path
from typing import Annotated

import matplotlib
import typer
from matplotlib.figure import Figure

LINES = {"prpll": ("PRPLL, tuned", "#888888", "s"), "owl": ("owl", "#1f6feb", "o")}
TITLES = {True: "With FP64", False: "Without FP64"}


def main(
    reports: Annotated[list[Path], typer.Argument(exists=True, help="From one card; a later row replaces an earlier.")],
    output: Path = Path("docs/speed.svg"),
) -> None:
    loaded = [json.loads(path.read_text()) for path in reports]
    cards = {report["card"] for report in loaded}
    if len(cards) > 1:
        raise typer.BadParameter(f"the reports are from different cards: {', '.join(sorted(cards))}")
    rows = [row for report in loaded for row in report["rows"] if LINES.keys() <= row["timings"].keys()]
    if not rows:
        raise typer.BadParameter("no row has a time for both programs")

    figure = Figure(figsize=(9, 4), layout="constrained")
    figure.suptitle(f"PRP test on {cards.pop()}")
    panels = figure.subplots(1, len(TITLES), sharey=True)
    for axes, (fp64, title) in zip(panels, TITLES.items(), strict=True):
        timings = {row["exponent"]: row["timings"] for row in rows if row["fp64"] == fp64}
        exponents = sorted(timings)
        for name, (label, color, marker) in LINES.items():
            times = [timings[p][name]["microseconds"] for p in exponents]
            axes.plot([p / 1e6 for p in exponents], times, label=label, color=color, marker=marker, markersize=4)
        axes.set(title=title, xlabel="Exponent, in millions", xlim=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[0].set(ylabel="µs an iteration (less is faster)", ylim=0)
    panels[0].legend(frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "owl"}):  # the same figures give the same file
        figure.savefig(output, metadata={"Date": None})


if __name__ == "__main__":
    typer.run(main)
