"""What owl shows while it runs: gpuowl-style lines in the log file, and on a terminal a line for each card."""

from owl.display.board import Board
from owl.display.console import chosen_log, extras_of, handled_by, into, logging_to
from owl.display.lines import describe, log_event
from owl.display.screen import PRIME_STYLE, SCREEN

__all__ = [
    "PRIME_STYLE",
    "SCREEN",
    "Board",
    "chosen_log",
    "describe",
    "extras_of",
    "handled_by",
    "into",
    "log_event",
    "logging_to",
]
