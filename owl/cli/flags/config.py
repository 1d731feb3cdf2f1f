"""The files that hold flags: config.txt, and the .ini files of mfaktc and mfakto."""

import re
from pathlib import Path
from typing import Any

from owl.cli.flags import peers
from owl.cli.flags.layers import Layer, combine
from owl.cli.flags.parser import FLAGS
from owl.cli.flags.values import UsageError, shown
from owl.errors import OwlError
from owl.storage import usertext

CONFIG_FILE = Path("config.txt")
MAX_BYTES, MAX_WORDS = 2**16, 400
WORD = re.compile(
    rf"""(?P<comment>\#.*) | (?P<flag>-\w+=)? (?: "(?P<double>[^"]*)" | '(?P<single>[^']*)' )(?!\S)
    | (?P<bare>{usertext.IN_THOUSANDS}(?!\S) | \S+)""",
    re.VERBOSE,
)


def read_folder(command_line: Layer) -> list[Layer]:
    """Return the layers for the current folder, weakest first: the .ini files, the pool's config.txt, the folder's
    own, and the command line."""
    layers = [read_config(CONFIG_FILE), command_line]
    if pool := combine(layers).settings.pool:
        if not pool.is_dir():
            raise OwlError(f"-pool: there is no folder {pool.absolute()}")
        if pool.samefile(Path()):
            raise OwlError(f"the pool {pool.absolute()} is the work folder; give this owl its own with -dir")
        layers.insert(0, read_config(pool / CONFIG_FILE))
    return [*(read_ini(path) for path in map(Path, peers.INI_FILES) if path.is_file()), *layers]


def read_config(path: Path) -> Layer:
    """Return the flags of a config.txt. A line holds any number of them, and # starts a comment."""
    actual = actual_file(path)
    layer = parse_config(usertext.read(actual, MAX_BYTES), actual)
    if (hidden := usertext.with_hidden_ending(path)).exists():
        layer.notes.insert(
            0, f"{hidden} is ignored, as there is a {path}" if path.exists() else f"Reading {hidden} as {path}"
        )
    return layer


def actual_file(path: Path) -> Path:
    """Return the path, or the name that Notepad has given the file if only that exists."""
    hidden = usertext.with_hidden_ending(path)
    return hidden if hidden.exists() and not path.exists() else path


def parse_config(content: bytes, path: Path) -> Layer:
    layer, count = Layer(), 0
    for number, line in enumerate(map(plain_line, content.splitlines()), 1):
        if line.lstrip().startswith("!"):
            layer.notes.append(f"{path} line {number} is ignored: it holds PRPLL's settings for one of its own FFTs")
            continue
        try:
            words = _words(line)
            if (count := count + len(words)) > MAX_WORDS:
                raise UsageError(f"owl reads {MAX_WORDS} flags and values at most")
            if words:
                layer.add(_for_config(layer.parser.read(words), path, layer.notes))
        except UsageError as error:
            raise UsageError(f"{path} line {number}: {error}") from None
    return layer


def read_ini(path: Path) -> Layer:
    """Return the flags that the settings in mfaktc.ini or mfakto.ini stand for, with a note on all others."""
    settings: dict[str, str] = {}
    for line in map(plain_line, usertext.read(path, MAX_BYTES).splitlines()):
        if found := re.match(r"\s*(\w+)\s*=(.*?)(\s[#;].*)?$", line):
            settings.setdefault(found[1], found[2].strip().strip('"'))  # as in mfaktc, the first counts
    words, ignored = [], []
    for key, value in settings.items():
        flag, choices = peers.INI_KEYS.get(key.lower(), (None, None))
        if flag and (choice := choices.get(value) if choices else value):
            words.append(f"{flag}={choice}")
        else:
            ignored.append(f"{key}={shown(value)}" if flag else shown(key))
    layer = Layer(words)
    if ignored:
        layer.notes.append(f"These settings in {path} have no effect: {', '.join(ignored)}")
    return layer


def plain_line(line: bytes) -> str:
    return usertext.plain(line).strip("\0\x1a")


def text_of(word: re.Match[str]) -> str:
    """Return a match of WORD without its quotes, or "" for a comment."""
    return word["bare"] or (word["flag"] or "") + (word["double"] or word["single"] or "")


def _words(line: str) -> list[str]:
    """Return the flags and values of a line. Quotes keep the spaces of a value."""
    words = []
    for word in WORD.finditer(line):
        if word["bare"] and re.match(r'(-\w+=)?"', word["bare"]):
            raise UsageError(f"the quote in {word['bare']!r} is not closed")
        if not word["comment"]:
            words.append(text_of(word))
    if any("\0" in word for word in words):
        raise UsageError("it is not plain text; save the file as UTF-8")
    return words


def _for_config(fields: dict[str, Any], path: Path, notes: list[str]) -> dict[str, Any]:
    """Return the fields that a config.txt may set, with each path spelled as it is on the disk."""
    allowed = {}
    for field, value in fields.items():
        name = re.split("[ |]", FLAGS[field].usage)[0]
        if FLAGS[field].in_config:
            allowed[field] = usertext.as_on_disk(value) if isinstance(value, Path) else value
        elif name in peers.IGNORED_IN_CONFIG:
            notes.append(f"{name} in {path} has no effect: {peers.IGNORED_IN_CONFIG[name]}")
        else:
            raise UsageError(f"{name} works only on the command line")
    return allowed
