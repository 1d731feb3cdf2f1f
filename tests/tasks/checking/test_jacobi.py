import random
import subprocess
import sys
from contextlib import closing, suppress

import gmpy2
import psutil
import pytest

from owl.tasks.checking import jacobi
from tests import oracle
from tests.conftest import wait_until

LONG_CHECK = "JacobiCheck(gmpy2.mpz_urandomb(gmpy2.random_state(1), 30_000_000), 30_000_001)"


def test_the_child_process_agrees_with_the_jacobi_symbol_of_the_next_step():
    p, chance = 100003, random.Random(1)
    values = [gmpy2.mpz(chance.getrandbits(p - 64 * i)) for i in range(6)]
    expected = [gmpy2.jacobi(s * s - 2 - 2, oracle.modulus(p)) == -1 for s in values]
    assert set(expected) == {True, False}
    for s, passes in zip(values, expected, strict=True):
        with closing(jacobi.JacobiCheck(s, p)) as check:
            assert check.verdict is passes


def test_a_factor_in_common_with_m_is_no_error():
    assert jacobi.passes(gmpy2.mpz(23 + 2), 11)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child of its parent's death")
@pytest.mark.parametrize("killed", [True, False], ids=["parent killed", "closed"])
def test_the_child_process_ends_with_its_check_or_its_parent(killed):
    code = "import gmpy2\nfrom owl.tasks.checking.jacobi import JacobiCheck\n"
    code += f"c = {LONG_CHECK}\ninput()\nc.close()\ninput()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, bufsize=0) as parent:
        try:
            wait_until(psutil.Process(parent.pid).children)
            (child,) = psutil.Process(parent.pid).children()
            wait_until(lambda: child.cpu_times().user > 0.5)
            child.suspend()  # so it cannot end by itself
            parent.kill() if killed else parent.stdin.write(b"\n")
            wait_until(lambda: is_gone(child))
        finally:
            parent.kill()
