import subprocess
import sys

import pytest

MODES = """
import ctypes, msvcrt
from owl.display import quick_edit
kernel32, keyboard = ctypes.windll.kernel32, open("CONIN$", "r+b", buffering=0)
kernel32.SetStdHandle(-10, console := msvcrt.get_osfhandle(keyboard.fileno()))
def show():
    kernel32.GetConsoleMode(console, ctypes.byref(mode := ctypes.c_uint32()))
    print(f"{mode.value:x}")
kernel32.SetConsoleMode(console, 0xF7)
with quick_edit.switched_off():
    show()
show()
"""


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has QuickEdit")
def test_quick_edit_and_the_mouse_are_off_and_then_as_before():
    shown = subprocess.check_output([sys.executable, "-c", MODES], creationflags=subprocess.CREATE_NO_WINDOW)
    assert shown.split() == [b"a7", b"f7"]
