"""config.txt, which holds flags too."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from owl.cli.flags.parsing import parse
from owl.cli.flags.values import UsageError
from owl.storage import usertext

CONFIG_FILE = Path("config.txt")
MAX_BYTES, MAX_WORDS = 2**16, 400
_WORD = re.compile(
    rf"""(?P<comment>\#.*) | (?P<flag>-\w+=)? (?: "(?P<double>[^"]*)" | '(?P<single>[^']*)' )(?!\S)
    | (?P<bare>{usertext.IN_THOUSANDS}(?!\S) | \S+)""",
    re.VERBOSE,
)
_TAKE_PATHS = {"-pool", "-results", "-tmpDir"}
_COMMAND_LINE_ONLY = {
    *("-dir", "-h", "-help", "--help", "-version", "--version", "-status", "-tune", "-bench", "-json", "-selftest"),
    *("-ll", "-pm1", "-tf", "-bits", "-k", "-verify"),
}


@dataclass(frozen=True)
class Config:
    words: list[str]
    notes: list[str]  # for the log, which is not open yet


def read_config(path: Path) -> Config:
    """The file holds any number of flags on a line. Quotes keep the spaces of a value, and # starts a comment."""
    words: list[str] = []
    notes = []
    if (twin := usertext.with_hidden_ending(path)).exists():
        notes.append(f"{twin} is ignored, as there is a {path}" if path.exists() else f"Reading {twin} as {path}")
        path = path if path.exists() else twin
    for number, line in enumerate(map(usertext.plain, usertext.read(path, MAX_BYTES).splitlines()), 1):
        if line.lstrip().startswith("!"):
            notes.append(f"{path} line {number} is ignored: it holds PRPLL's settings for one of its own FFTs")
            continue
        try:
            if new := _words(line):
                words += new
                if len(words) > MAX_WORDS:
                    raise UsageError(f"owl reads {MAX_WORDS} flags and values at most")
                parse(words)
        except UsageError as error:
            raise UsageError(f"{path} line {number}: {error}") from None
    return Config(words, notes)


def _words(line: str) -> list[str]:
    words = []
    for word in _WORD.finditer(line.rstrip("\x1a")):
        if word["bare"] and re.match(r'(-\w+=)?"', word["bare"]):
            raise UsageError(f"the quote in {word['bare']!r} is not closed")
        if not word["comment"]:
            words.append(word["bare"] or (word["flag"] or "") + (word["double"] or word["single"] or ""))
    if any("\0" in word or "\N{REPLACEMENT CHARACTER}" in word for word in words):
        raise UsageError("it is not plain text; save the file as UTF-8")
    if misplaced := _COMMAND_LINE_ONLY.intersection(word.partition("=")[0] for word in words):
        raise UsageError(f"{min(misplaced)} works only on the command line")
    return [_real(word, before) for before, word in itertools.pairwise(["", *words])]


def _real(word: str, before: str) -> str:
    flag, equals, value = word.partition("=")
    if before in _TAKE_PATHS:
        return str(usertext.as_on_disk(Path(word)))
    return f"{flag}={_real(value, flag)}" if equals and flag in _TAKE_PATHS else word
