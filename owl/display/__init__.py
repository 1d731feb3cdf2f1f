"""What owl shows while it runs: gpuowl-style lines on the console and in the log file, and progress bars on a
terminal."""

from owl.display.board import Board
from owl.display.console import chosen_log, extras_of, handled_by, into, logging_to
from owl.display.lines import describe, log_event

__all__ = ["Board", "chosen_log", "describe", "extras_of", "handled_by", "into", "log_event", "logging_to"]
