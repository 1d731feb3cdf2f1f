"""Lays out the screen's line for each card. The lines are plain ASCII, which every Windows console can show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from owl.display.lines import speed
from owl.hours import on_the_clock
from owl.tasks.events import Progress
from owl.tasks.formatting import percent, short_duration

_BAR_WIDTHS = range(7, 31)
_CARD_WIDTHS = range(1, 21)
_STAGE_NAMES = {"P1": "P-1 stage 1", "P2": "P-1 stage 2"}
_MAKERS = re.compile(r"\((R|TM)\)|(?<!\S)(NVIDIA|GeForce|AMD|Radeon|Intel|Graphics)\b(?![^ (])")


@dataclass(frozen=True)
class CardLine:
    card: str
    task: str
    share: float | None = None  # fills the bar
    figures: tuple[str, ...] = ()  # the share done, the speed and the ETA
    note: str = ""  # in place of figures
    errors: int | None = None


def task_line(card: str, exponent: int, kind: str, progress: Progress | None) -> CardLine:
    if progress is None:
        return CardLine(card, f"M{exponent} {kind}", note="starting")
    task = f"M{exponent} {_STAGE_NAMES.get(progress.stage, progress.stage)}"
    if not progress.total:
        return CardLine(card, task, note="on the CPU")
    eta = f"ETA {short_duration(on_the_clock(progress.seconds_left))}" if progress.iteration_time else ""
    figures = percent(progress.done, progress.total), speed(progress).strip(), eta
    return CardLine(card, task, progress.done / progress.total, figures, errors=progress.errors)


def short_name(card: str) -> str:
    """Return a card's name without its maker, as in `RTX 4090`."""
    return " ".join(_MAKERS.sub("", card).split()) or card


def laid_out(lines: Sequence[CardLine], width: int) -> list[Text]:
    """Return the lines in columns. What does not fit is taken from the bar first, then from the cards' names."""
    figures = [line.figures for line in lines if line.figures]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    task_width = max((len(line.task) for line in lines), default=0)
    ends = [_end(line, widths) for line in lines]
    room = (
        width
        - task_width
        - 1
        - max((len(end) for end, line in zip(ends, lines, strict=True) if line.share is not None), default=0)
    )
    longest = max((len(line.card) for line in lines), default=0)
    card_width = min(longest, max(_CARD_WIDTHS[0], min(_CARD_WIDTHS[-1], room - 2, max(12, room - 4 - _BAR_WIDTHS[0]))))
    bar_width = min(_BAR_WIDTHS[-1], room - 1 - (card_width + 2 if card_width else 0))
    texts = []
    for line, end in zip(lines, ends, strict=True):
        text = Text(f"{line.card[:card_width]:{card_width}}  " if card_width else "", no_wrap=True)
        text.append(f"{line.task:{task_width}} ", "bold")
        if line.share is not None and bar_width in _BAR_WIDTHS:
            filled = int(min(max(line.share, 0), 1) * (bar_width - 2))
            text.append(" [").append("#" * filled, "green").append("-" * (bar_width - 2 - filled) + "]")
        text.append(end).truncate(width, overflow="crop")
        texts.append(text)
    return texts


def _end(line: CardLine, widths: Sequence[int]) -> Text:
    """Return all that follows the bar."""
    cells = [f"{cell:>{width}}" for cell, width in zip(line.figures, widths, strict=False) if width]
    end = Text("  ".join(cells) or f" {line.note}")
    if line.errors is not None:
        end.append(f"  {line.errors} error{'' if line.errors == 1 else 's'}", "bold red" if line.errors else "")
    return end
