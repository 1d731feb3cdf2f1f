"""Finds what AutoPrimeNet has yet to send.

It copies a result's line to `results_sent*.txt` once the server has answered, and deletes a proof once the server has
all of it."""

from collections.abc import Sequence
from pathlib import Path

from owl.gimps import results, resultsfile
from owl.gimps.layout import Files
from owl.stop import Stop
from owl.storage import durable
from owl.storage.locks import locked
from owl.tasks.proof.places import PUBLISHED

TRIAL_BELOW = 1_000_000  # a result for a smaller exponent, without an assignment's ID, is somebody trying owl out


def unsent_results() -> dict[bytes, str]:
    """Return the lines of owl's results that have not gone out, each with a few words that name it."""
    sent = _lines_in(sorted(Path().glob("results_sent*.txt")))
    written = _lines_in(sorted([Files().results, *Path().glob("results-[0-9]*.txt")]))
    unsent = {}
    for line in written:
        if line not in sent and (result := resultsfile.parse(line)) and results.is_by_owl(result):
            exponent = result.get("exponent")
            if "aid" in result or (isinstance(exponent, int) and exponent >= TRIAL_BELOW):
                unsent[line] = f"the {result.get('worktype')} result of {exponent}"
    return unsent


def unsent_proofs() -> dict[bytes, str]:
    """Return the names of the proofs that have not gone out, each with a few words that name it."""
    return {bytes(path): f"the proof {path.name}" for path in sorted(Path(PUBLISHED).glob("*.proof"))}


def summary(names: Sequence[str]) -> str:
    """Return the first of these names, and the number of the others."""
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")


def forward(unsent: Sequence[bytes], sets: Sequence[Files], stop: Stop) -> None:
    """Copy those lines that stand in none of AutoPrimeNet's results files to its first one.

    They come from a work file that it does not use, such as that of a card that has been taken out."""
    seen = _lines_in([files.results for files in sets]) if unsent else {}
    if missing := [line for line in unsent if line not in seen]:
        with locked(path := sets[0].results, stop):
            durable.append_lines(path, missing)


def _lines_in(paths: Sequence[Path]) -> dict[bytes, None]:
    return dict.fromkeys(line for path in paths for line in durable.read(path).splitlines())
