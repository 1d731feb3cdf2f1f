"""The argparse parser for the flags that Settings declares, and for those of other GIMPS programs (see `peers`)."""

import argparse
import difflib
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NoReturn, get_type_hints

from owl.cli.flags import peers, values
from owl.cli.flags.values import UsageError
from owl.settings import Flag, Settings
from owl.storage import usertext

FLAGS: dict[str, Flag] = {
    field: hint.__metadata__[0] for field, hint in get_type_hints(Settings, include_extras=True).items()
}


class FlagParser(argparse.ArgumentParser):
    """Collects the flags of one source, over one or more calls of `read`."""

    def __init__(self) -> None:
        super().__init__(
            usage=argparse.SUPPRESS,
            add_help=False,
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self.notes: list[str] = []  # for the log, on what has no effect
        self.asks_for_no_work = False
        self.groups = {
            title: self.add_argument_group(title) for title in dict.fromkeys(flag.group for flag in FLAGS.values())
        }
        self._placeholders: dict[str, str] = {}  # for each name of a flag, what its value stands for, or "" for none
        for field, flag in FLAGS.items():
            self._declare(field, flag)
        for usage, reason in (peers.IGNORED_FLAGS | peers.OTHER_COMMANDS).items():
            name, _, placeholder = usage.partition(" ")
            self._placeholders[name] = placeholder
            note = partial(self._note_peer_flag, name, reason, usage in peers.OTHER_COMMANDS)
            self.add_argument(name, dest="_", type=note, nargs="?", const="", help=argparse.SUPPRESS)

    def read(self, words: Sequence[str]) -> dict[str, Any]:
        """Return the fields of Settings that these words set. `use` is a list of the words of every -use."""
        given = self.parse_args([*self._checked(list(words))])
        return {field: value for field, value in vars(given).items() if field in FLAGS}

    def pairs(self, words: Sequence[str]) -> list[tuple[str, str]]:
        """Return the name of each flag in the words, with its value as it was typed, or "" if it has none."""
        return [word.partition("=")[::2] for word in self._checked(list(words))]

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def _declare(self, field: str, flag: Flag) -> None:
        names, _, placeholder = flag.usage.partition(" ")
        name, default = names.partition("|")[0], getattr(Settings, field)
        add = partial(self.groups[flag.group].add_argument, dest=field)
        self._placeholders |= dict.fromkeys(names.split("|"), placeholder)
        if placeholder:
            add(
                *names.split("|"),
                help=flag.help,
                action="extend" if field == "use" else "store",
                type=partial(self._read_value, name, flag, default),
                metavar=placeholder.strip("[]"),
                nargs="?" if placeholder.startswith("[") else None,
                const="" if placeholder.startswith("[") else None,  # the text of an optional value that is left out
            )
        else:
            add(*names.split("|"), help=flag.help, action="store_const", const=not default)
        if flag.undone_by:
            self._placeholders[flag.undone_by] = ""
            add(flag.undone_by, help=f"Undo {name}.", action="store_const", const=default)

    def _read_value(self, name: str, flag: Flag, default: Any, text: str) -> Any:
        for table in peers.DEFAULT_VALUES, peers.AMBIGUOUS_VALUES:
            if name in table and re.fullmatch(table[name][0], text):
                if remark := table[name][1]:
                    self.notes.append(f"{name} {text}: {remark}")
                if table is peers.DEFAULT_VALUES:
                    return default
        return values.read(name, flag, text, self.notes)

    def _note_peer_flag(self, name: str, reason: str, is_command: bool, value: str) -> None:
        self.asks_for_no_work |= is_command
        flag = f"{name} {values.shown(value)}".strip()
        self.notes.append(f"{flag} has no effect{', and no work is started' if is_command else ''}: {reason}")

    def _checked(self, words: list[str]) -> Iterator[str]:
        """Yield each flag under owl's name for it, joined to its value by =. Refuse any word that is not a flag.

        argparse alone would read an unknown -dumb as -d umb, and take -pro for -proof."""
        while words:
            word = words.pop(0)
            name, equals, value = word.partition("=")
            name = own_name(name)
            if name not in self._placeholders:
                raise UsageError(f"unknown flag {word[:100]!r}; {self._advice(word)}")
            placeholder = self._placeholders[name]
            if equals and not placeholder:
                raise UsageError(f"{name} takes no value")
            if placeholder and not equals:
                if not placeholder.startswith("["):
                    if not words or own_name(words[0]) in self._placeholders:
                        raise UsageError(f"{name} needs a value")
                    equals, value = "=", words.pop(0)
                elif words and not usertext.plain_text(words[0]).startswith("-"):
                    equals, value = "=", words.pop(0)
            if value == "--":  # which argparse would drop
                raise UsageError(f"{name} needs a value")
            yield name + equals + value
            if name in peers.TRAILING_PAIRS and words[1:] and all(map(str.isdecimal, words[:2])):
                yield f"{peers.TRAILING_PAIRS[name]}={words.pop(0)},{words.pop(0)}"

    def _advice(self, word: str) -> str:
        name = word.partition("=")[0]
        if name in peers.REFUSED_FLAGS:
            return f"it is gpuowl's or PRPLL's: {peers.REFUSED_FLAGS[name]}"
        if re.fullmatch("M?[0-9]{3,10}", word):
            return f"to test that exponent, give -prp {word}"
        if word.endswith(".txt") or ("=" in word and not word.startswith("-")):
            return "owl takes its work lines from worktodo.txt, here or in the folder of -dir"
        known = {flag.lower(): flag for flag in reversed(self._placeholders)}  # owl's own come first, and so win
        alike = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.75)
        return f"did you mean {known[alike[0]]}?" if alike else "see owl -h"


def own_name(word: str) -> str:
    name = usertext.plain_text(word)
    return peers.ALIASES.get(name, name)
