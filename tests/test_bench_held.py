import sys
from contextlib import closing

import psutil
import pytest

from bench.held import Held

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PROGRAM = "import time; print('one', flush=True); time.sleep({}); print('two'); raise SystemExit(3)"


def test_a_program_stands_still_after_its_line_and_then_runs_to_its_end():
    with closing(Held([sys.executable, "-c", PROGRAM.format(0.3)], "one")) as held:
        with pytest.raises(psutil.TimeoutExpired):
            psutil.Process(held._process.pid).wait(0.6)
        assert held.finish() == (3, "one\ntwo\n")


def test_a_program_that_never_prints_the_line_is_not_waited_for():
    with closing(Held([sys.executable, "-c", PROGRAM.format(0)], "three")) as held:
        assert held.finish() == (3, "one\ntwo\n")
