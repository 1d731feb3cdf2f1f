import platform
import random
import subprocess
import sys

import pytest
from gmpy2 import mpz

from owl.arithmetic import binary


@pytest.mark.parametrize("size", [*range(26), 1000, 100_001])
def test_conversions_agree_with_pythons(size):
    chance = random.Random(size)
    for value in (0, 2 ** (8 * size) - 1, *(chance.getrandbits(chance.randint(0, 8 * size)) for _ in range(20))):
        data = value.to_bytes(size, "little")
        assert binary.to_bytes(mpz(value), size) == data
        assert binary.from_bytes(data) == value
        assert binary.from_bytes(data).bit_length() == value.bit_length()


def test_a_view_keeps_its_memory():
    views = [binary.to_view(mpz(n), 1000)[:8] for n in range(50)]
    assert [int.from_bytes(view, "little") for view in views] == [*range(50)]


@pytest.mark.parametrize("value", [-1, 2**24])
def test_a_number_that_does_not_fit_is_refused(value):
    with pytest.raises(OverflowError):
        binary.to_bytes(mpz(value), 3)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it sets options of glibc")
def test_copies_of_a_residue_touch_no_new_pages():
    code = """
import resource
from owl.arithmetic import binary
binary.reuse_freed_memory()
x = binary.from_bytes(b"x" * 2**24)
for _ in range(4):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    binary.from_bytes(binary.to_bytes(x, 2**24))
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 8
