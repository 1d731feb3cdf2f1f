"""Compiles programs, and finds out by compiling what a device can do."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import pyopencl as cl

from owl.errors import DeviceError
from owl.gpu.opencl import builders
from owl.gpu.opencl.cache import cached_build
from owl.gpu.opencl.devices import Device
from owl.gpu.opencl.program import File, source

_ALWAYS = "-cl-std=CL1.2", "-w"  # NVIDIA's compiler would count its warnings on the user's screen


class Source(NamedTuple):
    """What a program is built from."""

    files: tuple[File, ...]
    defines: Mapping[str, int]


def build_files(device: Device, files: tuple[File, ...], defines: Mapping[str, int]) -> cl.Program:
    return _compile(device, source(*files), *_options(defines))


def build_ahead(device: Device, programs: Iterable[Source]) -> None:
    """Start to build these programs in the background, so that `build_files` will be quick for them."""
    if builders.count(device):
        for files, defines in programs:
            builders.start(device, source(*files), [*_ALWAYS, *_options(defines)])


def _options(defines: Mapping[str, int]) -> list[str]:
    options = [f"-D{name}={value:d}" for name, value in defines.items()]
    if registers := defines.get("REGISTERS"):
        options.append(f"-cl-nv-maxrregcount={registers}")
    return options


@lru_cache(maxsize=16)
def _compile(device: Device, text: str, *options: str) -> cl.Program:
    builders.finish(device, text, [*_ALWAYS, *options])
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return cached_build(device, text, [*_ALWAYS, *options])
    except cl.Error as error:
        lines = str(error).splitlines()
        cause = next((line for line in lines if "error" in line), lines[0])
        raise DeviceError(f"the kernels do not build: {cause.strip()}") from error


def is_nvidia(device: Device) -> bool:
    """Return True if NVIDIA's own compiler builds for the device, whoever made the card."""
    return device.has("cl_nv_compiler_options")


@cache
def probe(device: Device, feature: str | None = None, local_bytes: int = 8) -> bool:
    """Return True if a small kernel builds with that much local memory, and with a feature that probe.cl names."""
    try:
        build_files(device, ("common/probe",), {"LOCAL_BYTES": local_bytes} | ({feature: 1} if feature else {}))
    except DeviceError:
        return False
    return True


def has_ptx(device: Device) -> bool:
    return is_nvidia(device) and probe(device, "PTX")


def has_sm_70(device: Device) -> bool:
    """Return True if the device has the PTX instructions that came after the GTX 10 series."""
    return is_nvidia(device) and probe(device, "SM_70")


def has_sm_80(device: Device) -> bool:
    """Return True if the device has the PTX instructions that came with the RTX 30 series."""
    return is_nvidia(device) and probe(device, "SM_80")


def has_cache_control(device: Device) -> bool:
    return is_nvidia(device) and probe(device, "CACHE_CONTROL")


def has_local_memory(device: Device, size: int) -> bool:
    """Return True if a kernel may have `size` bytes. NVIDIA's driver reports 48 KB, but allows more on some cards."""
    return size <= device.handle.local_mem_size or (is_nvidia(device) and probe(device, local_bytes=size))


def architecture(device: Device) -> str | None:
    """Return NVIDIA's name for the kind of processor, such as sm_86, or None for another maker."""
    if not is_nvidia(device):
        return None
    return f"sm_{device.handle.compute_capability_major_nv}{device.handle.compute_capability_minor_nv}"


def unit_local_bytes(device: Device) -> int:
    """Return the local memory that the work-groups on one of NVIDIA's compute units share, or 0 for another maker."""
    return {None: 0, "sm_75": 64, "sm_90": 228}.get(architecture(device), 100) * 2**10
