"""gpuowl's flags, from the command line and from config.txt, as one Settings."""

from owl.cli.flags.answers import Answered
from owl.cli.flags.config import CONFIG_FILE, read_config
from owl.cli.flags.parsing import parse
from owl.cli.flags.values import UsageError

__all__ = ["CONFIG_FILE", "Answered", "UsageError", "parse", "read_config"]
