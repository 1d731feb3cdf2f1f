"""The blocks that a feature adds to -status. To add one, write a function that returns it, and list that in NOTES."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from owl.display import PRIME_STYLE
from owl.gimps import primes
from owl.runner import discoveries, factors
from owl.runner.primenet import alerts, outbox
from owl.settings import Settings
from owl.tasks.formatting import factor_count


@dataclass(frozen=True)
class Note:
    """A block near the top of the page. Its function only reads files, and returns None if it has nothing to give."""

    key: str  # of the JSON object; list it in the manual
    data: object  # the value of that key
    lines: Sequence[str] = ()  # for the page, as plain text
    style: str = ""  # of rich's, for those lines


def new_primes(settings: Settings) -> Note:
    found = discoveries.found(settings)
    data = [{"exponent": primes.exponent_in(result), "is_proven": result.get("worktype") == "LL"} for result in found]
    return Note("new_primes", data, [line for result in found for line in discoveries.banner(result)], PRIME_STYLE)


def primenet(settings: Settings) -> Note | None:
    if not (settings.primenet or alerts.FILE.exists()):
        return None
    problems, unsent = alerts.load(), [*outbox.UnsentResults().look().values(), *outbox.unsent_proofs().values()]
    lines = [*problems, *([f"Waiting for AutoPrimeNet to send {outbox.summary(unsent)}"] if unsent else [])]
    return Note("primenet", {"problems": problems, "unsent": unsent}, lines, "bold yellow" if problems else "")


def factors_found(settings: Settings) -> Note | None:
    found, expected = len(factors.listed()), factors.expected()
    if not (found or expected):
        return None
    data = {"found": found, "expected": round(expected, 3)}
    return Note("factors", data, [f"{factors.FILE}: {factor_count(found, expected)}"])


NOTES: list[Callable[[Settings], Note | None]] = [new_primes, primenet, factors_found]
