"""Asks the questions of -setup, and collects the answers as flags."""

import io
import re
import signal
import sys
from collections.abc import Callable, Sequence

from owl.cli import flags
from owl.cli.flags import config_edit
from owl.cli.flags.parser import FLAGS
from owl.errors import OwlError
from owl.settings import Settings
from owl.storage import usertext

NONE = "none"
_SWITCH = {"y": "on", "yes": "on", "n": "off", "no": "off"}
_Check = Callable[[Settings], object]


class Questions:
    """A flag on the command line answers its question. Without a terminal, the default answers every other."""

    def __init__(self, settings: Settings, words: Sequence[str]) -> None:
        self.settings = settings  # with the answers so far
        self.answers: dict[str, str | None] = {
            name: value for name, value in flags.Layer().parser.pairs(words) if name in config_edit.FIELDS
        }
        self.has_terminal = _has_terminal()

    def is_answered(self, flag: str) -> bool:
        return config_edit.FIELDS[flag] in map(config_edit.FIELDS.get, self.answers)

    def ask(self, flag: str, question: str, default: object, check: _Check = lambda settings: None) -> None:
        """Find the flag's value. `check` raises OwlError for a bad one, and a terminal is then asked again."""

        def read() -> str | None:
            typed = _typed(f"{question} [{default or NONE}]: ") if self.has_terminal else ""
            return None if typed.lower() == NONE else typed or (str(default) if default else None)

        self._settle(flag, read, check)

    def ask_yes_or_no(self, flag: str, question: str, default: bool, check: _Check = lambda settings: None) -> None:
        """Find the value of a flag that is on or off."""
        usual = "yes" if default else "no"

        def read() -> str:
            typed = _typed(f"{question} [{usual}]: ") if self.has_terminal else ""
            return _SWITCH.get(typed.lower() or usual) or read()

        self._settle(flag, read, check)

    def _settle(self, flag: str, read: Callable[[], str | None], check: _Check) -> None:
        """Check the flag's value on the command line, or else read values until one is good."""
        if self.is_answered(flag):
            check(self.settings)
            return
        while True:
            value = read()
            try:
                check(settings := self._with(flag, value))
                if FLAGS[config_edit.FIELDS[flag]].in_config:
                    config_edit.edited({flag: value})
            except OwlError as error:
                if not self.has_terminal:
                    raise
                print(error)
            else:
                self.settings, self.answers[flag] = settings, value
                return

    def _with(self, flag: str, value: str | None) -> Settings:
        field = config_edit.FIELDS[flag]
        new = getattr(flags.parse([] if value is None else [f"{flag}={value}"]), field)
        return Settings(**vars(self.settings) | {field: new})


def _has_terminal() -> bool:
    """Return True if a person can answer. On Windows NUL passes for a terminal, but a console is no FileIO."""
    raw = getattr(getattr(sys.stdin, "buffer", None), "raw", None)
    return sys.stdin is not None and sys.stdin.isatty() and not (sys.platform == "win32" and isinstance(raw, io.FileIO))


def _typed(prompt: str) -> str:
    """Return a line from the terminal, without the quotes that a pasted path may have."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        text = input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        print()
        raise OwlError("setup was stopped, and has changed nothing") from None
    finally:
        signal.signal(signal.SIGINT, handler)
    return text[1:-1] if re.fullmatch(r"""(["']).*\1""", usertext.plain_text(text)) else text
