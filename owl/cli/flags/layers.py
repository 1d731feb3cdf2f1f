"""The sources of flags, such as config.txt and the command line, and how they combine into Settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from owl.cli.flags import kernel_flags
from owl.cli.flags.parser import FlagParser
from owl.cli.flags.values import UsageError
from owl.settings import COMMANDS, TASKS, Settings

_WITHOUT_ITERS = {*TASKS} - {"prp", "ll"}


class Layer:
    """The flags of one source. Where a flag is repeated the last one counts, except that -use accumulates."""

    def __init__(self, words: Sequence[str] = ()) -> None:
        self.fields: dict[str, Any] = {}  # of Settings, apart from `use`
        self.use_words: list[str] = []
        self.parser = FlagParser()
        self.notes = self.parser.notes
        self.add(self.parser.read(words))

    def add(self, fields: dict[str, Any]) -> None:
        """Add fields that the parser has read. Raise UsageError if they contradict each other or earlier ones."""
        self.fields |= fields
        self.use_words = kernel_flags.last_of_each_name(self.use_words + self.fields.pop("use", []))
        kernel_flags.refuse_clashes(self.use_words)
        if not self.fields.keys() & {"help", "version"}:
            _refuse_clashes(Settings(**self.fields))

    def require_alone(self, name: str, advice: str) -> None:
        """Raise UsageError if this flag comes with any other than -dir."""
        if self.fields.keys() - {name, "folder"} or self.use_words:
            raise UsageError(f"-{name} goes with no flag but -dir; {advice}")


@dataclass(frozen=True)
class Combined:
    settings: Settings
    notes: list[str]  # for the log, which is not open yet
    asks_for_no_work: bool


def parse(words: Sequence[str]) -> Settings:
    """Return the settings that these words give by themselves."""
    return combine([Layer(words)]).settings


def combine(layers: Sequence[Layer]) -> Combined:
    """Return the settings of all layers, where each overrules those before it."""
    fields: dict[str, Any] = {}
    for layer in layers:
        fields = _without_overruled_tasks(fields, layer.fields) | layer.fields
    if fields.keys() & _WITHOUT_ITERS:
        fields.pop("iters", None)
    settings, notes = Settings(**fields), [note for layer in layers for note in layer.notes]
    use = kernel_flags.use([word for layer in layers for word in layer.use_words], notes)
    settings = replace(settings, use=use, fft=kernel_flags.fft(settings.fft, settings.tune or (), notes))
    return Combined(settings, list(dict.fromkeys(notes)), any(layer.parser.asks_for_no_work for layer in layers))


def _without_overruled_tasks(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Return the lower fields without their task and command, if the upper ones name their own."""
    if upper.keys() & TASKS:
        overruled = {*TASKS, *COMMANDS}
    elif upper.keys() & {*COMMANDS, "status"}:
        overruled = {*TASKS, *COMMANDS} - {"prp"}  # -prp stays, as it gives a command its exponent
    else:
        overruled = set()
    return {field: value for field, value in lower.items() if field not in overruled}


def _refuse_clashes(settings: Settings) -> None:
    commands = [name for name in COMMANDS if getattr(settings, name) is not None]
    if settings.setup:
        commands.insert(0, "setup")
    sizes = COMMANDS.get(commands[0], ()) if commands and len(settings.tasks) == 1 else ()
    asked = [task for task in settings.tasks if task not in sizes] + commands + ["status"] * settings.status
    if len(asked) > 1:
        raise UsageError(f"give either -{asked[0]} or -{asked[1]}")
    if settings.json and not (settings.bench or settings.status):
        raise UsageError("-json goes with -bench or -status")
    if settings.iters is not None and asked and asked[0] in _WITHOUT_ITERS:
        raise UsageError(f"-iters counts the squarings of a PRP or LL test, and does not go with -{asked[0]}")
    if settings.exponent_range and (commands or (settings.tf and not settings.bits)):
        raise UsageError(f"-{commands[0]} takes one exponent" if commands else "-tf with a range needs -bits LO,HI")
    if settings.tf is None and (settings.bits or settings.k_span):
        raise UsageError("-bits and -k go with -tf")
    if settings.tf is not None and bool(settings.bits) == bool(settings.k_span):
        raise UsageError("-tf needs either -bits LO,HI or -k LO,HI")
