import pytest

from owl.gpu.opencl import pocl
from tests import oracle
from tests.conftest import finish, results
from tests.gpu.kit import device

ZEN_1 = "sse2 avx avx2 fma f16c bmi1 bmi2 abm movbe"

AS_ON_A_NEW_PROCESSOR = """
import ctypes
from owl.gpu.opencl import devices, pocl
name = ctypes.c_size_t.from_address(devices.list_devices()[0].handle.int_ptr + pocl._CPU_NAME_OFFSET)
generic = ctypes.create_string_buffer(b"generic")
name.value = ctypes.addressof(generic)
"""


@pytest.mark.parametrize(
    ("features", "name"),
    [
        (f"{ZEN_1} avx512f avx512cd avx512bw avx512dq avx512vl", b"skx"),
        (f"{ZEN_1} avx512f", b"haswell"),
        (ZEN_1.replace("fma", ""), b"x86-64"),
    ],
)
def test_the_chosen_processor_needs_no_missing_instruction(features, name):
    assert pocl.cpu_with(set(features.split())) == name


def test_kernels_build_on_a_processor_that_pocl_does_not_know(spawn, folder, monkeypatch):
    if device().handle.platform.version != pocl.BUILD:
        pytest.skip("the device is not the [cpu] extra's")
    monkeypatch.setenv("POCL_CACHE_DIR", str(folder / "cache"))
    assert finish(spawn("-prp", 10007, before=AS_ON_A_NEW_PROCESSOR)).status == 0
    (result,) = results()
    assert result["res64"] == oracle.hex64(oracle.fermat(10007))
    assert result["fft-length"]
