"""Lists each new factor in factors.txt, and keeps count of how many the same work was expected to find.

The count is in `owl-records/expected.json`, with the tickets of its last additions, so that a kill repeats none."""

import json
import logging
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from owl.gimps.results import Fields, found_factors
from owl.runner import records
from owl.storage import durable

FILE = Path("factors.txt")
EXPECTED_FILE = records.FOLDER / "expected.json"
FORMAT = 1
_KEPT_TICKETS = 8
_LINE = re.compile(rb"M([0-9]{1,10}) has a factor: [0-9]+")

log = logging.getLogger(__name__)


def listed(is_wanted: Callable[[int], bool] = lambda exponent: True) -> set[bytes]:
    """Return the file's lines for the wanted exponents."""
    if not FILE.is_file():
        return set()
    with FILE.open("rb") as file:
        return {found[0] for line in file if (found := _LINE.search(line)) and is_wanted(int(found[1]))}


def note(results: Iterable[Fields], expected: float, ticket: str, earlier: set[bytes] | None = None) -> None:
    """Add the results' factors to the file, and `expected` to the count. This is safe to repeat.

    `earlier` has the file's lines for these exponents, if the caller knows them. Only a full disk holds up a result."""
    found = [(result["exponent"], factor) for result in results for factor in found_factors(result)]
    try:
        if found:
            earlier = listed({exponent for exponent, _ in found}.__contains__) if earlier is None else earlier
            lines = (f"M{exponent} has a factor: {factor}".encode() for exponent, factor in found)
            durable.append_lines(FILE, [line for line in lines if line not in earlier])
        total, tickets = _load()
        if expected and ticket not in tickets:
            fields = {"format": FORMAT, "expected": total + expected, "tickets": [*tickets, ticket][-_KEPT_TICKETS:]}
            durable.replace(EXPECTED_FILE, json.dumps(fields).encode() + b"\n")
    except OSError as error:
        if error.errno in durable.NO_ROOM:
            raise
        log.warning(f"{error.filename} cannot be written: {error.strerror}")


def expected() -> float:
    """Return the number of factors that the work in this folder was expected to find."""
    return _load()[0]


def _load() -> tuple[float, list[object]]:
    with suppress(OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        fields = json.loads(EXPECTED_FILE.read_bytes())
        if fields["format"] == FORMAT and 0 <= (total := float(fields["expected"])) < math.inf:
            return total, [*fields["tickets"]]
    return 0.0, []
