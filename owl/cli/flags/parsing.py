"""From the words of a command line to Settings."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

import typer

from owl.cli.flags.table import command
from owl.cli.flags.values import ONE_ROUND, UsageError
from owl.errors import OwlError
from owl.settings import Settings
from owl.storage import usertext

_TAKES_VALUE = {
    name: not getattr(flag, "is_flag", False) for flag in command.params for name in flag.opts + flag.secondary_opts
}
_WITHOUT_ITERS = {"pm1", "tf", "verify"}
_OF_PEERS = {
    *("-autoverify", "-binary", "-cache", "-carryTune", "-ctune", "-dump", "-from", "-info", "-jacobi", "-keep"),
    *("-maxBufs", "-mprimeDir", "-od", "-pci", "-roe", "-safeMath", "-uid"),
    *("-unsafeMath", "-verbose", "-ztune"),
}


def parse(words: Sequence[str], under: Sequence[str] = ()) -> Settings:
    """Where a flag is repeated, the last one counts. -use accumulates instead, and `words` may overrule what `under`
    chooses in a family, but not what they choose themselves."""
    try:
        settings = _parse(words)
        settings.use.refuse_clashes()
        _refuse_clashes(settings)
        whole = _parse([*under, *words]) if under else settings
        iters = None if set(settings.tasks) & _WITHOUT_ITERS else whole.iters
        return replace(whole, prp=settings.prp, iters=iters) if settings.tasks else whole
    except typer.TyperException as error:
        raise UsageError(error.format_message()) from None
    except OwlError as error:
        raise UsageError(error) from None


def _parse(words: Sequence[str]) -> Settings:
    words = [plain if (plain := usertext.plain_text(word)) in _TAKES_VALUE else word for word in words]
    for place, word in reversed(list(enumerate(words, 1))):  # typer has no optional values
        if word == "-selftest" and (place == len(words) or words[place].startswith("-")):
            words.insert(place, ONE_ROUND)
    _refuse_unknown(words)
    settings: Settings = command.main(words, prog_name="owl", standalone_mode=False)
    return settings


def _refuse_clashes(settings: Settings) -> None:
    sizes = {"tune": ("prp", "tf"), "bench": ("prp",), "selftest": ("prp",), None: ()}[settings.command]
    asked = [task for task in settings.tasks if task not in sizes or len(settings.tasks) > 1]
    asked += filter(None, [settings.command, "status" if settings.status else None])
    if len(asked) > 1:
        raise UsageError(f"give either -{asked[0]} or -{asked[1]}")
    if settings.iters is not None and asked and asked[0] in _WITHOUT_ITERS:
        raise UsageError(f"-iters counts the squarings of a PRP or LL test, and does not go with -{asked[0]}")
    if settings.tf is None and (settings.bits or settings.k_span):
        raise UsageError("-bits and -k go with -tf")
    if settings.tf is not None and bool(settings.bits) == bool(settings.k_span):
        raise UsageError("-tf needs either -bits LO,HI or -k LO,HI")


def _refuse_unknown(words: Sequence[str]) -> None:
    """Left to itself, typer would read an unknown -dump as -d ump, and call -bogus -b."""
    rest = iter(words)
    for word in rest:
        name, equals, _ = word.partition("=")
        if name not in _TAKES_VALUE:
            raise UsageError(f"unknown flag {word[:100]!r}; {_advice(word)}")
        if _TAKES_VALUE[name] and not equals and next(rest, name) in _TAKES_VALUE:
            raise UsageError(f"{name} needs a value")


def _advice(word: str) -> str:
    name = word.partition("=")[0]
    if name in _OF_PEERS:
        return "it is gpuowl's or PRPLL's, and owl does without it (see docs/migrating.md)"
    if re.fullmatch("M?[0-9]{3,10}", word):
        return f"to test that exponent, give -prp {word}"
    if word.endswith(".txt") or ("=" in word and not word.startswith("-")):
        return "owl takes its work lines from worktodo.txt, here or in the folder of -dir"
    spelt = {flag.lower(): flag for flag in _TAKES_VALUE}
    alike = difflib.get_close_matches(name.lower(), spelt, n=1, cutoff=0.75)
    return f"did you mean {spelt[alike[0]]}?" if alike else "see owl -h"
