"""A stand-in for a terminal, which keeps each frame that owl draws."""

import io
import re
import sys


class Terminal(io.StringIO):
    def plug_in(self, patch, columns=80, kind="xterm"):
        for name in "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE":
            patch.delenv(name, raising=False)
        patch.setenv("TERM", kind)
        patch.setenv("COLUMNS", str(columns))
        patch.setattr(sys, "stdout", self)
        patch.setattr("rich.console.detect_legacy_windows", lambda: False)
        return self

    def isatty(self):
        return True

    @property
    def lines(self):
        """Every line that was ever shown."""
        return lines_of(self.getvalue())


def lines_of(output):
    return [
        line.rstrip() for line in re.split(r"[\r\n]", re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", output)) if line.strip()
    ]
