"""Workarounds that PoCL, the OpenCL driver for CPUs, needs in order to build owl's kernels correctly."""

import ctypes
import os
from importlib.util import find_spec
from pathlib import Path

import pyopencl as cl

# The one build that the [cpu] extra installs, and the offset of `llvm_cpu` in that build's `struct _cl_device_id`.
BUILD = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
_CPU_NAME_OFFSET = 640

# LLVM's names for processors, the best first, and what each needs. None is longer than the name that it overwrites.
_UNKNOWN = b"generic"
_HASWELL = {"avx2", "fma", "f16c", "bmi1", "bmi2", "abm", "movbe"}
_CPUS = {b"skx": _HASWELL | {f"avx512{part}" for part in ("f", "cd", "bw", "dq", "vl")}, b"haswell": _HASWELL}


def prepare(handle: cl.Device) -> None:
    """Apply the workarounds. Call it before building anything for a CPU device."""
    # To save a register, PoCL 7.1 would read a value from local memory again after a barrier, when it has changed.
    os.environ.setdefault("POCL_PREGION_VALUE_REMAT", "0")
    _provide_linker()
    if handle.platform.version == BUILD:
        _set_cpu_name(handle)


def _provide_linker() -> None:
    """Put the [cpu] extra's linker on the path. PoCL links each kernel, and aborts if it finds no linker."""
    if (zig := find_spec("ziglang")) and zig.origin and "OWL_ZIG" not in os.environ:
        os.environ["OWL_ZIG"] = str(Path(zig.origin).with_name("zig"))
        os.environ["PATH"] = os.pathsep.join([str(Path(__file__).with_name("linker")), *os.get_exec_path()])


def _set_cpu_name(handle: cl.Device) -> None:
    """Overwrite PoCL's name for the processor if that is "generic".

    Its LLVM gives that name to processors that are too new for it, such as AMD's Zen 5, and then refuses to build for
    it. This PoCL has no setting for the name, and PyPI has no later one."""
    address = ctypes.c_size_t.from_address(handle.int_ptr + _CPU_NAME_OFFSET).value
    if ctypes.string_at(address) == _UNKNOWN:
        name = cpu_with(set(Path("/proc/cpuinfo").read_text().split()))
        ctypes.memmove(address, name + b"\0", len(name) + 1)


def cpu_with(features: set[str]) -> bytes:
    """Return LLVM's name for the best processor that needs only these features of /proc/cpuinfo."""
    return next((name for name, needs in _CPUS.items() if needs <= features), b"x86-64")
