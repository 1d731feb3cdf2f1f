"""Keeps a click in Windows's old console from stopping the work.

In its QuickEdit mode a click starts a selection, and the next line of output then blocks until a key is pressed."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STANDARD_INPUT = -10
_MOUSE_INPUT = 0x10  # without QuickEdit, this would take the mouse from Windows Terminal, whose selections do not block
_QUICK_EDIT = 0x40
_EXTENDED_FLAGS = 0x80  # or Windows would ignore the change


@contextmanager
def switched_off() -> Iterator[None]:
    """Within the block, switch QuickEdit off, if there is such a console. Its menu can still select text."""
    if sys.platform != "win32":
        yield
    else:
        kernel32, mode = ctypes.WinDLL("kernel32"), ctypes.c_uint32()
        kernel32.GetStdHandle.restype = ctypes.c_void_p
        console = ctypes.c_void_p(kernel32.GetStdHandle(_STANDARD_INPUT))
        if has_console := kernel32.GetConsoleMode(console, ctypes.byref(mode)):
            kernel32.SetConsoleMode(console, mode.value & ~(_QUICK_EDIT | _MOUSE_INPUT) | _EXTENDED_FLAGS)
        try:
            yield
        finally:
            if has_console:
                kernel32.SetConsoleMode(console, mode.value)
