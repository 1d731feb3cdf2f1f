import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from owl import __version__
from tests import signals

SCRIPT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["scripts"]["owl"]
ENTRIES = {
    "script": f"import pkgutil; sys.exit(pkgutil.resolve_name({SCRIPT!r})())",
    "module": "import runpy; runpy.run_module('owl', run_name='__main__')",
}
CTRL_C_IN_AN_IMPORT = """
sys.addaudithook(lambda event, about: event == "import" and about[0] == "gmpy2" and signal.raise_signal(signal.SIGINT))
"""


def run(entry, before=""):
    code = f"import signal, sys\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{before}\n{ENTRIES[entry]}"
    done = subprocess.run([sys.executable, "-c", code, "-version"], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("entry", ENTRIES)
def test_the_entry_point_runs_the_command(entry):
    assert run(entry) == (0, f"owl {__version__}\n", "")


def test_the_start_leaves_out_what_is_slow_but_still_collects_garbage(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    facts = "psutil.Process().num_threads() <= threads, {'bs4', 'pyopencl'} & sys.modules.keys(), gc.isenabled()"
    before = "import atexit, gc, psutil; threads = psutil.Process().num_threads()\n"
    before += f"atexit.register(lambda: print({facts}))"
    assert run("module", before)[1].endswith("True set() True\n")


@pytest.mark.parametrize("entry", ENTRIES)
def test_ctrl_c_during_the_imports_ends_quietly(entry):
    assert run(entry, CTRL_C_IN_AN_IMPORT) == (signals.ENDED_BY_OWN_SIGINT, "", "")
