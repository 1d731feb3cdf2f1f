"""Turns the command line, config.txt and mfaktc.ini into one Settings. `owl.settings` declares the flags."""

from owl.cli.flags.config import read_config, read_folder
from owl.cli.flags.help import show_help
from owl.cli.flags.layers import Layer, combine, parse
from owl.cli.flags.values import UsageError

__all__ = ["Layer", "UsageError", "combine", "parse", "read_config", "read_folder", "show_help"]
