"""What owl shows while it runs: gpuowl-style lines on the console and in the log file, and progress bars on a
terminal."""

from owl.display.board import Board
from owl.display.console import chosen_log, handled_by, into, logging_to
from owl.display.lines import describe

__all__ = ["Board", "chosen_log", "describe", "handled_by", "into", "logging_to"]
