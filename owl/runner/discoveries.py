"""Keeps and announces the result of a new Mersenne prime.

owl-primes.txt has a copy of each such result, as a client may move the results file away."""

import logging
import math
from contextlib import suppress
from pathlib import Path

from owl import display
from owl.gimps import layout, primes, results, resultsfile
from owl.gimps.results import Fields
from owl.runner.hooks import Hook
from owl.settings import Settings
from owl.storage import durable
from owl.tasks.events import Event, Reported

FILE = Path("owl-primes.txt")
_RULE = "*" * 62

log = logging.getLogger(__name__)


def keep(result: Fields) -> None:
    """Copy the result to FILE if it is that of a new prime. This is safe to repeat, and never holds the result up."""
    line = results.to_line(result).encode()
    try:
        if primes.is_new(result) and line not in durable.read(FILE):
            durable.append_lines(FILE, [line])
    except OSError as error:
        log.warning(f"{FILE} cannot be written: {error.strerror}", extra={"errno": error.errno})


def found(settings: Settings) -> list[Fields]:
    """Return one result for each new prime in FILE or in the folder's results files: that of LL, if there is one."""
    paths = [FILE, *map(settings.results_file, layout.sets_here()), *sorted(Path().glob("results*.txt"))]
    by_exponent: dict[int | None, Fields] = {}
    for path in dict.fromkeys(paths):
        with suppress(OSError):
            for line in (line for line in _read(path).splitlines() if b'"P"' in line):
                result = resultsfile.parse(line) or {}
                exponent = primes.exponent_in(result)
                if primes.is_new(result) and (exponent not in by_exponent or result.get("worktype") == "LL"):
                    by_exponent[exponent] = result
    return list(by_exponent.values())


def banner(result: Fields) -> list[str]:
    """Return the lines that announce a new prime and say what to do next."""
    p = primes.exponent_in(result) or 0
    is_proven = result.get("worktype") == "LL"
    return [
        _RULE,
        primes.headline(result) or "",
        f"It has {math.floor(p * math.log10(2)) + 1:,} digits, and is none of the {len(primes.KNOWN)} known ones.",
        f"1. Back up the folder {'ll-' * is_proven}{p}, any proof and the log.",
        "2. Send the result to GIMPS at once. If AutoPrimeNet has not,",
        "   paste its line into the manual results form at mersenne.org.",
        "3. Write to the organizers of GIMPS, and ask them before you",
        "   make the exponent public: www.mersenne.org/legal",
        f"4. Confirm it in another folder: owl -{'prp' if is_proven else 'll'} {p}",
        _RULE,
    ]


class Discoveries(Hook):
    """Names each prime that is found. A new one stays on the screen, and is announced again at each start and end."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._new: list[Fields] = []

    def start(self) -> None:
        for result in found(self._settings):
            self._announce(result)

    def stop(self) -> None:
        display.SCREEN.pin([])
        for text in self._reminders():
            log.warning(text, extra={"style": display.PRIME_STYLE})

    def on_event(self, exponent: int, event: Event) -> None:
        if isinstance(event, Reported) and primes.is_new(event.result):
            self._announce(event.result)
        elif isinstance(event, Reported) and (text := primes.headline(event.result)):
            log.info(text)

    def _announce(self, result: Fields) -> None:
        self._new.append(result)
        for line in banner(result):
            log.warning(line, extra={"style": display.PRIME_STYLE})
        display.SCREEN.pin(self._reminders())

    def _reminders(self) -> list[str]:
        exponents = dict.fromkeys(map(primes.exponent_in, self._new))
        return [f"NEW MERSENNE PRIME 2^{p} - 1: owl -status says what to do" for p in exponents]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
